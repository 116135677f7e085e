// What explainers read of a frame.
#include "engine/base/text.h"
#include "engine/value/frame_variables.h"
#include "tool/explain/explain.h"
#include "tool/explain/steps.h"

enum { MESSAGE_LIMIT = 2048 };

bool explain_constant_argument(struct analysis *analysis, const struct stack_frame *caller,
                               unsigned number, uint64_t *out)
{
    enum { DIRECT_CALL_SIZE = 5 };
    struct recent_steps recent =
        steps_before(analysis->space, caller, caller->frame.pc - DIRECT_CALL_SIZE, false);
    for (size_t i = recent.steps.count; i-- > 0;) {
        const struct instruction *in = &recent.steps.items[i].instruction;
        if (!(in->written >> number & 1))
            continue;
        *out = in->constant;
        if (in->does != DOES_COPY || in->source == NO_REGISTER)
            return in->does == DOES_SET;
        number = in->source;
    }
    return false;
}

bool explain_argument(struct analysis *analysis, const struct stack_frame *caller,
                      unsigned call_size, unsigned number, uint64_t *out)
{
    struct recent_steps recent =
        steps_before(analysis->space, caller, caller->frame.pc - call_size, false);
    return caller->place && steps_value_before(&recent, number, recent.steps.count, out);
}

bool explain_decode(struct space *space, uint64_t address, struct instruction *out)
{
    uint8_t bytes[LONGEST_INSTRUCTION];
    struct bytes code = {bytes, space->memory.read(&space->memory, address, bytes, sizeof bytes)};
    return instruction_decode(space->arch, code, address, out);
}

bool explain_parameter(struct space *space, const struct stack_frame *frame,
                       const struct source_call *call, const char *name, uint64_t *out)
{
    frame_variables arguments = {0};
    frame_add_variables(space, frame, call, false, &arguments);
    const struct frame_variable *found = frame_variable_named(&arguments, name);
    *out = 0;
    return found && object_read(found->object, out, space->arch->word_size);
}

const char *explain_text_at(struct space *space, uint64_t address, uint64_t length,
                            bool is_constant)
{
    const struct mapping *mapping = snapshot_mapping_at(space->snapshot, address);
    if (!mapping || length == 0 || length > mapping->end - address ||
        is_constant == (bool)(mapping->access & MAY_WRITE))
        return NULL;
    size_t wanted = min_u64(length, MESSAGE_LIMIT);
    const char *text = memory_read_string(&space->memory, space->arena, address, wanted);
    if (!text || strlen(text) != wanted)
        return NULL;
    uint32_t character;
    for (size_t i = 0, width; i + 4 < wanted; i += width)
        if (!(width = text_decode_utf8(text + i, wanted - i, &character)))
            return NULL;
    return text;
}
