#include "tool/explain/exit_handlers.h"

#include "engine/base/text.h"
#include "tool/explain/root_cause.h"
#include "tool/support/must.h"

enum {
    FLAVOR_FREE = 0,
    FLAVOR_CXA = 4,
    ENTRY_WORDS = 4,
    SEARCHED_BYTES = 16 << 20,
    PIECE_BYTES = 16 << 10,
    HANDLER_LIMIT = 1 << 16,
};

struct handler_search {
    struct space *space;
    uint64_t guard;
    const struct module *finalizing; // whose handlers __cxa_finalize is running; or NULL
    bool is_past_list;               // the loader is running other destructors
    uint64_t next_entry;             // the address that follows the latest
    bool follows_started;            // one that runs later than the next has been started
    exit_handlers found;
};

const struct stack *exiting_thread(const struct analysis *analysis)
{
    static const char *const ways[] = {"exit", "__run_exit_handlers", "__cxa_finalize", NULL};
    for (size_t i = 0; i < analysis->process->threads.count; i++)
        vector_for_each (frame, &analysis->stacks[i].frames)
            if (text_is_one_of(stack_frame_function(*frame), ways))
                return &analysis->stacks[i];
    return NULL;
}

static void find_phase(struct handler_search *s, const struct stack *stack)
{
    for (size_t i = 0; stack && i < stack->frames.count; i++) {
        const struct stack_frame *frame = stack->frames.items[i];
        if (text_equal(stack_frame_function(frame), "__cxa_finalize") && frame->caller &&
            frame->caller->place) {
            s->finalizing = frame->caller->place->module;
            return;
        }
        s->is_past_list |= i > 0 && frame->place && module_is_loader(frame->place->module);
    }
}

// x86 keeps it in the thread's control block. It came from the kernel's random bytes.
static bool read_guard(struct space *space, uint64_t thread_pointer, uint64_t *out)
{
    uint64_t word = space->arch->word_size;
    return space_read_word(space,
                           space->arch == &arch_aarch64 || !thread_pointer
                               ? snapshot_auxv(space->snapshot, AT_RANDOM) + word
                               : thread_pointer + 6 * word,
                           out);
}

static uint64_t unscramble(const struct handler_search *s, uint64_t value)
{
    unsigned size = s->space->arch->word_size, turn = 2 * size + 1;
    if (s->space->arch != &arch_aarch64)
        value = zero_extend(value >> turn | value << (8 * size - turn), size);
    return value ^ s->guard;
}

// Entries run last first, so one has finished once the one before it has been started.
static void add_entry(struct handler_search *s, uint64_t address, const uint64_t *words)
{
    struct exit_handler handler = {.object = words[2],
                                   .module = space_module_at(s->space, words[3])};
    bool is_started = words[0] == FLAVOR_FREE;
    bool is_in_turn = s->finalizing ? handler.module == s->finalizing : !s->is_past_list;
    s->follows_started &= address == s->next_entry;
    if (is_started)
        handler.state =
            is_in_turn && !s->follows_started ? HANDLER_MAY_BE_RUNNING : HANDLER_FINISHED;
    if (is_in_turn)
        s->follows_started = is_started;
    s->next_entry = address + (uint64_t)ENTRY_WORDS * s->space->arch->word_size;
    if (handler.object && s->found.count < HANDLER_LIMIT)
        must_push(s->space->arena, &s->found, handler);
}

static void search(struct handler_search *s, uint64_t start, uint64_t end)
{
    uint8_t piece[PIECE_BYTES];
    struct memory *memory = s->space->snapshot->memory;
    unsigned word = s->space->arch->word_size;
    uint64_t words[ENTRY_WORDS] = {1, 1, 1, 1};
    end = min_u64(end, start + SEARCHED_BYTES);
    for (uint64_t at = start; at < end;) {
        size_t size = memory->read(memory, at, piece, min_u64(end - at, sizeof piece));
        if (size < word)
            return;
        for (struct cursor c = cursor_over((struct bytes){piece, size}); cursor_left(&c) >= word;) {
            memmove(words, words + 1, sizeof words - sizeof *words);
            words[ENTRY_WORDS - 1] = cursor_uint(&c, word);
            at += word;
            if ((words[0] == FLAVOR_FREE || words[0] == FLAVOR_CXA) && words[1] &&
                space_module_at(s->space, unscramble(s, words[1])))
                add_entry(s, at - (uint64_t)ENTRY_WORDS * word, words);
        }
    }
}

static void search_data(struct handler_search *s, struct module *module)
{
    const struct elf *layout = module->headers ?: module_file(module);
    for (size_t i = 0; layout && i < layout->segment_count; i++) {
        const struct elf_segment *segment = &layout->segments[i];
        uint64_t start = align_up(segment->address + module->bias, s->space->arch->word_size);
        if (segment->type == PT_LOAD && segment->flags & PF_W)
            search(s, start, start + segment->memory_size);
    }
}

// A core does not name it. It is the first anonymous memory past the program.
static void search_heap(struct handler_search *s, const struct module *program)
{
    const struct mapping *heap = NULL;
    vector_for_each (mapping, &s->space->snapshot->mappings)
        if (text_equal(mapping->path, "[heap]") ||
            (!heap && !mapping->path && mapping->end > program->end))
            heap = mapping;
    if (heap)
        search(s, max_u64(heap->start, heap->end > program->end ? program->end : 0), heap->end);
}

exit_handlers exit_handlers_read(const struct analysis *analysis)
{
    static const char *const libc_names[] = {"libc.so", "libc-2.", NULL};
    struct space *space = analysis->space;
    struct handler_search s = {.space = space};
    struct module *libc = space->program;
    if (!libc || !read_guard(space, analysis->stacks[0].thread->thread_pointer, &s.guard) ||
        !s.guard)
        return s.found;
    vector_for_each (module, &space->modules)
        if (text_starts_with_any(module_base_name(*module), libc_names))
            libc = *module;
    find_phase(&s, exiting_thread(analysis));
    search_data(&s, libc);
    search_heap(&s, space->program);
    return s.found;
}
