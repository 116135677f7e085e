#include "tool/explain/bad_value.h"

#include "engine/module/owner.h"
#include "engine/unwind/guess.h"
#include "tool/explain/explain.h"
#include "tool/explain/steps.h"
#include "tool/support/must.h"

enum {
    MAX_FRAMES = 3,
    MAX_LOADS = 64,
    MAX_GUESSES = 8,
    LIBRARY_DEPTH = 8,
    MEMBER_REACH = 4096, // from a pointer to what is accessed through it
    FRAMES_AT_HAND = 4,
    WORDS_AT_HAND = 64, // of each frame
    RED_ZONE = 128,
};

struct traced_word {
    bool is_known;
    uint64_t value;
    uint64_t origin;     // the value before anything was added to it; 0 if that is not known
    uint64_t older_than; // as in pointer_use
    bool is_own_local;
    uint64_t loads; // a bit for each that it depends on
};

struct traced_store {
    size_t step;
    uint64_t address, size; // the address is 0 if it is not known
    struct traced_word word;
};

struct traced_step {
    const struct instruction *instruction;
    uint64_t enters;        // the CFA of the frame that it calls; or 0
    struct registers after; // what the snapshot shows that it left in them
};

struct replay {
    struct space *space;
    VECTOR(struct traced_step) steps;
    struct registers before;
    uint64_t entered; // the CFA of the frame whose first instruction is the first step; or 0
    VECTOR(struct traced_store) stores, all_stores; // so far, and as the last pass found them
    VECTOR(struct pointer_use) loads;
    struct traced_word words[MAX_REGISTERS];
};

static struct traced_word known(uint64_t value)
{
    return (struct traced_word){.is_known = true, .value = value, .origin = value};
}

static struct traced_word word_in(const struct replay *r, unsigned number)
{
    struct traced_word word = number < MAX_REGISTERS ? r->words[number] : known(0);
    // In a function that has no frame pointer, that register is like any other.
    word.is_own_local |= number == r->space->arch->sp ||
                         (number == r->space->arch->fp && !word.loads && !word.older_than);
    return word;
}

// An index is small beside the pointer that it is added to.
static struct traced_word combine(struct traced_word a, struct traced_word b)
{
    struct traced_word sum = (int64_t)a.origin >= (int64_t)b.origin ? a : b;
    return (struct traced_word){.origin = sum.origin >= NULL_PAGES ? sum.origin : 0,
                                .older_than = sum.older_than,
                                .is_own_local = sum.is_own_local,
                                .loads = a.loads | b.loads};
}

static struct traced_word address_of(const struct replay *r, const struct access *access)
{
    struct traced_word base = word_in(r, access->base), index = word_in(r, access->index);
    struct traced_word address =
        access->index == NO_REGISTER || access->scale > 1 ? base : combine(base, index);
    address.loads |= index.loads;
    address.is_known = base.is_known && index.is_known && !access->is_thread_local;
    address.value = zero_extend(base.value + index.value * access->scale + access->displacement,
                                r->space->arch->word_size);
    return address;
}

static struct pointer_use use_of(struct traced_word address)
{
    return (struct pointer_use){.pointer = address.origin,
                                .address = address.is_known ? address.value : 0,
                                .is_own_local = address.is_own_local,
                                .older_than = address.older_than};
}

static bool overlaps(const struct traced_store *store, uint64_t address, uint64_t size)
{
    return store->address < address + size && address < store->address + store->size;
}

static struct traced_word load(struct replay *r, const struct access *access, size_t step)
{
    struct traced_word address = address_of(r, access), word = {.loads = address.loads};
    for (size_t i = r->stores.count; address.is_known && i-- > 0;) {
        const struct traced_store *store = &r->stores.items[i];
        if (!overlaps(store, address.value, access->size))
            continue;
        if (store->address != address.value || store->size != access->size)
            return word;
        word = store->word;
        word.loads |= address.loads;
        return word;
    }
    bool is_unchanged = address.is_known;
    vector_for_each (store, &r->all_stores)
        is_unchanged &= store->step < step || !overlaps(store, address.value, access->size);
    if (is_unchanged &&
        memory_read_uint(&r->space->memory, address.value, access->size, &word.value)) {
        word.is_known = true;
        word.origin = word.value;
    }
    if (r->loads.count < MAX_LOADS && !access->is_thread_local) {
        word.loads |= UINT64_C(1) << r->loads.count;
        must_push(r->space->arena, &r->loads, use_of(address));
    }
    return word;
}

// All that an instruction reads, as one.
static struct traced_word operands(struct replay *r, const struct instruction *in, size_t step,
                                   unsigned *count)
{
    struct traced_word all = {0};
    *count = 0;
    for (unsigned i = 0; i < MAX_REGISTERS; i++)
        if (in->read >> i & 1 && (i != r->space->arch->sp || in->does == DOES_COPY))
            all = (*count)++ ? combine(all, word_in(r, i)) : word_in(r, i);
    for (size_t i = 0; i < in->access_count; i++) {
        if (!in->accesses[i].reads)
            continue;
        struct traced_word loaded = load(r, &in->accesses[i], step);
        all = (*count)++ ? combine(all, loaded) : loaded;
    }
    return all;
}

static struct traced_word result_of(struct replay *r, const struct instruction *in, size_t step)
{
    if (in->does == DOES_SET)
        return known(in->constant);
    if (in->does == DOES_ADD) {
        struct traced_word sum = word_in(r, in->source);
        sum.value = zero_extend(sum.value + in->constant, r->space->arch->word_size);
        return sum;
    }
    unsigned count;
    struct traced_word word = operands(r, in, step, &count);
    bool only_stores = count == 1 && in->access_count == 1 && !in->accesses[0].reads &&
                       in->accesses[0].size == r->space->arch->word_size;
    if (in->does == DOES_COPY || only_stores)
        return word;
    // One register alone may be xored with itself; a shift of an index has no pointer in it either.
    return count > 1 ? word : (struct traced_word){.loads = word.loads};
}

// The registers are the last word on a value. Where they disagree, it did not come as it seemed to.
static void learn(struct traced_word *word, const struct registers *registers, unsigned number)
{
    uint64_t value;
    if (!registers_get(registers, number, &value))
        return;
    if (word->is_known && word->value != value)
        *word = known(value);
    if (!word->is_known && (!word->origin || (value - word->origin) >> 32))
        word->origin = value;
    word->is_known = true;
    word->value = value;
}

static void enter(struct replay *r, uint64_t cfa)
{
    for (unsigned i = 0; i < MAX_REGISTERS; i++)
        if (!(r->space->arch->callee_saved >> i & 1) && i != r->space->arch->sp)
            r->words[i].older_than = max_u64(r->words[i].older_than, cfa);
}

static void run_step(struct replay *r, size_t index)
{
    const struct traced_step *step = &r->steps.items[index];
    const struct instruction *in = step->instruction;
    unsigned sp = r->space->arch->sp;
    if (step->enters) {
        enter(r, step->enters);
        r->words[sp] = known(step->enters - r->space->arch->word_size);
        return;
    }
    struct traced_word result = result_of(r, in, index);
    for (size_t i = 0; i < in->access_count; i++) {
        struct traced_word address = address_of(r, &in->accesses[i]);
        if (in->accesses[i].writes && address.is_known)
            must_push(r->space->arena, &r->stores,
                      (struct traced_store){index, address.value, in->accesses[i].size, result});
    }
    for (unsigned i = 0; i < MAX_REGISTERS; i++) {
        if (!(in->written >> i & 1))
            continue;
        r->words[i] = i == sp && in->destination != sp ? (struct traced_word){0} : result;
        learn(&r->words[i], &step->after, i);
    }
}

// The first pass finds the stores, so that the second knows which memory is still as it was read.
static void run(struct replay *r)
{
    for (int pass = 0; pass < 2; pass++) {
        r->all_stores = r->stores;
        r->stores = (__typeof__(r->stores)){0};
        r->loads.count = 0;
        for (unsigned i = 0; i < MAX_REGISTERS; i++) {
            r->words[i] = (struct traced_word){0};
            learn(&r->words[i], &r->before, i);
        }
        enter(r, r->entered);
        for (size_t i = 0; i < r->steps.count; i++)
            run_step(r, i);
    }
}

static bool was_called_by_caller(struct space *space, const struct stack_frame *frame)
{
    struct call call;
    return frame->caller && frame->caller->frame.is_return_address &&
           frame->caller->frame.trust != TRUST_SCAN &&
           frame->caller->frame.trust != TRUST_CALL_SITE &&
           call_before(space, frame->caller->frame.pc, &call) == CALL_PRESENT &&
           (!call.direct || call.target == frame->place->entry || frame->entered_by_caller);
}

// Lists the steps that led to a frame's pc, where the registers were these. A call that the frame
// is making is returned, and is not among them.
static const struct instruction *list_steps(struct replay *r, const struct stack_frame *frame,
                                            struct registers registers)
{
    struct space *space = r->space;
    const struct instruction *pending = NULL;
    uint64_t called = 0;
    for (int depth = 0; depth < MAX_FRAMES; depth++, frame = frame->caller) {
        struct recent_steps recent = steps_before(space, frame, frame->frame.pc, false);
        if (depth && !recent.steps.count)
            break;
        for (size_t i = recent.steps.count; i-- > 0;) {
            struct traced_step step = {&recent.steps.items[i].instruction, .after = registers};
            bool is_call = frame->frame.is_return_address && i + 1 == recent.steps.count;
            if (is_call && !depth) {
                pending = step.instruction;
                continue;
            }
            step.enters = is_call ? called : 0;
            registers.known &= is_call ? UINT64_MAX : ~step.instruction->written;
            for (unsigned k = 0; is_call && k < MAX_REGISTERS; k++)
                if (frame->frame.registers.known >> k & 1 && !(frame->frame.clobbered >> k & 1))
                    registers_set(&registers, k, frame->frame.registers.value[k]);
            must_push(space->arena, &r->steps, step);
        }
        r->entered = called = recent.starts_at_entry ? frame->frame.cfa : 0;
        if (!called || !was_called_by_caller(space, frame))
            break;
    }
    r->before = registers;
    for (size_t i = 0, k = r->steps.count; i + 1 < k--; i++) {
        struct traced_step step = r->steps.items[i];
        r->steps.items[i] = r->steps.items[k];
        r->steps.items[k] = step;
    }
    return pending;
}

static void guess(struct replay *r, struct bad_value *out, uint64_t value)
{
    if (out->guesses.count < MAX_GUESSES && !addresses_within(&out->guesses, value, value + 1))
        must_push(r->space->arena, &out->guesses, value);
}

static void blame(struct replay *r, struct traced_word word, struct bad_value *out)
{
    for (size_t i = 0; i < r->loads.count; i++)
        if (word.loads >> i & 1)
            must_push(r->space->arena, &out->loads, r->loads.items[i]);
}

static void trace_access(struct replay *r, const struct access *access, struct bad_value *out)
{
    struct traced_word address = address_of(r, access);
    struct traced_word base = word_in(r, access->base), index = word_in(r, access->index);
    out->access = use_of(address);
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

// strlen and its like keep no trace of their own, but were given the pointer.
static void trace_into_library(struct analysis *analysis, struct bad_value *out)
{
    static const uint8_t arguments[] = {5, 4, 1, 2}; // rdi, rsi, rdx and rcx
    const struct stack_frame *frame = analysis_fault_frame(analysis);
    for (int depth = 0; frame && frame->place && depth < LIBRARY_DEPTH &&
                        place_call_owner(frame->place, frame->place->calls.items) == OWNER_RUNTIME;
         depth++)
        frame = frame->caller;
    if (!frame || !frame->frame.is_return_address || analysis->space->arch != &arch_x86_64)
        return;
    struct replay r = {.space = analysis->space};
    struct registers registers = frame->frame.registers;
    registers.known &= ~frame->frame.clobbered;
    if (!list_steps(&r, frame, registers))
        return;
    run(&r);
    for (size_t i = 0; i < COUNT(arguments); i++) {
        struct traced_word argument = r.words[arguments[i]];
        if (!argument.is_known || !argument.loads || !is_close(argument.value, out->access.address))
            continue;
        out->access.pointer = argument.origin;
        out->guesses.count = out->loads.count = 0;
        guess(&r, out, argument.origin);
        blame(&r, argument, out);
        return;
    }
}

static void trace_jump(struct replay *r, const struct stack_frame *frame, struct bad_value *out)
{
    out->access = (struct pointer_use){frame->frame.pc, frame->frame.pc};
    guess(r, out, frame->frame.pc);
    if (!frame->caller || !frame->caller->frame.is_return_address)
        return;
    struct registers registers = frame->frame.registers;
    registers_set(&registers, r->space->arch->sp, frame->frame.cfa);
    const struct instruction *call = list_steps(r, frame->caller, registers);
    if (!call || call->target)
        return;
    run(r);
    struct traced_word target = operands(r, call, r->steps.count, &(unsigned){0});
    if (target.is_known && target.value == frame->frame.pc)
        blame(r, target, out);
}

// The register that is nearest below the address is the likeliest.
static void guess_from_registers(struct replay *r, const struct registers *registers,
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
        if (crash->has_address ? crash->address - *address < access->size
                               : !is_canonical(*address) ||
                                     !snapshot_mapping_at(analysis->space->snapshot, *address) ||
                                     (access->size >= 16 && *address % access->size))
            return access;
    }
    return NULL;
}

bool bad_value_trace(struct analysis *analysis, struct bad_value *out)
{
    const struct report_crash *crash = analysis->process->crash;
    const struct stack_frame *frame = analysis_fault_frame(analysis);
    struct replay r = {.space = analysis->space};
    struct instruction in;
    *out = (struct bad_value){0};
    if (crash->kind == CRASH_BAD_JUMP && !space_is_executable(r.space, frame->frame.pc)) {
        trace_jump(&r, frame, out);
        return true;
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
    list_steps(&r, frame, frame->frame.registers);
    run(&r);
    if (crash->kind == CRASH_BAD_JUMP || crash->kind == CRASH_ARITHMETIC) {
        struct traced_word operand = in.source != NO_REGISTER ? word_in(&r, in.source)
                                     : in.access_count ? load(&r, &in.accesses[0], r.steps.count)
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
        uint64_t sp = frame->frame.registers.value[space->arch->sp] - (depth ? 0 : RED_ZONE), value;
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
