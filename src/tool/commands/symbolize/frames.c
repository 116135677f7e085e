#include "tool/commands/symbolize/frames.h"

#include "tool/support/must.h"

void placement_remember(struct trace_context *context, struct placement placement)
{
    vector_for_each (known, &context->placements)
        if (known->binary == placement.binary && known->bias == placement.bias)
            return;
    if (context->placements.count == MAX_PLACEMENTS) {
        context->placements.count = MAX_PLACEMENTS / 2;
        memcpy(context->placements.items, context->placements.items + MAX_PLACEMENTS / 2,
               MAX_PLACEMENTS / 2 * sizeof placement);
    }
    must_push(context->binaries->arena, &context->placements, placement);
}

void log_frame_place(struct log_frame *frame, struct log_binary *binary, uint64_t address)
{
    frame->binary = binary;
    frame->address = address;
    frame->is_signal_return = binary_is_signal_return(binary, address);
}

struct log_binary *log_frame_named_binary(const struct trace *trace, const struct log_frame *frame)
{
    const struct log_facts *facts = &frame->facts;
    return facts->module
               ? binaries_find(trace->context->binaries, facts->module, facts->build_id)->binary
               : NULL;
}

// A printer that follows frame pointers goes from the kernel's frame straight to the caller of the
// code that was interrupted, and gives that code's address apart.
bool log_frame_is_exact(const struct trace *trace, const struct log_frame *frame)
{
    if (frame->facts.is_exact || frame == trace->frames)
        return frame->facts.is_exact;
    if (frame->stated_pc)
        return frame->facts.address == frame->stated_pc;
    return frame[-1].is_signal_return && !frame->follows_gap;
}
