#include "engine/jit/object.h"

#include "engine/base/text.h"

struct linking {
    struct elf *elf;
    uint8_t *bytes;
};

struct relocation_type {
    uint16_t machine, type;
    uint8_t size;
    bool is_relative;
};

static const struct relocation_type *find_type(unsigned machine, uint64_t type)
{
    static const struct relocation_type types[] = {
        {EM_X86_64, R_X86_64_64, 8, false},      {EM_X86_64, R_X86_64_32, 4, false},
        {EM_X86_64, R_X86_64_32S, 4, false},     {EM_X86_64, R_X86_64_PC32, 4, true},
        {EM_X86_64, R_X86_64_PC64, 8, true},     {EM_AARCH64, R_AARCH64_ABS64, 8, false},
        {EM_AARCH64, R_AARCH64_ABS32, 4, false}, {EM_AARCH64, R_AARCH64_PREL32, 4, true},
        {EM_AARCH64, R_AARCH64_PREL64, 8, true},
    };
    for (size_t i = 0; i < COUNT(types); i++)
        if (types[i].machine == machine && types[i].type == type)
            return &types[i];
    return NULL;
}

// Writes into a part of the object, unless the value would not fit there.
static void patch(const struct linking *l, struct bytes part, uint64_t offset, uint64_t value,
                  size_t size)
{
    struct bytes place = bytes_clip(part, offset, size);
    if (place.size == size)
        memcpy(l->bytes + (place.data - l->elf->bytes.data), &value, size);
}

static struct bytes section_bytes(const struct elf *elf, uint64_t index)
{
    return elf_section_bytes(elf, index < elf->section_count ? &elf->sections[index] : NULL);
}

static void place_symbols(const struct linking *l, struct bytes table)
{
    for (size_t at = 0; at + sizeof(Elf64_Sym) <= table.size; at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, table.data + at, sizeof symbol);
        if (symbol.st_shndx >= l->elf->section_count)
            continue;
        const struct elf_section *section = &l->elf->sections[symbol.st_shndx];
        if (section->flags & SHF_ALLOC) // into any other, DWARF wants offsets
            patch(l, table, at + offsetof(Elf64_Sym, st_value), symbol.st_value + section->address,
                  8);
    }
}

// Relative pointers must reach the code, and the section itself may not have been loaded at all.
static void move_next_to_code(const struct linking *l, size_t index)
{
    struct elf *elf = l->elf;
    Elf64_Ehdr header;
    memcpy(&header, l->bytes, sizeof header);
    for (const struct elf_section *s = elf->sections; s < elf->sections + elf->section_count; s++)
        if (object_section_is_code(s->flags, s->address, s->size))
            elf->sections[index].address = s->address;
    patch(l, elf->bytes,
          header.e_shoff + index * header.e_shentsize + offsetof(Elf64_Shdr, sh_addr),
          elf->sections[index].address, 8);
}

static void relocate(const struct linking *l, const struct elf_section *relocations)
{
    const struct elf *elf = l->elf;
    const struct elf_section *target = &elf->sections[relocations->info];
    struct bytes symbols = section_bytes(elf, relocations->link);
    if (text_equal(target->name, ".eh_frame"))
        move_next_to_code(l, relocations->info);
    for (struct cursor c = cursor_over(elf_section_bytes(elf, relocations)); cursor_left(&c);) {
        uint64_t offset = cursor_u64(&c), info = cursor_u64(&c), addend = cursor_u64(&c);
        const struct relocation_type *type = find_type(elf->machine, ELF64_R_TYPE(info));
        struct cursor symbol = cursor_at(symbols, ELF64_R_SYM(info) * sizeof(Elf64_Sym) +
                                                      offsetof(Elf64_Sym, st_value));
        uint64_t value = cursor_u64(&symbol) + addend;
        if (type && !c.failed && !symbol.failed)
            patch(l, elf_section_bytes(elf, target), offset,
                  value - (type->is_relative ? target->address + offset : 0), type->size);
    }
}

struct elf *object_link(struct arena *arena, uint8_t *bytes, size_t size)
{
    static const char *const wanted[] = {".debug_", ".eh_frame", ".llvm_stackmaps", NULL};
    struct elf *elf = elf_parse(arena, (struct bytes){bytes, size}, "[jit]", NULL);
    if (!elf || elf->word_size != 8)
        return NULL;
    if (elf->type != ET_REL)
        return elf;
    const struct linking l = {elf, bytes};
    const struct elf_section *end = elf->sections + elf->section_count;
    for (const struct elf_section *s = elf->sections; s < end; s++)
        if (s->type == SHT_SYMTAB)
            place_symbols(&l, elf_section_bytes(elf, s));
    for (const struct elf_section *s = elf->sections; s < end; s++)
        if (s->type == SHT_RELA && s->info < elf->section_count &&
            text_starts_with_any(elf->sections[s->info].name, wanted))
            relocate(&l, s);
    patch(&l, elf->bytes, offsetof(Elf64_Ehdr, e_type), ET_EXEC, 2);
    // Anew, since a damaged object's relocations may have reached its headers or names.
    return elf_parse(arena, elf->bytes, elf->path, NULL);
}

bool object_add_code(struct arena *arena, struct memory *memory, uint64_t address, uint64_t value,
                     range_table *out)
{
    Elf64_Ehdr header;
    if (!memory_read(memory, address, &header, sizeof header) ||
        !elf_has_magic((struct bytes){header.e_ident, EI_NIDENT}) ||
        header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    for (uint64_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr s;
        if (!memory_read(memory, address + header.e_shoff + i * header.e_shentsize, &s, sizeof s))
            return false;
        if (object_section_is_code(s.sh_flags, s.sh_addr, s.sh_size) &&
            !range_table_add(arena, out, s.sh_addr, s.sh_addr + s.sh_size, value))
            return false;
    }
    return true;
}
