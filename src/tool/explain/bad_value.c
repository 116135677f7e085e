#include "tool/explain/bad_value.h"

#include "engine/base/text.h"
#include "engine/module/owner.h"
#include "tool/explain/explain.h"
#include "tool/support/must.h"

enum {
    MAX_GUESSES = 8,
    LIBRARY_DEPTH = 8,
    MEMBER_REACH = 4096, // from a pointer to what is accessed through it
    FRAMES_AT_HAND = 4,
    WORDS_AT_HAND = 64, // of each frame
};

static void guess(struct retrace *r, struct bad_value *out, uint64_t value)
{
    if (out->guesses.count < MAX_GUESSES && !addresses_within(&out->guesses, value, value + 1))
        must_push(r->space->arena, &out->guesses, value);
}

static void blame(struct retrace *r, struct traced_word word, struct bad_value *out)
{
    for (size_t i = 0; i < r->loads.count; i++)
        if (word.loads >> i & 1)
            must_push(r->space->arena, &out->loads, r->loads.items[i]);
}

static void trace_access(struct retrace *r, const struct access *access, struct bad_value *out)
{
    struct traced_word address = retrace_address(r, access);
    struct traced_word base = retrace_register(r, access->base),
                       index = retrace_register(r, access->index);
    out->access = retrace_use(address);
    guess(r, out, address.origin);
    guess(r, out, base.value);
    if (access->index != NO_REGISTER)
        guess(r, out, index.value);
    blame(r, address, out);
}

static bool is_close(uint64_t pointer, uint64_t address)
{
    enum { VECTOR_ALIGNMENT = 64, TAG_BITS = 8 }; // AArch64 reports no top byte
    return (address + VECTOR_ALIGNMENT - pointer) << TAG_BITS >> TAG_BITS < MEMBER_REACH;
}

// The call has since written over what lay there, so the value cannot be held to the fault's.
static bool was_read_below(const struct retrace *r, struct traced_word word, uint64_t sp)
{
    for (size_t i = 0; i < r->loads.count; i++)
        if (word.loads >> i & 1 && !r->loads.items[i].is_own_local &&
            sp - 1 - r->loads.items[i].address < MEMBER_REACH)
            return true;
    return false;
}

// strlen and its like keep no trace of their own, but were given the pointer.
static void trace_into_library(struct analysis *analysis, struct bad_value *out)
{
    const struct stack_frame *frame = analysis_fault_frame(analysis);
    for (int depth = 0; frame && frame->place && depth < LIBRARY_DEPTH &&
                        place_call_owner(frame->place, frame->place->calls.items) == OWNER_RUNTIME;
         depth++)
        frame = frame->caller;
    if (!frame || !frame->frame.is_return_address || analysis->space->arch == &arch_i386)
        return;
    struct retrace r = {.space = analysis->space};
    if (!retrace_to_call(&r, frame))
        return;
    uint64_t sp = frame->frame.registers.value[r.space->arch->sp];
    for (unsigned i = 0; i < FIRST_ARGUMENTS; i++) {
        struct traced_word argument = r.words[argument_register(r.space->arch, i)];
        if (argument.is_known && argument.loads && is_close(argument.value, out->access.address)) {
            out->access.pointer = argument.origin;
            out->guesses.count = 0;
            guess(&r, out, argument.origin);
        } else if (!was_read_below(&r, argument, sp)) {
            continue;
        }
        blame(&r, argument, out);
        vector_for_each (load, &out->loads) // all came before this call
            load->older_than = max_u64(load->older_than, sp);
        return;
    }
}

static void trace_jump(struct retrace *r, const struct stack_frame *frame, struct bad_value *out)
{
    out->access = (struct pointer_use){frame->frame.pc, frame->frame.pc};
    guess(r, out, frame->frame.pc);
    if (!frame->caller || !frame->caller->frame.is_return_address)
        return;
    struct registers registers = frame->frame.registers;
    registers_set(&registers, r->space->arch->sp, frame->frame.cfa);
    const struct instruction *call = retrace_list_steps(r, frame->caller, registers);
    if (!call || call->target)
        return;
    retrace_run(r);
    struct traced_word target = retrace_operands(r, call, r->steps.count, &(unsigned){0});
    if (target.is_known && target.value == frame->frame.pc)
        blame(r, target, out);
}

// A destructor leaves its object with the vtable of the base class.
static bool trace_pure_virtual_call(struct retrace *r, const struct stack_frame *frame,
                                    struct bad_value *out)
{
    for (int depth = 0; frame && !text_equal(stack_frame_function(frame), "__cxa_pure_virtual");
         depth++)
        frame = depth < 2 * LIBRARY_DEPTH ? frame->caller : NULL;
    const struct instruction *call =
        frame && frame->caller ? retrace_to_call(r, frame->caller) : NULL;
    if (!call)
        return false;
    guess(r, out, 0);
    blame(r, retrace_operands(r, call, r->steps.count, &(unsigned){0}), out);
    return true;
}

// The register that is nearest below the address is the likeliest.
static void guess_from_registers(struct retrace *r, const struct registers *registers,
                                 struct bad_value *out)
{
    uint64_t address = out->access.address, value;
    for (uint64_t reach = 1; reach <= MEMBER_REACH; reach *= 8)
        for (unsigned i = 0; i < r->space->arch->register_count; i++)
            if (registers_get(registers, i, &value) && is_close(value, address) &&
                (address - value) % MEMBER_REACH < reach)
                guess(r, out, value);
    guess(r, out, address);
    out->access.pointer = out->guesses.items[0];
}

// The processor gives no address for one that no memory could have, or that is misaligned.
const struct access *explain_guilty_access(const struct analysis *analysis,
                                           const struct instruction *in, uint64_t *address)
{
    const struct report_crash *crash = analysis->process->crash;
    for (size_t i = 0; i < in->access_count; i++) {
        const struct access *access = &in->accesses[i];
        if (!access_address(analysis->space->arch, access,
                            &analysis_fault_frame(analysis)->frame.registers, address))
            continue;
        if (crash->has_address
                ? access_covers(analysis->space->arch, access, *address, crash->address)
                : !is_canonical(*address) ||
                      !snapshot_mapping_at(analysis->space->snapshot, *address) ||
                      (access->size >= 16 && *address % access->size))
            return access;
    }
    return NULL;
}

struct named_pointer bad_value_name(struct analysis *analysis)
{
    struct instruction in;
    uint64_t address;
    const struct access *access =
        explain_decode(analysis->space, analysis_fault_frame(analysis)->frame.pc, &in)
            ? explain_guilty_access(analysis, &in, &address)
            : NULL;
    return access ? name_bad_pointer(analysis, access->base, address) : (struct named_pointer){0};
}

bool bad_value_trace(struct analysis *analysis, struct bad_value *out)
{
    const struct report_crash *crash = analysis->process->crash;
    const struct stack_frame *frame = analysis_fault_frame(analysis);
    struct retrace r = {.space = analysis->space};
    struct instruction in;
    *out = (struct bad_value){0};
    if (crash->kind == CRASH_BAD_JUMP && !space_is_executable(r.space, frame->frame.pc)) {
        trace_jump(&r, frame, out);
        return true;
    }
    if (message_is(crash->summary, "pure-virtual-call"))
        return trace_pure_virtual_call(&r, frame, out);
    if (crash->kind == CRASH_INVALID_FREE && crash->heap_damage.count == 1) {
        uint64_t freed = crash->heap_damage.items->freed;
        out->access = (struct pointer_use){freed, freed};
        guess(&r, out, freed);
        return !snapshot_mapping_at(r.space->snapshot, freed);
    }
    if (crash->kind != CRASH_NULL_DEREFERENCE && crash->kind != CRASH_BAD_ACCESS &&
        crash->kind != CRASH_BAD_JUMP && crash->kind != CRASH_ARITHMETIC &&
        (crash->kind != CRASH_BUS_ERROR || crash->has_address))
        return false;
    if (!explain_decode(r.space, frame->frame.pc, &in)) {
        out->access.address = crash->address;
        guess_from_registers(&r, &frame->frame.registers, out);
        return crash->has_address && crash->kind != CRASH_ARITHMETIC;
    }
    retrace_list_steps(&r, frame, frame->frame.registers);
    retrace_run(&r);
    if (crash->kind == CRASH_BAD_JUMP || crash->kind == CRASH_ARITHMETIC) {
        struct traced_word operand = in.source != NO_REGISTER ? retrace_register(&r, in.source)
                                     : in.access_count
                                         ? retrace_load(&r, &in.accesses[0], r.steps.count)
                                         : (struct traced_word){0};
        if (crash->kind == CRASH_BAD_JUMP)
            out->access = (struct pointer_use){operand.value, operand.value};
        guess(&r, out, operand.value);
        blame(&r, operand, out);
        return operand.is_known && (crash->kind == CRASH_BAD_JUMP || in.does == DOES_DIVIDE);
    }
    const struct access *access = explain_guilty_access(analysis, &in, &(uint64_t){0});
    if (!access)
        return false;
    trace_access(&r, access, out);
    if (!out->loads.count)
        trace_into_library(analysis, out);
    return true;
}

addresses values_at_hand(const struct analysis *analysis)
{
    struct space *space = analysis->space;
    const struct stack_frame *frame = analysis_fault_frame(analysis);
    uint64_t word = space->arch->word_size;
    addresses all = {0};
    for (int depth = 0, own = 0; frame && own < FRAMES_AT_HAND && depth < 4 * FRAMES_AT_HAND;
         depth++, frame = frame->caller) {
        own += place_own_call(frame->place) != NULL;
        uint64_t sp = frame->frame.registers.value[space->arch->sp] - (depth ? 0 : STACK_RED_ZONE),
                 value;
        uint64_t words = min_u64((frame->frame.cfa - sp) / word, WORDS_AT_HAND);
        for (uint64_t i = 0; i < space->arch->register_count + words; i++) {
            bool is_known = i < space->arch->register_count
                                ? registers_get(&frame->frame.registers, i, &value)
                                : space_read_word(space,
                                                  frame->frame.cfa -
                                                      (i - space->arch->register_count + 1) * word,
                                                  &value);
            if (is_known && value >= NULL_PAGES && !addresses_within(&all, value, value + 1))
                must_push(space->arena, &all, value);
        }
    }
    return all;
}
