// The text of a Go panic or fatal error. The runtime's arguments are optimised away by the time it
// dies, but the small frames that printed them still hold them.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/explain/explain.h"

enum {
    SEARCHED_FRAMES = 32,
    SEARCHED_WORDS = 32,
    FATALPANIC_WORDS = 10,
    SPILLED_WORDS = 3, // of arguments, above a frame
    KIND_MASK = 31,
    KIND_INT = 2,
    KIND_UINT = 7,
    KIND_UINTPTR = 12,
    KIND_STRING = 24,
};

static uint64_t word_at(struct space *space, uint64_t address)
{
    uint64_t value;
    return space_read_word(space, address, &value) ? value : 0;
}

static const char *string_at(struct space *space, uint64_t address, bool must_be_constant)
{
    uint64_t bytes = word_at(space, address);
    uint64_t length = word_at(space, address + space->arch->word_size);
    const char *text = explain_text_at(space, bytes, length, true);
    return text || must_be_constant ? text : explain_text_at(space, bytes, length, false);
}

// An `any` is a type and a pointer. By now the runtime has turned an error into its text.
static const char *any_at(struct space *space, uint64_t address)
{
    uint64_t word = space->arch->word_size, kind, value;
    uint64_t type = word_at(space, address), data = word_at(space, address + word);
    uint64_t size = word_at(space, type);
    if (!space_module_at(space, type) ||
        !memory_read_uint(&space->memory, type + 2 * word + 7, 1, &kind))
        return NULL;
    kind &= KIND_MASK;
    if (kind == KIND_STRING && size == 2 * word)
        return string_at(space, data, false);
    if (kind < KIND_INT || kind > KIND_UINTPTR || size == 0 || size > sizeof value ||
        !memory_read_uint(&space->memory, data, size, &value))
        return NULL;
    return kind < KIND_UINT ? arena_printf(space->arena, "%ld", sign_extend(value, size))
                            : arena_printf(space->arena, "%lu", value);
}

// gopanic keeps the panic's record in its frame, and hands it to fatalpanic. The value is the
// record's first or second member.
static const char *read_text(struct space *space, const struct stack_frame *frame, bool is_panic)
{
    uint64_t word = space->arch->word_size, cfa = frame->frame.cfa;
    uint64_t at = frame->frame.registers.value[space->arch->sp];
    const char *text = NULL;
    if (cfa - at > SEARCHED_WORDS * word) // it has switched stacks
        at = cfa - FATALPANIC_WORDS * word;
    for (int i = 0; !text && i < SEARCHED_WORDS && at < cfa + SPILLED_WORDS * word;
         i++, at += word) {
        uint64_t record = word_at(space, at);
        if (!is_panic)
            text = string_at(space, at, true);
        else if (record >= cfa && record < frame->caller->frame.cfa &&
                 !(text = any_at(space, record + word)))
            text = any_at(space, record);
    }
    return text;
}

static void explain_go_panic(struct analysis *analysis)
{
    static const char *const throwers[] = {"runtime.throw", "runtime.fatal", NULL};
    struct report_crash *crash = analysis->process->crash;
    const struct stack_frame *frame = analysis_fault_frame(analysis);
    if (crash->kind != CRASH_PANIC && crash->kind != CRASH_ABORT)
        return;
    for (int depth = 0; frame && frame->caller && depth < SEARCHED_FRAMES;
         depth++, frame = frame->caller) {
        // Older versions of systemstack have no frame, and take the place of their caller's.
        bool is_panic = text_equal(stack_frame_function(frame), "runtime.fatalpanic") ||
                        (text_equal(stack_frame_function(frame), "runtime.systemstack") &&
                         text_equal(stack_frame_function(frame->caller), "runtime.gopanic"));
        if (!is_panic && !text_is_one_of(stack_frame_function(frame), throwers))
            continue;
        const char *text = read_text(analysis->space, frame, is_panic);
        if (!is_panic && text_equal(text, "stack overflow"))
            crash->kind = CRASH_STACK_OVERFLOW;
        if (text && is_panic)
            CONCLUDE(analysis, crash->kind, "go-panic", "{text}", text);
        else if (text)
            CONCLUDE(analysis, crash->kind, "go-fatal-error",
                     "Go's runtime met a fatal error{?: {error:text}}", text);
        return;
    }
}

const struct explainer go_panic_explainer = {.order = 40, .explain = explain_go_panic};
