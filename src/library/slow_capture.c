// A capture by the engine's whole walker, for a stack with code that has no rules.
#include "library/capture.h"

#include "library/code_list.h"
#include "library/host.h"
#include "library/region.h"
#include "library/self.h"
#include "library/side_stack.h"

struct slow_walk {
    const struct registers *registers;
    struct capture_output out;
    size_t *stored;
};

// Code with rules of its own is quick already, or fits no packed rule.
static void learn(const struct self *self, const struct frame *frame, union packed_rule step)
{
    struct region region;
    struct cfi_row row;
    uint64_t address = frame_lookup_address(frame), stamp;
    if (step.kind == PACKED_NONE || frame->trampoline || code_list_find(address))
        return;
    region_enter(&region, address);
    if (region.object.end && !loaded_find_row(&region.object, address, &row))
        region_remember(&region, frame->pc, frame->is_return_address, step);
    else if (!region.object.end && stamp_of_generated_code(&self->space->memory, frame->pc, &stamp))
        unwind_cache_put(unwind_cache_key(frame->pc, frame->is_return_address, stamp), step);
}

// Nothing marks an address as a guess, so the stack is scanned only from an interrupted frame.
static size_t walk_and_learn(struct self *self, struct capture_output out)
{
    struct walk walk;
    struct frame inner = {0};
    size_t index = 0 - out.skip;
    walk_start(&walk, self->space, self->snapshot.threads.items);
    for (const struct frame *frame; index != out.capacity && (frame = walk_next(&walk)); index++) {
        if (frame->trust == TRUST_SCAN && inner.is_return_address)
            break;
        if (index < out.capacity)
            out.addresses[index] = frame->pc;
        if (walk.count > 1 && !frame->is_broken)
            learn(self, &inner, packed_rule_from_step(&inner, frame));
        inner = *frame;
    }
    if (index != out.capacity && inner.is_return_address)
        learn(self, &inner, (union packed_rule){.kind = PACKED_END});
    return index <= out.capacity ? index : 0;
}

static void run(void *data)
{
    const struct slow_walk *job = data;
    struct self self;
    if (self_open(&self, &(struct thread_state){.registers = *job->registers}, false))
        *job->stored = walk_and_learn(&self, job->out);
    self_close(&self);
}

void capture_slowly(const struct registers *registers, struct capture_output out, size_t *stored)
{
    KEEP_ERRNO;
    side_stack_run(run, &(struct slow_walk){.registers = registers, .out = out, .stored = stored});
}
