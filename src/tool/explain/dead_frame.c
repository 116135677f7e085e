// A fault that came of reading the stack frame of a call that has returned.
#include "engine/base/text.h"
#include "tool/explain/bad_pointer.h"
#include "tool/explain/root_cause.h"
#include "tool/target/heap/holders.h"

enum { START_CODE = 64, SEARCHED_WORDS = 1024 };

// Below a fiber's frames, or those on a signal stack, others may lie that are alive.
static bool is_on_own_stack(const struct space *space, const struct stack *stack,
                            const struct mapping *mapping)
{
    const struct snapshot *snapshot = space->snapshot;
    if (!stack->frames.count || stack->stop != STOP_OUTERMOST)
        return false;
    vector_for_each (frame, &stack->frames)
        if ((*frame)->frame.trampoline ||
            snapshot_mapping_at(snapshot, (*frame)->frame.registers.value[space->arch->sp]) !=
                mapping)
            return false;
    const struct stack_frame *outermost = stack->frames.items[stack->frames.count - 1];
    if (mapping == snapshot_mapping_at(snapshot, snapshot_auxv(snapshot, AT_RANDOM)))
        return outermost->frame.pc - snapshot_auxv(snapshot, AT_ENTRY) < START_CODE;
    const struct mapping *guard = snapshot_mapping_at(snapshot, mapping->start - 1);
    return guard && guard->access == 0 &&
           mapping == snapshot_mapping_at(snapshot, stack->thread->thread_pointer) &&
           !text_contains(stack_frame_function(outermost), "context");
}

static const struct stack_frame *frame_holding(const struct stack *stack, uint64_t address)
{
    vector_for_each (frame, &stack->frames)
        if (address < (*frame)->frame.cfa)
            return *frame;
    return NULL;
}

// This is quick, and spares most crashes the search for variables.
static bool is_kept_outside(struct space *space, const struct stack_frame *frame, uint64_t pointer)
{
    uint64_t value, word = space->arch->word_size;
    for (uint64_t i = 0; i < SEARCHED_WORDS; i++)
        if (space_read_word(space, frame->frame.cfa + i * word, &value) && value == pointer)
            return true;
    return false;
}

static bool has_call(const struct stack_frame *frame, const char *function)
{
    if (frame->place)
        vector_for_each (call, &frame->place->calls)
            if (text_equal(call->function, function))
                return true;
    return false;
}

// A holder in a call that is older than the frame which now lies there; or NULL.
static const struct block_holder *older_holder(const struct stack *stack,
                                               const struct stack_frame *frame,
                                               const struct held_block *held)
{
    vector_for_each (holder, &held->holders) {
        bool is_older = false, is_younger = false;
        vector_for_each (each, &stack->frames)
            *((*each)->frame.cfa > frame->frame.cfa ? &is_older : &is_younger) |=
                has_call(*each, holder->function);
        if (is_older && !is_younger)
            return holder;
    }
    return NULL;
}

static bool try_stack(struct bad_pointer *p, const struct stack *stack, struct pointer_use load)
{
    struct analysis *a = p->analysis;
    struct space *space = p->space;
    const struct mapping *mapping = snapshot_mapping_at(space->snapshot, load.pointer);
    uint64_t sp = stack->thread->registers.value[space->arch->sp];
    if (!mapping || sp - mapping->start >= mapping->end - mapping->start || load.is_own_local ||
        load.address - load.pointer > PAGE || !is_on_own_stack(space, stack, mapping))
        return false;
    const struct stack_frame *frame = frame_holding(stack, load.address);
    bool is_below = load.address < sp - STACK_RED_ZONE;
    bool is_sure = is_below || (stack == a->stacks && load.address < load.older_than);
    if (!frame || (!is_sure && !is_kept_outside(space, frame, load.pointer)))
        return false;
    struct held_block held = {load.pointer};
    holders_find(space, a->stacks, space->snapshot->threads.count, &held, 1);
    const struct block_holder *holder =
        is_sure ? held.holders.items : older_holder(stack, frame, &held);
    if (!is_sure && !holder)
        return false;
    root_cause_add(
        a,
        (struct root_cause){
            .cause = MESSAGE(
                a->arena, "dead-stack-frame",
                "{?`{pointer:variable}`}{?{is_unnamed:flag}a pointer that it followed} points into "
                "the stack frame of a call that has returned "
                "({address})" MAY_BE_THE_CAUSE,
                holder ? holder->expression : NULL, !holder, load.pointer, !is_sure),
            .evidence = is_below
                            ? MESSAGE(a->arena, "below-stack-pointer",
                                      "  that is {distance:count} bytes below its thread's stack "
                                      "pointer",
                                      sp - load.pointer)
                            : MESSAGE(a->arena, "in-younger-frame",
                                      "  the frame of {function:name=a later call} lies there now",
                                      analysis_frame_label(a, frame)),
            .remedy = PHRASE("keep-local-alive",
                             "keep a copy of the local variable, not its address; or give it a "
                             "longer life"),
            .is_unsure = !is_sure,
        });
    return true;
}

bool explain_dead_frame(struct bad_pointer *p)
{
    vector_for_each (load, &p->value.loads)
        for (size_t i = 0; i < p->space->snapshot->threads.count; i++)
            if (load->address && try_stack(p, &p->analysis->stacks[i], *load))
                return true;
    return false;
}
