#include "engine/jit/rules.h"

enum { PROLOGUE_BYTES = 256, LONGEST_RETURN = 4 };

struct cfi_table rules_table(struct arena *arena, struct bytes eh_frame, uint64_t origin)
{
    return (struct cfi_table){
        .arena = arena,
        .bytes = eh_frame,
        .address = origin,
        .code_end = UINT64_MAX,
        .word_size = 8,
        .is_eh_frame = true,
    };
}

bool rules_from_prologue(const struct arch *arch, struct memory *memory, uint64_t function_start,
                         uint64_t pc, plain_instruction_size *skip, struct cfi_row *out)
{
    uint8_t code[PROLOGUE_BYTES];
    struct bytes bytes = {code, memory->read(memory, pc, code, LONGEST_RETURN)};
    uint64_t executed = arch->is_return(bytes) ? 0 : pc - function_start; // all is undone by then
    struct prologue prologue;
    bytes.size = memory->read(memory, function_start, code, min_u64(executed, sizeof code));
    if ((executed && !bytes.size) || !arch->read_prologue(arch, bytes, executed, skip, &prologue))
        return false;

    *out = (struct cfi_row){
        .cfa = {RULE_IS_OFFSET, (uint8_t)prologue.cfa_register, .offset = prologue.cfa_offset},
        .function_start = function_start,
        .return_register = arch->link_register == NO_REGISTER ? arch->pc : arch->link_register,
    };
    for (uint8_t i = 0; i < arch->register_count; i++) {
        if (prologue.saved >> i & 1)
            out->registers[i] =
                (struct cfi_rule){RULE_AT_OFFSET, i, .offset = prologue.saved_at[i]};
        else if (executed && arch->callee_saved >> i & 1 && i != arch->fp)
            out->registers[i] = (struct cfi_rule){RULE_UNDEFINED, i}; // it may be saved later
    }
    return true;
}
