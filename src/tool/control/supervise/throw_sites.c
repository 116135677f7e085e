#include "tool/control/supervise/throw_sites.h"

#include "engine/base/text.h"
#include "engine/module/owner.h"
#include "tool/control/supervise/traits.h"
#include "tool/support/must.h"
#include "tool/target/decode/instruction.h"
#include "tool/target/loader/binary.h"

enum {
    SITE_LIMIT = 4096,
    SYMBOL_LIMIT = 200000,
    CODE_LIMIT = 64 << 20,
    CALL = 0xe8,
    INDIRECT = 0xff, // and one of the next two
    CALL_SLOT = 0x15,
    JUMP_SLOT = 0x25,
};

static const char thrower[] = "__cxa_throw";

static bool needs_own_library(const struct elf *elf)
{
    SCRATCH_ARENA(scratch);
    const struct elf_binary *binary = binary_of(&scratch, elf, NULL);
    vector_for_each (name, &binary->needed)
        if (code_owner_of((struct code_names){.module = *name}) != OWNER_RUNTIME)
            return true;
    return false;
}

bool program_may_throw(const struct elf *elf, const char *path)
{
    struct bytes names = elf_dynamic_names(elf);
    if (elf->machine != EM_X86_64)
        return false;
    if (bytes_contain(names, "libstdc++.so") || bytes_contain(names, "libc++"))
        return true;
    return code_owner_of((struct code_names){.module = path}) == OWNER_USER &&
           (has_name_ending(names, "dlopen") || needs_own_library(elf) || throw_function_of(elf));
}

uint64_t throw_function_of(const struct elf *elf)
{
    struct bytes names = elf_dynamic_names(elf);
    if (!elf_find_section(elf, ".gcc_except_table"))
        return 0;
    uint64_t exported = elf_export_named(elf, thrower).address;
    if (exported || bytes_contain(names, "libstdc++.so") || has_name_ending(names, thrower))
        return exported;
    struct elf_symbols symbols = elf_symbols_of(elf, SHT_SYMTAB);
    for (size_t i = 0; i < symbols.count && symbols.count <= SYMBOL_LIMIT; i++) {
        struct symbol symbol = elf_symbol_at(&symbols, i);
        if (strcmp(symbol.name, thrower) == 0)
            return symbol.section == SHN_UNDEF ? 0 : symbol.address;
    }
    return 0;
}

static uint64_t slot_of_thrower(const struct elf *elf)
{
    SCRATCH_ARENA(scratch);
    const struct elf_binary *binary = binary_of(&scratch, elf, NULL);
    struct relocations all = binary_relocations(binary, true);
    for (struct relocation each; relocations_next(&all, &each);)
        if (each.symbol && text_equal(elf_symbol_at(&binary->symbols, each.symbol).name, thrower))
            return each.address;
    return 0;
}

// Where the four bytes at `offset` lead, which count from their own end.
static uint64_t target_at(struct bytes code, uint64_t address, size_t offset)
{
    return address + offset + 4 + (uint64_t)sign_extend(bytes_u32(code, offset), 4);
}

// A trap inside an instruction would change the program. `reached` is one's start from an earlier
// call.
static bool starts_instruction(const struct elf *elf, struct cfi_table *functions, uint64_t address,
                               uint64_t *reached)
{
    struct cfi_row row;
    struct instruction in;
    if (!cfi_find_row(functions, address, &row))
        return false;
    if (*reached < row.function_start || *reached > address)
        *reached = row.function_start;
    while (*reached < address &&
           instruction_decode(&arch_x86_64, elf_bytes_at(elf, *reached), *reached, &in))
        *reached += in.length;
    return *reached == address;
}

// Its next offset, or the size.
static size_t find_byte(struct bytes code, size_t from, uint8_t byte)
{
    const uint8_t *at = from < code.size ? memchr(code.data + from, byte, code.size - from) : NULL;
    return at ? (size_t)(at - code.data) : code.size;
}

// The start of the PLT's stub for a slot: its jump may follow a landing pad and an index.
static uint64_t stub_of(struct bytes code, uint64_t start, uint64_t slot)
{
    enum { LONG_STUB = 16 };
    for (size_t i = find_byte(code, 1, JUMP_SLOT); slot && i + 5 <= code.size;
         i = find_byte(code, i + 1, JUMP_SLOT)) {
        uint64_t jump = start + i - 1;
        if (code.data[i - 1] == INDIRECT && target_at(code, start, i + 1) == slot)
            return jump % 8 == 0 ? jump : align_down(jump, LONG_STUB);
    }
    return 0;
}

bool throw_sites_find(struct arena *arena, const struct elf *elf, throw_sites *out)
{
    uint64_t function = throw_function_of(elf), slot = slot_of_thrower(elf), start, end,
             reached = 0;
    elf_code_extent(elf, &start, &end);
    struct bytes code = bytes_clip(elf_bytes_at(elf, start), 0, function || slot ? end - start : 0);
    if (code.size > CODE_LIMIT || !instruction_plain_size())
        return false;
    uint64_t stub = stub_of(code, start, slot);
    struct cfi_table functions = cfi_eh_frame(arena, elf);
    for (int is_direct = 0; is_direct < 2; is_direct++) {
        // The byte that is looked for is the last before the distance.
        uint8_t last = is_direct ? CALL : CALL_SLOT;
        for (size_t i = find_byte(code, 1, last); i + 5 <= code.size && out->count <= SITE_LIMIT;
             i = find_byte(code, i + 1, last)) {
            uint64_t target = target_at(code, start, i + 1), site = start + i - !is_direct;
            if ((is_direct || code.data[i - 1] == INDIRECT) && target &&
                (target == function || target == stub || target == slot) &&
                starts_instruction(elf, &functions, site, &reached))
                must_push(arena, out, site);
        }
    }
    return out->count <= SITE_LIMIT;
}
