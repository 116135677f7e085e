#include "engine/unwind/variable.h"

#include "engine/unwind/calls.h"
#include "engine/unwind/thread_local.h"

enum { ENTRY_VALUE_BUDGET = 32 }; // each may need others, further up the stack

struct frame_context {
    struct expression_context context;
    struct space *space;
    const struct stack_frame *frame;
    bool survives_call;
    unsigned *budget;
};

// Copies from a register and returns how many of the bytes it has.
static size_t read_register(struct space *space, const struct frame *frame, bool survives_call,
                            uint64_t number, uint8_t out[VECTOR_SIZE])
{
    const struct arch *arch = space->arch;
    uint64_t value, vector = number - arch->first_vector;
    if (vector < arch->vector_count) {
        if (frame->vectors)
            memcpy(out, frame->vectors->value[vector], VECTOR_SIZE);
        else if (!frame->vectors_at ||
                 !memory_read(&space->memory, frame->vectors_at + vector * VECTOR_SIZE, out,
                              VECTOR_SIZE))
            return 0;
        return VECTOR_SIZE;
    }
    if (!registers_get(&frame->registers, number, &value) ||
        (frame->clobbered >> number & 1 && !survives_call))
        return 0;
    memcpy(out, &value, sizeof value);
    return arch->word_size;
}

static bool fetch(struct expression_context *self, enum expression_input input, uint64_t argument,
                  uint64_t *out);

static struct frame_context context_for(struct space *space, const struct stack_frame *frame,
                                        struct dwarf_unit *unit, unsigned *budget)
{
    return (struct frame_context){
        .context = {fetch, &space->memory, unit, frame->place->module->debug_bias,
                    space->arch->word_size},
        .space = space,
        .frame = frame,
        .budget = budget,
    };
}

static uint64_t file_address(const struct stack_frame *frame)
{
    return frame_lookup_address(&frame->frame) - frame->place->module->debug_bias;
}

static bool evaluate(struct space *space, const struct stack_frame *frame,
                     struct attribute attribute, unsigned *budget, uint64_t *out)
{
    if (!attribute.form || !frame->place || *budget == 0)
        return false;
    --*budget;
    uint64_t valid_until;
    struct frame_context context = context_for(space, frame, attribute.unit, budget);
    return expression_evaluate(&context.context,
                               attribute_location(attribute, file_address(frame), &valid_until),
                               NULL, out);
}

static bool fetch(struct expression_context *self, enum expression_input input, uint64_t argument,
                  uint64_t *out)
{
    struct frame_context *in = CONTAINER_OF(self, struct frame_context, context);
    const struct stack_frame *frame = in->frame;
    uint8_t bytes[VECTOR_SIZE] = {0};
    struct die parameter = {0};
    switch (input) {
    case INPUT_REGISTER:
        if (!read_register(in->space, &frame->frame, in->survives_call, argument, bytes))
            return false;
        memcpy(out, bytes, sizeof *out);
        return true;
    case INPUT_CFA:
        *out = frame->frame.cfa;
        return *out != 0;
    case INPUT_FRAME_BASE:
        return evaluate(in->space, frame, die_attribute(frame->place->function, DW_AT_frame_base),
                        in->budget, out);
    case INPUT_TLS:
        return thread_local_address(in->space, frame->thread, frame->place->module, argument, out);
    case INPUT_PARAMETER:
        if (!die_exists(parameter = die_at(self->unit, argument)))
            return false;
        break;
    default:
        break;
    }
    return evaluate(in->space, frame->caller,
                    calls_entry_value(in->space, frame, argument, parameter), in->budget, out);
}

bool variable_evaluate(struct space *space, const struct stack_frame *frame,
                       struct attribute expression, uint64_t *out)
{
    return evaluate(space, frame, expression, &(unsigned){ENTRY_VALUE_BUDGET}, out);
}

static size_t read_piece(struct variable *variable, const struct piece *piece, uint64_t offset,
                         void *out, size_t size)
{
    struct space *space = variable->space;
    uint8_t held[VECTOR_SIZE];
    struct bytes bytes = piece->bytes;
    if (piece->kind == PIECE_MEMORY)
        return space->memory.read(&space->memory, piece->value + offset, out, size);
    if (piece->kind == PIECE_UNKNOWN)
        return 0;
    if (piece->kind == PIECE_NUMBER)
        bytes = (struct bytes){(const uint8_t *)&piece->value, sizeof piece->value};
    if (piece->kind == PIECE_REGISTER)
        bytes = (struct bytes){held, read_register(space, &variable->frame->frame,
                                                   variable->survives_call, piece->value, held)};
    bytes = bytes_clip(bytes, offset, size);
    if (bytes.size)
        memcpy(out, bytes.data, bytes.size);
    return bytes.size;
}

static size_t read_pieces(struct memory *self, uint64_t offset, void *out, size_t size)
{
    struct variable *variable = CONTAINER_OF(self, struct variable, memory);
    size_t done = 0;
    for (size_t i = 0; i < variable->location.count && done < size; i++) {
        const struct piece *piece = &variable->location.pieces[i];
        uint64_t piece_size = piece->size ? piece->size : UINT64_MAX;
        if (offset >= piece_size) {
            offset -= piece_size;
            continue;
        }
        size_t wanted = min_u64(size - done, piece_size - offset);
        size_t got = read_piece(variable, piece, offset, (uint8_t *)out + done, wanted);
        done += got;
        offset = 0;
        if (got < wanted)
            break;
    }
    return done;
}

// A runtime that fakes a call from a fault to its handler may not step over the red zone, as the
// kernel does. The return address there gives it away.
static void forget_overwritten(struct variable *variable)
{
    struct space *space = variable->space;
    const struct frame *frame = &variable->frame->frame;
    if (!frame->fault)
        return;
    uint64_t sp = frame->registers.value[space->arch->sp], word;
    bool is_lost = false;
    for (unsigned depth = 0; depth < STACK_RED_ZONE && !is_lost;) {
        depth += space->arch->word_size;
        is_lost = space_read_word(space, sp - depth, &word) && word == frame->pc;
    }
    for (size_t i = 0; is_lost && i < variable->location.count; i++) {
        struct piece *piece = &variable->location.pieces[i];
        if (piece->kind == PIECE_MEMORY && sp - piece->value - 1 < STACK_RED_ZONE)
            piece->kind = PIECE_UNKNOWN;
    }
}

void variable_locate(struct variable *variable, struct space *space,
                     const struct stack_frame *frame, struct die die)
{
    *variable = (struct variable){
        .memory.read = read_pieces, .space = space, .frame = frame, .type = die_type(die)};
    struct attribute location = die_attribute(die, DW_AT_location);
    struct attribute constant = die_inherited(die, DW_AT_const_value);
    struct piece *whole = &variable->location.pieces[0];
    if (!location.form) {
        variable->location.count = 1;
        whole->bytes = constant.block;
        whole->kind = attribute_constant(constant, &whole->value) ? PIECE_NUMBER : PIECE_BYTES;
        return;
    }
    uint64_t address = file_address(frame), valid_until;
    struct bytes expression = attribute_location(location, address, &valid_until);
    unsigned budget = ENTRY_VALUE_BUDGET;
    struct frame_context context = context_for(space, frame, die.unit, &budget);
    // Clang's ranges take in the call that ends them; one that goes on means the register is safe.
    variable->survives_call = context.survives_call = valid_until > address + 1;
    expression_locate(&context.context, expression, &variable->location);
    forget_overwritten(variable);
}
