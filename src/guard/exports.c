#include "guard/exports.h"

#include "guard/kernel.h"

#include <string.h>

enum { VERSION_IS_HIDDEN = 0x8000 };

static void read_dynamic(struct exports *out, const ElfW(Dyn) * entry)
{
    for (; entry->d_tag != DT_NULL; entry++) {
        // The loader has added the bias, unless the section is read-only.
        uintptr_t at = entry->d_un.d_ptr + (entry->d_un.d_ptr < out->bias ? out->bias : 0);
        if (entry->d_tag == DT_SYMTAB)
            out->symbols = (ElfW(Sym) *)at;
        else if (entry->d_tag == DT_STRTAB)
            out->names = (const char *)at;
        else if (entry->d_tag == DT_GNU_HASH)
            out->hashes = (const uint32_t *)at;
        else if (entry->d_tag == DT_VERSYM)
            out->versions = (const ElfW(Half) *)at;
    }
}

struct exports exports_of(uintptr_t bias, const ElfW(Phdr) * segments, size_t count)
{
    struct exports exports = {.bias = bias};
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_DYNAMIC)
            read_dynamic(&exports, (const ElfW(Dyn) *)(bias + segments[i].p_vaddr));
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == PT_LOAD &&
            (uintptr_t)exports.symbols - (bias + segments[i].p_vaddr) < segments[i].p_memsz)
            exports.segment = &segments[i];
    return exports;
}

static ElfW(Sym) * find_symbol(const struct exports *exports, const char *name)
{
    const uint32_t *table = exports->hashes;
    if (!table || !table[0] || !exports->segment)
        return NULL;
    uint32_t hash = 5381, bucket_count = table[0], first_hashed = table[1];
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (uint8_t)*c;
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
    const uint32_t *chains = buckets + bucket_count;
    for (uint32_t i = buckets[hash % bucket_count]; i && i >= first_hashed; i++) {
        ElfW(Sym) *symbol = &exports->symbols[i];
        uint32_t link = chains[i - first_hashed];
        if ((link | 1) == (hash | 1) && symbol->st_shndx != SHN_UNDEF &&
            ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
            !(exports->versions && exports->versions[i] & VERSION_IS_HIDDEN) &&
            strcmp(exports->names + symbol->st_name, name) == 0)
            return symbol;
        if (link & 1)
            break;
    }
    return NULL;
}

any_function *exports_find(const struct exports *exports, const char *name)
{
    const ElfW(Sym) *symbol = find_symbol(exports, name);
    return symbol ? (any_function *)(exports->bias + symbol->st_value) : NULL;
}

// The whole segment changes, so that it stays one mapping.
void exports_redirect(const struct exports *exports, const struct redirection *all, size_t count)
{
    const ElfW(Phdr) *segment = exports->segment;
    if (!segment)
        return;
    uintptr_t start = align_down(exports->bias + segment->p_vaddr, heap.page_size);
    size_t size = exports->bias + segment->p_vaddr + segment->p_memsz - start;
    int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                     (segment->p_flags & PF_X ? PROT_EXEC : 0);
    if (!kernel_protect(start, size, protection | PROT_WRITE))
        return;
    for (size_t i = 0; i < count; i++) {
        ElfW(Sym) *symbol = find_symbol(exports, all[i].name);
        if (symbol)
            symbol->st_value = (uintptr_t)all[i].target - exports->bias;
    }
    kernel_protect(start, size, protection);
}
