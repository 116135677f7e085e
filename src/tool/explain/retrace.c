#include "tool/explain/retrace.h"

#include "engine/unwind/guess.h"
#include "tool/explain/steps.h"
#include "tool/support/must.h"

enum { MAX_FRAMES = 3, MAX_LOADS = 64, INDEXED_BITS = 40 /* that a wild 32-bit index can reach */ };

static struct traced_word known(uint64_t value)
{
    return (struct traced_word){.is_known = true, .value = value, .origin = value};
}

struct traced_word retrace_register(const struct retrace *r, unsigned number)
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

struct traced_word retrace_address(const struct retrace *r, const struct access *access)
{
    struct traced_word base = retrace_register(r, access->base),
                       index = retrace_register(r, access->index);
    struct traced_word address =
        access->index == NO_REGISTER || access->scale > 1 ? base : combine(base, index);
    address.loads |= index.loads;
    address.is_known = base.is_known && index.is_known && !access->is_thread_local;
    address.value = access_address_from(r->space->arch, access, base.value, index.value);
    return address;
}

struct pointer_use retrace_use(struct traced_word address)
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

// Gives the word the value that memory has, unless a store from this step on has changed that.
static void read_if_unchanged(struct retrace *r, struct traced_word address, unsigned size,
                              size_t step, struct traced_word *word)
{
    bool is_unchanged = address.is_known;
    vector_for_each (store, &r->all_stores)
        is_unchanged &= store->step < step || !overlaps(store, address.value, size);
    if (is_unchanged && memory_read_uint(&r->space->memory, address.value, size, &word->value)) {
        word->is_known = true;
        word->origin = word->origin ?: word->value;
    }
}

struct traced_word retrace_load(struct retrace *r, const struct access *access, size_t step)
{
    struct traced_word address = retrace_address(r, access), word = {.loads = address.loads};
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
    read_if_unchanged(r, address, access->size, step, &word);
    if (r->loads.count < MAX_LOADS && !access->is_thread_local) {
        word.loads |= UINT64_C(1) << r->loads.count;
        must_push(r->space->arena, &r->loads, retrace_use(address));
    }
    return word;
}

struct traced_word retrace_operands(struct retrace *r, const struct instruction *in, size_t step,
                                    unsigned *count)
{
    struct traced_word all = {0};
    *count = 0;
    for (unsigned i = 0; i < MAX_REGISTERS; i++)
        if (in->read >> i & 1 && (i != r->space->arch->sp || in->does == DOES_COPY))
            all = (*count)++ ? combine(all, retrace_register(r, i)) : retrace_register(r, i);
    for (size_t i = 0; i < in->access_count; i++) {
        if (!in->accesses[i].reads)
            continue;
        struct traced_word loaded = retrace_load(r, &in->accesses[i], step);
        all = (*count)++ ? combine(all, loaded) : loaded;
    }
    return all;
}

static bool stores_register(const struct retrace *r, const struct instruction *in)
{
    return in->does == DOES_OTHER && in->access_count == 1 && !in->accesses[0].reads &&
           in->accesses[0].size == r->space->arch->word_size && !in->written &&
           __builtin_popcountll(in->read) == 1;
}

static struct traced_word result_of(struct retrace *r, const struct instruction *in, size_t step)
{
    if (in->does == DOES_SET)
        return known(in->constant);
    if (in->does == DOES_ADD) {
        struct traced_word sum = retrace_register(r, in->source);
        sum.value = zero_extend(sum.value + in->constant, r->space->arch->word_size);
        return sum;
    }
    unsigned count;
    struct traced_word word = retrace_operands(r, in, step, &count);
    if (in->does == DOES_COPY || stores_register(r, in))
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
    if (!word->is_known && (!word->origin || (value - word->origin) >> INDEXED_BITS))
        word->origin = value;
    word->is_known = true;
    word->value = value;
}

static void enter(struct retrace *r, uint64_t cfa)
{
    for (unsigned i = 0; i < MAX_REGISTERS; i++)
        if (!(r->space->arch->callee_saved >> i & 1) && i != r->space->arch->sp)
            r->words[i].older_than = max_u64(r->words[i].older_than, cfa);
}

// A register that an instruction moves along as it accesses memory does not get its result.
static bool is_moved_on(const struct retrace *r, const struct instruction *in, unsigned number)
{
    const struct arch *arch = r->space->arch;
    return in->destination != number &&
           (number == arch->sp ||
            (arch == &arch_aarch64 && in->access_count && in->accesses[0].base == number &&
             in->written != UINT64_C(1) << number));
}

static void run_step(struct retrace *r, size_t index)
{
    const struct traced_step *step = &r->steps.items[index];
    const struct instruction *in = step->instruction;
    unsigned sp = r->space->arch->sp;
    if (step->enters) {
        enter(r, step->enters);
        bool pushes = r->space->arch->link_register == NO_REGISTER;
        r->words[sp] = known(step->enters - (pushes ? r->space->arch->word_size : 0));
        return;
    }
    // What a call has returned is known only from where it is kept.
    struct traced_word *stored =
        stores_register(r, in) ? &r->words[__builtin_ctzll(in->read)] : NULL;
    if (stored && !stored->is_known)
        read_if_unchanged(r, retrace_address(r, in->accesses), in->accesses->size, index + 1,
                          stored);
    struct traced_word result = result_of(r, in, index);
    for (size_t i = 0; i < in->access_count; i++) {
        struct traced_word address = retrace_address(r, &in->accesses[i]);
        if (in->accesses[i].writes && address.is_known)
            must_push(r->space->arena, &r->stores,
                      (struct traced_store){index, address.value, in->accesses[i].size, result});
    }
    for (unsigned i = 0; i < MAX_REGISTERS; i++) {
        if (!(in->written >> i & 1))
            continue;
        r->words[i] = is_moved_on(r, in, i) ? (struct traced_word){0} : result;
        learn(&r->words[i], &step->after, i);
    }
}

void retrace_run(struct retrace *r)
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

const struct instruction *retrace_list_steps(struct retrace *r, const struct stack_frame *frame,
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

const struct instruction *retrace_to_call(struct retrace *r, const struct stack_frame *frame)
{
    struct registers registers = frame->frame.registers;
    registers.known &= ~frame->frame.clobbered;
    const struct instruction *call = retrace_list_steps(r, frame, registers);
    retrace_run(r);
    return call;
}
