#include "engine/unwind/guess.h"

#include "engine/base/text.h"

enum {
    PROLOGUE_BYTES = 256,
    SCAN_WORDS = 4096,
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
    return_address &= space->arch->code_address_mask;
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
    if (fit_of(space, frame, pc) == FIT_NONE)
        return false;

    enum trust trust = prologue->cfa_register == arch->fp ? TRUST_FRAME_POINTER : TRUST_PROLOGUE;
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

bool guess_by_prologue(struct space *space, uint64_t function_start, struct frame *frame,
                       struct frame *caller)
{
    if (by_return(space, frame, caller))
        return true;
    uint8_t code[PROLOGUE_BYTES];
    struct prologue prologue;
    struct bytes bytes = {code,
                          space->memory.read(&space->memory, function_start, code, sizeof code)};
    return bytes.size &&
           space->arch->read_prologue(space->arch, bytes, frame->pc - function_start,
                                      space->options.instruction, &prologue) &&
           by_prologue_facts(space, frame, &prologue, caller);
}

static bool by_prologue(struct space *space, struct frame *frame, struct frame *caller)
{
    struct symbol function;
    if (!function_at(space, frame_lookup_address(frame), &function) ||
        text_contains(function.name, ".cold")) // entered in the middle of another's frame
        return by_return(space, frame, caller);
    return guess_by_prologue(space, function.address, frame, caller);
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
    return true;
}

// A return address left over from an earlier call seldom leads on to a sound caller.
static bool leads_on(struct space *space, const struct frame *candidate)
{
    const struct arch *arch = space->arch;
    struct module *module = space_module_at(space, candidate->pc - 1);
    struct cfi_row row;
    uint64_t bias, pc;
    if (!module || !module_cfi_row(module, candidate->pc - 1, &row, &bias))
        return true;
    const struct cfi_rule *rule = &row.registers[row.return_register];
    if (row.cfa.kind != RULE_IS_OFFSET || row.cfa.number != arch->sp ||
        rule->kind != RULE_AT_OFFSET)
        return true;
    uint64_t cfa = candidate->registers.value[arch->sp] + (uint64_t)row.cfa.offset;
    return space_read_word(space, cfa + (uint64_t)rule->offset, &pc) &&
           (pc == 0 || fit_of(space, candidate, pc) != FIT_NONE);
}

// Takes the first word below `end` that fits well enough.
static bool by_scan(struct space *space, struct frame *frame, uint64_t end, enum fit least,
                    struct frame *caller)
{
    const struct arch *arch = space->arch;
    uint64_t word = arch->word_size, pc;
    uint64_t at = align_up(frame->registers.value[arch->sp], word);
    for (end = min_u64(end, at + SCAN_WORDS * word); at < end && space_read_word(space, at, &pc);
         at += word) {
        if (fit_of(space, frame, pc) < least)
            continue;
        begin_caller(space, frame, at + word, pc & arch->code_address_mask, TRUST_SCAN,
                     UINT64_C(1) << arch->fp, caller);
        if (leads_on(space, caller))
            return true;
    }
    frame->cfa = 0;
    return false;
}

bool frame_was_returned_to(struct space *space, const struct frame *frame)
{
    const struct arch *arch = space->arch;
    uint64_t returned_to;
    if (arch->link_register != NO_REGISTER)
        return frame->registers.value[arch->link_register] == frame->pc;
    uint64_t sp = frame->registers.value[arch->sp], top;
    struct call call;
    // Zeroes lie everywhere, so a call through NULL must not pass for a return to it.
    bool was_called = space_read_word(space, sp, &top) &&
                      call_before(space, top, &call) == CALL_PRESENT && !call.direct;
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

    // Code that keeps no frame pointer leaves an outer frame's in place, and following that would
    // skip frames. So a call to this very function, found nearer, wins. Generated code is trusted
    // to keep one.
    struct frame any_caller = *frame;
    any_caller.is_broken = !is_code;
    bool has_fp = registers_get(&frame->registers, arch->fp, &fp) && fp - sp < LARGEST_FRAME;
    if (has_fp && is_code && space_module_at(space, frame->pc) &&
        by_scan(space, frame, fp, FIT_EXACT, caller))
        return STOP_NOT_YET;
    bool found = (has_fp && guess_by_frame_pointer(space, &any_caller, caller)) ||
                 by_scan(space, &any_caller, UINT64_MAX, FIT_POSSIBLE, caller);
    frame->cfa = any_caller.cfa;
    if (found && is_lost)
        caller->trust = TRUST_SCAN;
    if (found)
        return STOP_NOT_YET;
    if (!space_read_word(space, sp, &fp))
        return STOP_UNREADABLE;
    return is_code ? STOP_NO_RULES : STOP_CORRUPT;
}
