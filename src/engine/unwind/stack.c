#include "engine/unwind/stack.h"

#include "engine/unwind/calls.h"

// Entry values are found in callers, so a few are kept beyond those that are shown.
enum { HIDDEN_CALLERS = 8 };
// One that is kept also gets its names and arguments.
enum { KEPT_FRAME_EFFORT = 8 };

struct unwinding {
    struct space *space;
    struct stack *stack;
    VECTOR(uint64_t) identities; // of every frame
    cycles cycles;
    VECTOR(struct stack_frame *) kept;
    VECTOR(size_t) shown_depths; // of each frame in stack->frames
};

// What makes two frames the same for folding.
static uint64_t identity(const struct unwinding *u, const struct frame *frame)
{
    uint64_t key = frame->pc;
    vector_for_each (source, &u->space->sources)
        if ((*source)->identify)
            key += (*source)->identify(*source, u->stack->thread, frame) * 0x9e3779b97f4a7c15;
    return key;
}

static void ask_sources(const struct unwinding *u, struct stack_frame *shown)
{
    const struct frame *frame = &shown->frame;
    if (frame->source && frame->source->name)
        frame->source->name(frame->source, u->stack->thread, frame, &shown->named);
    vector_for_each (source, &u->space->sources)
        if ((*source)->expand)
            (*source)->expand(*source, u->stack->thread, frame, &shown->interpreted);
}

static bool keep_frame(struct unwinding *u, const struct frame *frame, bool follows_last)
{
    struct stack_frame *kept = arena_new(u->space->arena, struct stack_frame);
    if (!kept)
        return false;
    kept->frame = *frame;
    kept->thread = u->stack->thread;
    uint64_t address = frame_lookup_address(frame);
    if (code_source_suffices(frame->source, address))
        kept->place = module_bare_place(space_module_at(u->space, address), address);
    else if (!frame->is_broken)
        kept->place = space_place(u->space, address);
    if (follows_last && u->kept.count)
        u->kept.items[u->kept.count - 1]->caller = kept;
    return vector_push(u->space->arena, &u->kept, kept);
}

static size_t folded_count(const struct unwinding *u)
{
    size_t count = u->identities.count;
    vector_for_each (cycle, &u->cycles)
        count -= cycle->length * (cycle->count - 1);
    return count;
}

// Chooses the depths to show. A cycle is shown or omitted whole.
static bool choose_frames(struct unwinding *u)
{
    size_t total = folded_count(u), folded = 0, next_cycle = 0, kept_cycles = 0;
    for (size_t depth = 0; depth < u->identities.count;) {
        bool is_cycle = next_cycle < u->cycles.count && u->cycles.items[next_cycle].start == depth;
        struct cycle run = is_cycle ? u->cycles.items[next_cycle++]
                                    : (struct cycle){.start = depth, .length = 1, .count = 1};
        bool is_inner = folded + run.length <= INNER_FRAME_LIMIT;
        if (is_inner || total - folded <= OUTER_FRAME_LIMIT) {
            for (size_t i = 0; i < run.length; i++)
                if (!vector_push(u->space->arena, &u->shown_depths, depth + i))
                    return false;
            if (is_cycle)
                u->cycles.items[kept_cycles++] = run;
        } else {
            u->stack->omitted_at = u->stack->omitted_count ? u->stack->omitted_at : depth;
            u->stack->omitted_count += run.length * run.count;
        }
        folded += run.length;
        depth += run.length * run.count;
    }
    u->cycles.count = kept_cycles;
    return true;
}

// Walks again, and returns the frame for each shown depth.
static struct stack_frame **collect_frames(struct unwinding *u)
{
    struct stack_frame **shown =
        arena_array(u->space->arena, struct stack_frame *, u->shown_depths.count);
    struct walk walk;
    walk_start(&walk, u->space, u->stack->thread);
    size_t next = 0, since_shown = 0;
    for (const struct frame *frame; shown && (frame = walk_next(&walk));) {
        size_t depth = walk.count - 1;
        if (depth >= u->identities.count || identity(u, frame) != u->identities.items[depth])
            break; // a running thread has moved on
        bool is_shown = next < u->shown_depths.count && u->shown_depths.items[next] == depth;
        if (is_shown || since_shown < HIDDEN_CALLERS) {
            if (!keep_frame(u, frame, since_shown <= HIDDEN_CALLERS))
                return NULL;
        } else if (next == u->shown_depths.count) {
            break;
        }
        if (is_shown)
            shown[next++] = u->kept.items[u->kept.count - 1];
        since_shown = is_shown ? 0 : since_shown + 1;
    }
    u->shown_depths.count = next;
    return shown;
}

// Lists the shown frames with their tail callers, and renumbers the cycles to match.
static bool list_frames(struct unwinding *u, struct stack_frame **shown)
{
    struct arena *arena = u->space->arena;
    struct stack *stack = u->stack;
    size_t omitted_depth = stack->omitted_at, next_cycle = 0, cycle_start = 0;
    stack->omitted_at = 0;
    for (size_t i = 0; i < u->shown_depths.count; i++) {
        size_t depth = u->shown_depths.items[i];
        const struct cycle *cycle =
            next_cycle < u->cycles.count ? &u->cycles.items[next_cycle] : NULL;
        if (cycle && depth == cycle->start)
            cycle_start = stack->frames.count;
        struct stack_frame *frame = shown[i];
        ask_sources(u, frame);
        do
            if (!vector_push(arena, &stack->frames, frame))
                return false;
        while ((frame = frame->caller) && frame->frame.trust == TRUST_CALL_SITE);

        if (depth < omitted_depth)
            stack->omitted_at = stack->frames.count;
        if (cycle && depth == cycle->start + cycle->length - 1) {
            struct cycle listed = {.start = cycle_start,
                                   .length = stack->frames.count - cycle_start,
                                   .count = cycle->count};
            if (!vector_push(arena, &stack->cycles, listed))
                return false;
            next_cycle++;
        }
    }
    return true;
}

bool stack_unwind(struct space *space, const struct thread_state *thread, size_t *effort,
                  struct stack *out)
{
    struct unwinding u = {.space = space, .stack = out};
    struct walk walk;
    *out = (struct stack){.thread = thread};
    walk_start(&walk, space, thread);
    walk.limit = *effort < FRAME_LIMIT ? FRAME_LIMIT : LATE_FRAME_LIMIT;
    for (const struct frame *frame; (frame = walk_next(&walk));)
        if (!vector_push(space->arena, &u.identities, identity(&u, frame)))
            return false;
    out->stop = walk.stop;
    out->depth = u.identities.count;

    struct stack_frame **shown = NULL;
    if (!fold_find_cycles(space->arena, u.identities.items, u.identities.count, &u.cycles) ||
        !choose_frames(&u) || !(shown = collect_frames(&u)))
        return false;
    *effort += walk.effort + u.kept.count * KEPT_FRAME_EFFORT;
    // Outermost first: which of two merged functions a caller is decides what it called.
    for (size_t i = u.kept.count; i-- > 0;)
        calls_link_to_caller(space, u.kept.items[i]);
    return list_frames(&u, shown);
}

const struct stack_frame *stack_frame_at_depth(struct space *space,
                                               const struct thread_state *thread, size_t depth)
{
    struct unwinding u = {.space = space, .stack = &(struct stack){.thread = thread}};
    struct walk walk;
    walk_start(&walk, space, thread);
    for (const struct frame *frame; u.kept.count <= HIDDEN_CALLERS && (frame = walk_next(&walk));)
        if (walk.count > depth && !keep_frame(&u, frame, true))
            return NULL;
    for (size_t i = u.kept.count; i-- > 0;)
        calls_link_to_caller(space, u.kept.items[i]);
    return u.kept.count ? u.kept.items[0] : NULL;
}

const char *stack_frame_function(const struct stack_frame *frame)
{
    if (frame && frame->named.count)
        return frame->named.items[frame->named.count - 1].function;
    const struct place *place = frame ? frame->place : NULL;
    return place ? place->calls.items[place->calls.count - 1].function : NULL;
}
