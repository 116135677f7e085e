#include "tool/target/managed/runtime.h"

#include "engine/base/text.h"
#include "engine/unwind/guess.h"

enum { WORD = 8, LARGEST_FRAME = 64 << 20 };

struct module *runtime_find(struct space *space, const char *library_prefix, const char *symbol)
{
    vector_for_each (module, &space->modules)
        if (text_starts_with(path_base_name((*module)->path), library_prefix) &&
            module_own_symbol(*module, SHT_DYNSYM, symbol))
            return *module;
    return space->program && module_own_symbol(space->program, SHT_DYNSYM, symbol) ? space->program
                                                                                   : NULL;
}

bool runtime_is_likely(const struct snapshot *snapshot, const char *word)
{
    vector_for_each (mapping, &snapshot->mappings)
        if (mapping->access & MAY_EXECUTE && text_contains(mapping->path, word))
            return true;
    return false;
}

uint64_t runtime_symbol(struct module *module, const char *name)
{
    struct symbol symbol;
    return module_symbol_named(module, name, &symbol) ? symbol.address : 0;
}

bool runtime_step(struct space *space, struct frame *frame, uint64_t cfa, bool saved_fp,
                  struct frame *caller)
{
    const struct arch *arch = space->arch;
    uint64_t pc, fp;
    if (cfa - frame->registers.value[arch->sp] - 1 >= LARGEST_FRAME ||
        !space_read_word(space, cfa - WORD, &pc) || !space_is_executable(space, pc) ||
        (saved_fp && !space_read_word(space, cfa - WORD - WORD, &fp)))
        return false;
    frame->cfa = cfa;
    frame_begin_caller(arch, frame, TRUST_RUNTIME, caller);
    caller->registers.known &= UINT64_C(1) << arch->sp | UINT64_C(1) << arch->fp;
    if (saved_fp)
        registers_set(&caller->registers, arch->fp, fp);
    caller->pc = pc;
    return true;
}

bool runtime_step_by_fp(struct space *space, struct frame *frame, struct frame *caller)
{
    uint64_t fp;
    return registers_get(&frame->registers, space->arch->fp, &fp) &&
           runtime_step(space, frame, fp + WORD + WORD, true, caller);
}

bool runtime_holds_return_address(struct space *space, uint64_t slot)
{
    uint64_t address;
    return space_read_word(space, slot, &address) &&
           call_before(space, address, &(struct call){0}) == CALL_PRESENT;
}
