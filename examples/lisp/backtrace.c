// All that this runtime tells libinquest.
#include "lisp.h"

#include <signal.h>
#include <stdio.h>

enum { RBP = 6, RSP = 7, PROLOGUE_BYTES = 6, INDIRECT = 3 };

static void freeze(void *data)
{
    collector_pause(true);
}

static void thaw(void *data)
{
    collector_pause(false);
}

static void hold(uintptr_t *words, size_t count, void *data)
{
    collector_add_roots(words, count);
}

static void release(uintptr_t *words, size_t count, void *data)
{
    collector_remove_roots(words, count);
}

// An activation belongs to the native frame that it lies in. Frames come innermost first, so the
// search goes on from where it last stopped, unless a new walk has begun.
static void expand(const struct inquest_frame *frame, struct inquest_expansion *out, void *data)
{
    static const struct activation *next;
    static uintptr_t last_sp;
    uintptr_t sp = frame->registers[RSP];
    if (sp <= last_sp || !next)
        next = activations;
    last_sp = sp;
    while (next && (uintptr_t)next < sp)
        next = next->outer;
    if (!next || (uintptr_t)next >= frame->cfa)
        return;
    inquest_add_call(out, &(struct inquest_call){
                              .size = sizeof(struct inquest_call),
                              .function = next->function->name,
                              .file = source_path,
                              .line = next->line,
                              .arguments = next->arguments,
                              .argument_names = next->function->parameters,
                              .argument_count = next->function->parameter_count,
                          });
}

static size_t print_word(uintptr_t word, char *buffer, size_t capacity, void *data)
{
    return print(word, buffer, capacity);
}

static int claim(int signal, void *info, void *context, void *data)
{
    return signal == SIGSEGV && collector_handle_fault(((siginfo_t *)info)->si_addr);
}

void backtrace_init(bool json)
{
    static const struct inquest_tag tags[] = {
        {TAG_MASK, TAG_FIXNUM, INQUEST_TAG_INTEGER, .shift = TAG_BITS},
        {TAG_MASK, TAG_CONS, INQUEST_TAG_POINTER, .name = "cons"},
        {TAG_MASK, TAG_SYMBOL, INQUEST_TAG_TEXT, .offset = offsetof(struct symbol, name), "symbol"},
        {UINT64_MAX, NIL, INQUEST_TAG_CONSTANT, .name = "nil"},
        {UINT64_MAX, TRUE, INQUEST_TAG_CONSTANT, .name = "t"},
    };
    const struct inquest_runtime runtime = {
        .size = sizeof runtime,
        .name = "lisp",
        .freeze = freeze,
        .thaw = thaw,
        .hold = hold,
        .release = release,
        .expand = expand,
        .print = print_word,
        .tags = tags,
        .tag_count = sizeof tags / sizeof *tags,
    };
    const struct inquest_options options = {
        .size = sizeof options, .flags = json ? INQUEST_JSON : 0, .claim = claim};
    if (inquest_set_runtime(&runtime) != 0 || inquest_install(&options) != 0)
        fail("cannot set up", "libinquest");
}

// What LLVM would emit for one function with one record of one location.
struct stack_map {
    uint32_t version, function_count, constant_count, record_count;
    uint64_t function, frame_size, function_record_count;
    uint64_t id;
    uint32_t offset;
    uint16_t flags, location_count;
    uint16_t kind, size, base, reserved;
    int32_t displacement;
    uint32_t padding[3];
};

void backtrace_register(const struct symbol *function, const void *code, size_t length,
                        const struct inquest_line *lines, size_t line_count)
{
    const struct stack_map map = {
        .version = 3,
        .function_count = 1,
        .record_count = 1,
        .function = (uintptr_t)code,
        .function_record_count = 1,
        .id = 0xdead0000 + function->parameter_count,
        .offset = PROLOGUE_BYTES,
        .location_count = 1,
        .kind = INDIRECT,
        .size = sizeof(value *),
        .base = RBP,
        .displacement = -8,
    };
    const struct inquest_code described = {
        .size = sizeof described,
        .start = code,
        .length = length,
        .name = function->name,
        .file = source_path,
        .lines = lines,
        .line_count = line_count,
        .stack_map = &map,
        .stack_map_size = function->parameter_count ? sizeof map : 0,
        .cookie = (void *)function,
    };
    if (inquest_register_code(&described) != 0)
        fail("cannot register", function->name);
}

static int show_frame(const struct inquest_frame *frame, void *data)
{
    if (!frame->cookie && !(frame->flags & INQUEST_FRAME_INTERPRETED))
        return 0;
    printf("%u: (%s", frame->line, frame->function);
    for (size_t i = 0; i < frame->argument_count; i++) {
        char text[256];
        const uintptr_t *word = frame->arguments[i]->word;
        printf(" %.*s", word ? (int)print(*word, text, sizeof text) : 1, word ? text : "?");
    }
    puts(")");
    return 0;
}

void backtrace_show(void)
{
    inquest_backtrace(NULL, show_frame, NULL);
}
