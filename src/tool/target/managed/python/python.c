#include "tool/target/managed/python/python.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/managed/python/call.h"
#include "tool/target/managed/runtime.h"

enum {
    STEP_LIMIT = 10000000, // along all lists together
    OWNED_BY_C_STACK = 3,  // and above
    INNER_CALLS = 8000,    // of one entry, the calls between these are only counted
    OUTER_CALLS = 2000,
};

// One entry into the interpreter, with the frames that it is running.
struct entry {
    uint64_t record;       // on the C stack; the key
    uint64_t first, count; // in `frames`
    uint64_t identity;
};

struct python {
    struct code_source source;
    struct python_reader reader;
    VECTOR(uint64_t) frames;
    VECTOR(struct entry) entries;
    size_t steps;
};

// Notices a list that loops, by Brent's method.
struct cycle_check {
    uint64_t mark, count;
};

static bool may_visit(struct python *py, struct peek *p, struct cycle_check *check, uint64_t node)
{
    if (!node || !peek_expect(p, node != check->mark && ++py->steps < STEP_LIMIT))
        return false;
    if ((check->count & (check->count + 1)) == 0)
        check->mark = node;
    check->count++;
    return true;
}

static void add_frame(struct python *py, struct peek *p, struct entry *entry, uint64_t frame)
{
    uint64_t instruction = peek_word(p, frame + py->reader.layout.frame_instruction);
    entry->identity = hash_bytes(entry->identity, &instruction, sizeof instruction);
    entry->count++;
    must_push(p->space->arena, &py->frames, frame);
}

static void end_entry(struct python *py, struct entry *entry, uint64_t record)
{
    entry->record = record;
    if (entry->count)
        must_push(py->reader.space->arena, &py->entries, *entry);
    *entry = (struct entry){.first = py->frames.count};
}

// 3.11 marks the first frame of each entry, and lists the records apart. Later versions link a
// record into the chain as a frame without code.
static void read_thread(struct python *py, uint64_t thread)
{
    const struct python_layout *layout = &py->reader.layout;
    struct peek p = {.space = py->reader.space};
    struct entry entry = {.first = py->frames.count};
    uint64_t cframe = peek_word(&p, thread + layout->current_frame);
    uint64_t frame = layout->minor < 13 ? peek_word(&p, cframe + layout->cframe_frame) : cframe;
    for (struct cycle_check check = {0}; may_visit(py, &p, &check, frame);
         frame = peek_word(&p, frame + layout->frame_previous)) {
        if (peek_uint(&p, frame + layout->frame_owner, 1) >= OWNED_BY_C_STACK && layout->minor > 11)
            end_entry(py, &entry, frame);
        else if (!p.failed)
            add_frame(py, &p, &entry, frame);
        if (layout->minor == 11 && peek_uint(&p, frame + layout->frame_is_entry, 1)) {
            end_entry(py, &entry, cframe);
            cframe = peek_word(&p, cframe + layout->cframe_previous);
        }
    }
    if (p.failed || entry.count)
        SPACE_NOTE(p.space, "python-frames-damaged",
                   "some Python frames are missing: the chain of them in the thread state at "
                   "{address} is damaged",
                   thread);
}

static struct python *python_open(struct space *space)
{
    struct python_layout layout;
    if (!python_layout_find(space, &layout))
        return NULL;
    struct python *py = must(arena_new(space->arena, struct python));
    py->reader = (struct python_reader){.space = space, .layout = layout};
    struct peek p = {.space = space};
    uint64_t interpreter = peek_word(&p, layout.runtime + layout.first_interpreter);
    for (struct cycle_check outer = {0}; may_visit(py, &p, &outer, interpreter);
         interpreter = peek_word(&p, interpreter + layout.next_interpreter)) {
        uint64_t thread = peek_word(&p, interpreter + layout.first_thread);
        for (struct cycle_check inner = {0}; may_visit(py, &p, &inner, thread);
             thread = peek_word(&p, thread + layout.next_thread))
            read_thread(py, thread);
    }
    if (p.failed)
        space_note(space,
                   PHRASE("python-threads-damaged",
                          "Python frames may be missing: CPython's list of threads is damaged"));
    must(sort_by_key(py->entries.items, py->entries.count, sizeof(struct entry)));
    return py;
}

struct entry_span {
    size_t start, end;
};

static size_t entries_below(const struct python *py, uint64_t address)
{
    return count_keys_up_to(py->entries.items, py->entries.count, sizeof(struct entry),
                            address - 1);
}

// The entries whose records lie in a native frame. The last frame that could be found gets all
// that are left on its stack.
static struct entry_span entries_in(const struct python *py, const struct thread_state *thread,
                                    const struct frame *frame)
{
    const struct space *space = py->reader.space;
    uint64_t sp = frame->registers.value[space->arch->sp];
    const struct mapping *stack =
        snapshot_mapping_at(space->snapshot, frame->cfa ? frame->cfa - 1 : sp);
    if (!stack || frame->trampoline)
        return (struct entry_span){0};
    struct entry_span span = {entries_below(py, sp), entries_below(py, frame->cfa ?: stack->end)};
    // A thread pointer tops its stack, which may share a mapping with other stacks.
    if (!frame->cfa && thread->thread_pointer > sp && thread->thread_pointer < stack->end)
        span.end = entries_below(py, thread->thread_pointer);
    span.start = max_u64(span.start, entries_below(py, stack->start));
    return span;
}

static void add_calls(struct python *py, const struct entry *entry, source_frames *out)
{
    for (size_t i = 0; i < entry->count; i++) {
        if (i == INNER_CALLS && entry->count > INNER_CALLS + OUTER_CALLS) {
            i = entry->count - OUTER_CALLS;
            SPACE_NOTE(py->reader.space, "python-frames-left-out",
                       "{omitted:count} Python frames in the middle of a stack of {depth:count} "
                       "are left out",
                       i - INNER_CALLS, entry->count);
        }
        python_add_call(&py->reader, py->frames.items[entry->first + i], out);
    }
}

static void expand(struct code_source *self, const struct thread_state *thread,
                   const struct frame *frame, source_frames *out)
{
    struct python *py = CONTAINER_OF(self, struct python, source);
    struct entry_span span = entries_in(py, thread, frame);
    for (size_t i = span.start; i < span.end; i++)
        add_calls(py, &py->entries.items[i], out);
    if (span.start < span.end && !frame->cfa)
        SPACE_NOTE(py->reader.space, "python-native-stack-short",
                   "the native stack of thread {thread:number} ends early, so its last Python "
                   "frames are shown without the native frames between them",
                   thread->id);
}

static uint64_t identify(struct code_source *self, const struct thread_state *thread,
                         const struct frame *frame)
{
    const struct python *py = CONTAINER_OF(self, struct python, source);
    struct entry_span span = entries_in(py, thread, frame);
    uint64_t identity = 0;
    for (size_t i = span.start; i < span.end; i++)
        identity += py->entries.items[i].identity;
    return identity;
}

void python_add_source(struct space *space, const struct managed_options *options)
{
    struct python *py = python_open(space);
    if (!py)
        return;
    py->source = (struct code_source){.expand = expand, .identify = identify};
    must_push(space->arena, &space->sources, &py->source);
}

void python_read_frames(const struct snapshot *snapshot)
{
    if (!runtime_is_likely(snapshot, "python"))
        return;
    SCRATCH_ARENA(scratch);
    struct space *space = space_open(&scratch, snapshot, &(struct space_options){0});
    struct python *py = space ? python_open(space) : NULL;
    source_frames calls = {0};
    for (size_t i = 0; py && i < py->entries.count; i++, calls.count = 0)
        add_calls(py, &py->entries.items[i], &calls);
}
