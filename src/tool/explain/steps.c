#include "tool/explain/steps.h"

#include "engine/unwind/calls.h"
#include "engine/unwind/variable.h"
#include "tool/support/must.h"
#include "tool/target/decode/aarch64.h"

enum { LARGEST_FUNCTION = 256 << 10, MAX_STEPS_BACK = 24 };

// Where all instructions have one size, an unknown one hides only what came before it.
static bool decode_step(const struct arch *arch, struct bytes code, struct step *step)
{
    if (instruction_decode(arch, code, step->address, &step->instruction))
        return true;
    step->instruction = (struct instruction){.does = DOES_JUMP,
                                             .length = AARCH64_INSTRUCTION_SIZE,
                                             .destination = NO_REGISTER,
                                             .source = NO_REGISTER};
    return arch == &arch_aarch64 && code.size >= AARCH64_INSTRUCTION_SIZE;
}

// Code can only be read forwards, so this reads the whole function.
struct recent_steps steps_before(struct space *space, const struct stack_frame *frame, uint64_t pc,
                                 bool passes_calls)
{
    const struct arch *arch = space->arch;
    struct recent_steps out = {.space = space, .frame = frame};
    struct symbol function;
    if (!frame->place ||
        !module_symbol_at(frame->place->module, min_u64(pc, frame->place->address), &function) ||
        function.size > LARGEST_FUNCTION)
        return out;
    uint8_t *bytes = must(arena_alloc(space->arena, function.size));
    struct bytes code = {
        bytes, space->memory.read(&space->memory, function.address, bytes, function.size)};
    struct step step = {.address = function.address}, recent[MAX_STEPS_BACK];
    uint64_t joins_at = 0;
    size_t count = 0;
    bool ends_with_call = frame->frame.is_return_address && pc == frame->frame.pc;
    bool lands_on_pc = pc == function.address;
    for (; decode_step(arch, bytes_clip(code, step.address - function.address, UINT64_MAX), &step);
         step.address += step.instruction.length) {
        struct instruction *in = &step.instruction;
        // The call that the frame is making is the last step, and so is a tail call's jump.
        bool is_pending = ends_with_call && step.address + in->length == pc;
        if (in->target + ends_with_call <= pc && in->does != DOES_CALL && !is_pending)
            joins_at = max_u64(joins_at, in->target);
        if (step.address >= pc)
            continue;
        if (in->does == DOES_CALL || is_pending)
            in->written = ~(arch->callee_saved | UINT64_C(1) << arch->sp);
        if (!is_pending && ((in->does == DOES_CALL && !passes_calls) || in->does == DOES_JUMP ||
                            in->does == DOES_RETURN))
            joins_at = max_u64(joins_at, step.address + in->length);
        recent[count++ % MAX_STEPS_BACK] = step;
        lands_on_pc = step.address + in->length == pc;
    }
    for (size_t i = count - min_u64(count, MAX_STEPS_BACK); lands_on_pc && i < count; i++)
        if (recent[i % MAX_STEPS_BACK].address >= joins_at)
            must_push(space->arena, &out.steps, recent[i % MAX_STEPS_BACK]);
    out.starts_at_entry = lands_on_pc && joins_at < function.address && count <= MAX_STEPS_BACK &&
                          function.address == (frame->place->entry ?: function.address);
    return out;
}

size_t steps_writer(const struct recent_steps *recent, unsigned number, size_t before)
{
    while (before > 0 && !(recent->steps.items[before - 1].instruction.written >> number & 1))
        before--;
    return before;
}

static bool stores_since(const struct recent_steps *recent, size_t index)
{
    for (; index < recent->steps.count && !recent->trusts_memory; index++) {
        const struct instruction *in = &recent->steps.items[index].instruction;
        for (size_t i = 0; i < in->access_count; i++)
            if (in->accesses[i].writes)
                return true;
    }
    return false;
}

bool steps_address_used(const struct recent_steps *recent, size_t index, uint64_t *out)
{
    const struct instruction *in = &recent->steps.items[index].instruction;
    const struct access *access = &in->accesses[0];
    uint64_t base = 0, scaled = 0;
    bool is_known =
        in->access_count == 1 && !access->is_thread_local &&
        (access->base == NO_REGISTER || steps_value_before(recent, access->base, index, &base)) &&
        (access->index == NO_REGISTER || steps_value_before(recent, access->index, index, &scaled));
    *out = access_address_from(recent->space->arch, access, base, scaled);
    return is_known;
}

bool steps_value_before(const struct recent_steps *recent, unsigned number, size_t before,
                        uint64_t *out)
{
    const struct stack_frame *frame = recent->frame;
    if (number >= MAX_REGISTERS)
        return false;
    if (steps_writer(recent, number, recent->steps.count) <= before &&
        !(frame->frame.clobbered >> number & 1))
        return registers_get(&frame->frame.registers, number, out);
    if ((before = steps_writer(recent, number, before)) == 0)
        return recent->starts_at_entry &&
               variable_evaluate(recent->space, frame->caller,
                                 calls_entry_value(recent->space, frame, number, (struct die){0}),
                                 out);
    const struct instruction *in = &recent->steps.items[--before].instruction;
    uint64_t base = 0, address;
    if (in->does == DOES_SET || in->does == DOES_ADD || in->source != NO_REGISTER) {
        bool is_known =
            in->does == DOES_SET || ((in->does == DOES_ADD || in->does == DOES_COPY) &&
                                     steps_value_before(recent, in->source, before, &base));
        *out = base + in->constant;
        return is_known;
    }
    return in->does == DOES_COPY && !stores_since(recent, before) &&
           steps_address_used(recent, before, &address) &&
           space_read_word(recent->space, address, out);
}
