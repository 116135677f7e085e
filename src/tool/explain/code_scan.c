#include "tool/explain/code_scan.h"

#include "engine/unwind/guess.h"
#include "tool/explain/explain.h"

enum { SCANNED_BYTES = 64 << 10 };

bool function_bounds(struct module *module, uint64_t address, uint64_t *start, uint64_t *end)
{
    struct cfi_row row;
    struct symbol symbol;
    uint64_t bias;
    if (module_cfi_row(module, address, &row, &bias)) {
        *start = row.function_start + bias;
        *end = row.function_end + bias;
        return true;
    }
    if (!module_symbol_at(module, address, &symbol))
        return false;
    *start = symbol.address;
    *end = symbol.address + symbol.size;
    return true;
}

struct code_scan code_scan_start(struct space *space, uint64_t address)
{
    struct code_scan scan = {.space = space};
    struct module *module = space_module_at(space, address);
    const struct elf *file = module ? module_file(module) : NULL;
    if (!file || !function_bounds(module, address, &scan.start, &scan.end))
        return scan;
    const struct elf_section *got = elf_find_section(file, ".got");
    scan.got_start = got ? got->address + module->bias : 0;
    scan.got_size = got ? got->size : 0;
    scan.at = scan.start;
    return scan;
}

static void note_use(struct code_scan *scan, enum address_use use, uint64_t address)
{
    if (!space_module_at(scan->space, address))
        return;
    scan->use = use;
    scan->used = address;
}

// Returns whether the instruction leaves a known address in its register.
static bool find_use(struct code_scan *scan, uint64_t *result)
{
    const struct instruction *in = &scan->instruction;
    uint64_t address;
    if (in->does == DOES_SET) {
        note_use(scan, USE_TAKEN, *result = in->constant);
        return true;
    }
    if ((in->does == DOES_COPY || in->does == DOES_ADD) && in->source != NO_REGISTER) {
        bool is_known = registers_get(&scan->constants, in->source, result);
        *result += in->constant;
        return is_known;
    }
    if (in->does == DOES_CALL || code_scan_callee(scan)) {
        if (scan->space->arch == &arch_x86_64 &&
            registers_get(&scan->constants, X86_64_FIRST_ARGUMENT, &address))
            note_use(scan, USE_PASSED, address);
        return false;
    }
    struct access access = in->accesses[0];
    access.index = NO_REGISTER; // an element counts as its array
    if (!in->access_count ||
        !access_address(scan->space->arch, &access, &scan->constants, &address))
        return false;
    if (address - scan->got_start < scan->got_size &&
        space_read_word(scan->space, address, result)) {
        scan->slot = address;
        note_use(scan, USE_TAKEN, *result);
        return in->does == DOES_COPY;
    }
    note_use(scan, access.writes ? USE_WRITTEN : USE_READ, address);
    return false;
}

bool code_scan_next(struct code_scan *scan)
{
    const struct instruction *in = &scan->instruction;
    scan->at += in->length;
    scan->instruction.length = 0;
    if (scan->space->arch == &arch_aarch64 || scan->at >= scan->end ||
        scan->at - scan->start >= SCANNED_BYTES ||
        !explain_decode(scan->space, scan->at, &scan->instruction))
        return false;
    uint64_t result = 0;
    scan->use = USE_NONE;
    scan->used = scan->slot = 0;
    bool is_known = find_use(scan, &result);
    scan->constants.known &= ~in->written;
    if (in->does == DOES_CALL || in->does == DOES_JUMP || in->does == DOES_RETURN)
        scan->constants.known &= scan->space->arch->callee_saved;
    if (is_known && in->written)
        registers_set(&scan->constants, (unsigned)__builtin_ctzll(in->written), result);
    return true;
}

bool code_scan_is_whole(const struct code_scan *scan)
{
    return scan->end && scan->at == scan->end;
}

// Of `call *slot` or `jmp *slot`.
static uint64_t through_slot(struct space *space, const struct instruction *in)
{
    const struct access *access = &in->accesses[0];
    uint64_t target;
    bool is_fixed = in->access_count && access->reads && access->base == NO_REGISTER &&
                    access->index == NO_REGISTER && !access->is_thread_local;
    return is_fixed && space_read_word(space, access->displacement, &target) ? target : 0;
}

static uint64_t past_stub(struct space *space, uint64_t target)
{
    enum { STUB_STEPS = 3 }; // its jump may follow a landing pad and an index
    struct instruction stub;
    for (uint64_t at = target, steps = 0; steps < STUB_STEPS && explain_decode(space, at, &stub);
         at += stub.length, steps++) {
        if (stub.does == DOES_JUMP)
            return through_slot(space, &stub) ?: target;
        if (stub.access_count || (stub.does != DOES_OTHER && stub.does != DOES_SET))
            break;
    }
    return target;
}

uint64_t code_scan_callee(const struct code_scan *scan)
{
    const struct instruction *in = &scan->instruction;
    bool leaves = in->does == DOES_JUMP && (in->target < scan->start || in->target >= scan->end);
    if (in->does != DOES_CALL && !leaves)
        return 0;
    return in->target ? past_stub(scan->space, in->target) : through_slot(scan->space, in);
}

uint64_t callee_before(struct space *space, uint64_t return_address)
{
    struct call call;
    bool is_direct = space_module_at(space, return_address) &&
                     call_before(space, return_address, &call) == CALL_PRESENT && call.direct;
    return is_direct ? past_stub(space, call.target) : 0;
}
