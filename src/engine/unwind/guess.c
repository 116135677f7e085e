#include "engine/unwind/guess.h"

#include "engine/base/text.h"
#include "engine/module/go.h"

enum {
    PROLOGUE_BYTES = 256,
    CHECKED_STEPS = 32,
    SCAN_BYTES = 256 << 10,
    LARGEST_FRAME = 8 << 20,
    LARGEST_NAMELESS_FUNCTION = 32 << 10,
};

// How well an address serves as the return address of a frame.
enum fit { FIT_NONE, FIT_UNCHECKED, FIT_OTHER_CALL, FIT_POSSIBLE, FIT_EXACT };

enum call_check call_before(struct space *space, uint64_t return_address, struct call *out)
{
    uint8_t code[LONGEST_CALL];
    if (!space_is_executable(space, return_address - 1))
        return CALL_ABSENT;
    for (size_t size = sizeof code; size >= 2; size--) // the call may open its mapping
        if (memory_read(&space->memory, return_address - size, code, size))
            return space->arch->ends_with_call((struct bytes){code, size}, return_address, out)
                       ? CALL_PRESENT
                       : CALL_ABSENT;
    return CALL_UNKNOWN;
}

static bool function_at(struct space *space, uint64_t address, struct symbol *out)
{
    struct module *module = space_module_at(space, address);
    return module && module_symbol_at(module, address, out) && out->type != STT_OBJECT;
}

static bool is_linker_stub(struct space *space, uint64_t address)
{
    struct module *module = space_module_at(space, address);
    const struct elf *file = module ? module_file(module) : NULL;
    for (size_t i = 0; file && i < file->section_count; i++) {
        const struct elf_section *section = &file->sections[i];
        if (address - module->bias - section->address < section->size &&
            section->flags & SHF_EXECINSTR)
            return text_contains(section->name, "plt");
    }
    return false;
}

static enum fit fit_of(struct space *space, const struct frame *frame, uint64_t return_address)
{
    struct call call;
    struct symbol own, called;
    return_address &= space->code_address_mask;
    enum call_check check = call_before(space, return_address, &call);
    if (check != CALL_PRESENT) {
        if (space_is_executable(space, return_address) &&
            signal_trampoline_at(space, return_address))
            return FIT_POSSIBLE;
        return check == CALL_UNKNOWN ? FIT_UNCHECKED : FIT_NONE;
    }
    uint64_t address = frame_lookup_address(frame);
    uint64_t target = zero_extend(call.target, space->arch->word_size);
    if (!call.direct || frame->is_broken || is_linker_stub(space, target))
        return FIT_POSSIBLE;
    if (!space_is_executable(space, target))
        return FIT_NONE; // bytes that only look like a call
    if (function_at(space, address, &own))
        return own.address == target ? FIT_EXACT : FIT_OTHER_CALL;
    bool is_near = address - target < LARGEST_NAMELESS_FUNCTION;
    return is_near && !function_at(space, target, &called) ? FIT_EXACT : FIT_OTHER_CALL;
}

// Nothing says what the function saved, so its caller keeps only the registers in `kept`.
static void begin_caller(struct space *space, struct frame *frame, uint64_t cfa, uint64_t pc,
                         enum trust trust, uint64_t kept, struct frame *caller)
{
    frame->cfa = cfa;
    frame_begin_caller(space->arch, frame, trust, caller);
    caller->registers.known &= kept | UINT64_C(1) << space->arch->sp;
    caller->pc = pc;
}

static bool by_prologue_facts(struct space *space, struct frame *frame,
                              const struct prologue *prologue, struct frame *caller)
{
    const struct arch *arch = space->arch;
    unsigned return_register = arch->link_register == NO_REGISTER ? arch->pc : arch->link_register;
    uint64_t cfa, pc;
    if (!registers_get(&frame->registers, prologue->cfa_register, &cfa))
        return false;
    cfa += (uint64_t)prologue->cfa_offset;
    if (prologue->saved >> return_register & 1
            ? !space_read_word(space, cfa + (uint64_t)prologue->saved_at[return_register], &pc)
            : frame->is_return_address || !registers_get(&frame->registers, return_register, &pc))
        return false;
    enum fit fit = fit_of(space, frame, pc);
    if (fit == FIT_NONE)
        return false;

    enum trust trust = prologue->cfa_register == arch->fp ? TRUST_FRAME_POINTER : TRUST_PROLOGUE;
    if (frame->trust == TRUST_SCAN && fit != FIT_EXACT) // what rests on a guess is one
        trust = TRUST_SCAN;
    begin_caller(space, frame, cfa, pc, trust, UINT64_C(1) << arch->fp, caller);
    for (unsigned number = 0; number < arch->register_count; number++) {
        uint64_t value;
        if (prologue->saved >> number & 1 &&
            space_read_word(space, cfa + (uint64_t)prologue->saved_at[number], &value))
            registers_set(&caller->registers, number, value);
    }
    return true;
}

// As if the function had not yet begun, or had already cleaned up.
static bool by_bare_call(struct space *space, struct frame *frame, struct frame *caller)
{
    struct prologue nothing;
    space->arch->read_prologue(space->arch, (struct bytes){0}, 0, NULL, &nothing);
    if (frame->is_return_address || !by_prologue_facts(space, frame, &nothing, caller))
        return false;
    caller->registers.known |= frame->registers.known & space->arch->callee_saved;
    return true;
}

static bool by_return(struct space *space, struct frame *frame, struct frame *caller)
{
    uint8_t code[4];
    struct bytes bytes = {code, space->memory.read(&space->memory, frame->pc, code, sizeof code)};
    return space->arch->is_return(bytes) && by_bare_call(space, frame, caller);
}

static bool read_prologue_from(struct space *space, uint64_t function_start,
                               const struct frame *frame, struct prologue *out)
{
    uint8_t code[PROLOGUE_BYTES];
    struct bytes bytes = {code,
                          space->memory.read(&space->memory, function_start, code, sizeof code)};
    return bytes.size && space->arch->read_prologue(space->arch, bytes, frame->pc - function_start,
                                                    space->options.instruction, out);
}

static bool read_own_prologue(struct space *space, const struct frame *frame, struct prologue *out)
{
    struct symbol function;
    return function_at(space, frame_lookup_address(frame), &function) &&
           !text_contains(function.name, ".cold") && // entered in the middle of another's frame
           read_prologue_from(space, function.address, frame, out);
}

bool guess_by_prologue(struct space *space, uint64_t function_start, struct frame *frame,
                       struct frame *caller)
{
    struct prologue prologue;
    return by_return(space, frame, caller) ||
           (read_prologue_from(space, function_start, frame, &prologue) &&
            by_prologue_facts(space, frame, &prologue, caller));
}

static bool by_prologue(struct space *space, struct frame *frame, struct frame *caller)
{
    struct prologue prologue;
    return by_return(space, frame, caller) || (read_own_prologue(space, frame, &prologue) &&
                                               by_prologue_facts(space, frame, &prologue, caller));
}

// On AArch64 a frame record lies anywhere in its frame, so it does not tell where the caller's
// stack ends. The caller's own record does, with its rules.
static void place_by_record(struct space *space, struct frame *frame, uint64_t record,
                            struct frame *caller)
{
    const struct arch *arch = space->arch;
    uint64_t address = (caller->pc & space->code_address_mask) - 1, bias, sp, outer_pc;
    struct module *module = space_module_at(space, address);
    struct go_function go;
    struct cfi_row row;
    struct prologue prologue;
    if (arch->link_register == NO_REGISTER || !module)
        return;
    bool is_go = go_function_at(module, address, &go);
    if (is_go) { // whose record lies just under its frame, and perhaps on another stack
        sp = record + arch->word_size;
    } else if (module_cfi_row(module, address, &row, &bias) && row.cfa.kind == RULE_IS_OFFSET &&
               row.cfa.number == arch->sp && row.registers[arch->fp].kind == RULE_AT_OFFSET &&
               space_read_word(space, record + arch->word_size, &outer_pc)) {
        const struct frame owner = {.pc = address};
        if (fit_of(space, &owner, outer_pc) < FIT_POSSIBLE &&
            !(read_own_prologue(space, &owner, &prologue) && prologue.cfa_register == arch->fp))
            return;
        sp = record - (uint64_t)row.registers[arch->fp].offset - (uint64_t)row.cfa.offset;
    } else {
        return;
    }
    if (sp - frame->cfa >= LARGEST_FRAME && (!is_go || caller->trust == TRUST_SCAN))
        return;
    frame->cfa = sp;
    registers_set(&caller->registers, arch->sp, sp);
    registers_set(&caller->registers, arch->fp, record);
}

bool guess_by_frame_pointer(struct space *space, struct frame *frame, struct frame *caller)
{
    const struct arch *arch = space->arch;
    uint64_t word = arch->word_size, fp, saved_fp, pc;
    if (!registers_get(&frame->registers, arch->fp, &fp) || fp % word ||
        !space_read_word(space, fp, &saved_fp) || !space_read_word(space, fp + word, &pc) ||
        fit_of(space, frame, pc) == FIT_NONE)
        return false;
    begin_caller(space, frame, fp + 2 * word, pc, TRUST_FRAME_POINTER, 0, caller);
    registers_set(&caller->registers, arch->fp, saved_fp);
    place_by_record(space, frame, saved_fp, caller);
    return true;
}

// A return address left over from an earlier call may lead to others of its time, but soon that
// chain runs into frames that have been overwritten since.
static bool leads_on(struct space *space, const struct frame *candidate)
{
    struct frame frame = *candidate, caller;
    for (int steps = 0; steps < CHECKED_STEPS; steps++, frame = caller) {
        struct module *module = space_module_at(space, frame.pc - 1);
        struct cfi_row row;
        struct prologue prologue;
        uint64_t bias;
        bool used_fp;
        if (module && module_cfi_row(module, frame.pc - 1, &row, &bias)) {
            enum stop_reason stop =
                walk_step_by_row(space->arch, &space->memory, &row, &frame, &caller);
            if (stop != STOP_NOT_YET || row.is_signal_frame || caller.pc == 0)
                return stop != STOP_UNREADABLE;
            used_fp = row.cfa.number == space->arch->fp;
        } else if (read_own_prologue(space, &frame, &prologue) &&
                   by_prologue_facts(space, &frame, &prologue, &caller)) {
            used_fp = prologue.cfa_register == space->arch->fp;
        } else {
            return true; // nothing more can be checked
        }
        // Any function that keeps a frame pointer would seem to own the one that is there.
        caller.pc &= space->code_address_mask;
        enum fit fit = fit_of(space, &frame, caller.pc);
        if (fit == FIT_NONE || (fit == FIT_OTHER_CALL && used_fp && steps == 0))
            return false;
        if (signal_trampoline_at(space, caller.pc))
            break;
    }
    return true;
}

// Takes the first word below `end` that fits well enough.
static bool by_scan(struct space *space, struct frame *frame, uint64_t end, enum fit least,
                    struct frame *caller)
{
    const struct arch *arch = space->arch;
    uint64_t word = arch->word_size, pc, record;
    uint64_t at = align_up(frame->registers.value[arch->sp], word);
    for (end = min_u64(end, at + SCAN_BYTES); at < end && space_read_word(space, at, &pc);
         at += word) {
        if (fit_of(space, frame, pc) < least)
            continue;
        begin_caller(space, frame, at + word, pc & space->code_address_mask, TRUST_SCAN,
                     UINT64_C(1) << arch->fp, caller);
        if (space_read_word(space, at - word, &record))
            place_by_record(space, frame, record, caller);
        if (leads_on(space, caller))
            return true;
    }
    frame->cfa = 0;
    return false;
}

// A tail call leaves the stack aligned as a call does, and its target in a register that is free.
static bool looks_jumped_to(const struct arch *arch, const struct frame *frame)
{
    enum { STACK_ALIGNMENT = 16 };
    uint64_t value;
    for (unsigned i = 0; i < arch->register_count; i++)
        if (i != arch->pc && !(arch->callee_saved >> i & 1) &&
            registers_get(&frame->registers, i, &value) && value == frame->pc)
            return (frame->registers.value[arch->sp] + arch->word_size) % STACK_ALIGNMENT == 0;
    return false;
}

bool frame_was_returned_to(struct space *space, const struct frame *frame)
{
    const struct arch *arch = space->arch;
    uint64_t returned_to;
    if (arch->link_register != NO_REGISTER) // a branch drops the address's top byte
        return !((frame->registers.value[arch->link_register] ^ frame->pc) &
                 space->code_address_mask);
    uint64_t sp = frame->registers.value[arch->sp], top;
    struct call call;
    // Zeroes lie everywhere, so a call through NULL must not pass for a return to it.
    bool was_called = space_read_word(space, sp, &top) &&
                      call_before(space, top, &call) == CALL_PRESENT &&
                      (!call.direct || looks_jumped_to(arch, frame));
    return space_read_word(space, sp - arch->word_size, &returned_to) && returned_to == frame->pc &&
           !was_called && frame->pc != 0;
}

static bool is_entry_point(struct space *space, const struct frame *frame)
{
    static const char *const starts[] = {"_start", "_start_c", "__clone", "clone", "clone3", NULL};
    struct symbol function;
    return function_at(space, frame_lookup_address(frame), &function) &&
           text_is_one_of(function.name, starts) && frame->is_return_address;
}

// Code that keeps no frame pointer leaves an outer frame's in place, and following that would skip
// frames. So a call that is found nearer wins if it must be this frame's, and casts doubt if it may
// be. Generated code is trusted to keep one.
static bool by_doubtful_frame_pointer(struct space *space, struct frame *frame, uint64_t fp,
                                      struct frame *caller)
{
    struct module *module = frame->is_broken ? NULL : space_module_at(space, frame->pc);
    if (!module || frame->source)
        return guess_by_frame_pointer(space, frame, caller);
    if (by_scan(space, frame, fp, FIT_EXACT, caller))
        return true;
    struct prologue prologue;
    bool may_skip = by_scan(space, frame, fp, FIT_POSSIBLE, caller);
    if (may_skip && read_own_prologue(space, frame, &prologue) &&
        prologue.cfa_register != space->arch->fp)
        return true;
    if (!guess_by_frame_pointer(space, frame, caller))
        return false;
    caller->trust = may_skip ? TRUST_SCAN : caller->trust;
    return true;
}

enum stop_reason guess_caller(struct space *space, struct frame *frame, struct frame *caller)
{
    const struct arch *arch = space->arch;
    uint64_t sp = frame->registers.value[arch->sp], fp;
    bool is_code = space_is_executable(space, frame_lookup_address(frame));
    bool is_lost = !is_code && (frame->is_broken || frame_was_returned_to(space, frame));
    if (is_code && is_entry_point(space, frame))
        return STOP_OUTERMOST;
    if (is_code ? by_prologue(space, frame, caller)
                : !is_lost && by_bare_call(space, frame, caller))
        return STOP_NOT_YET;

    struct frame any_caller = *frame;
    any_caller.is_broken = !is_code;
    bool has_fp = registers_get(&frame->registers, arch->fp, &fp) && fp - sp < LARGEST_FRAME;
    bool found = (has_fp && by_doubtful_frame_pointer(space, &any_caller, fp, caller)) ||
                 by_scan(space, &any_caller, sp + SCAN_BYTES, FIT_POSSIBLE, caller);
    frame->cfa = any_caller.cfa;
    if (found && (is_lost || frame->trust == TRUST_SCAN))
        caller->trust = TRUST_SCAN;
    if (found)
        return STOP_NOT_YET;
    if (!space_read_word(space, sp, &fp))
        return STOP_UNREADABLE;
    return is_code ? STOP_NO_RULES : STOP_CORRUPT;
}
