#include "library/imports.h"

#include "library/loaded.h"
#include "library/peek.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { MAX_CHANGES = 128 };

#if defined(__x86_64__)
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS_SLOT = R_X86_64_GLOB_DAT };
#else
enum { CALL_SLOT = R_AARCH64_JUMP_SLOT, ADDRESS_SLOT = R_AARCH64_GLOB_DAT };
#endif

static struct change {
    void **slot, *before, *after;
} changes[MAX_CHANGES];
static size_t change_count;

struct import_tables {
    uint64_t bias, values[DT_JMPREL + 1], relative_count;
};

static void set_slot(void **slot, void *value)
{
    size_t page_size = getauxval(AT_PAGESZ);
    void *page = (void *)align_down((uintptr_t)slot, page_size);
    bool is_protected = !peek_is_writable((uintptr_t)slot);
    if (is_protected && (errno != EFAULT || mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0))
        return;
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    if (is_protected)
        mprotect(page, page_size, PROT_READ);
}

// glibc adds the bias to these entries in place, and musl does not.
static const void *table_at(const struct import_tables *tables, int tag)
{
    uint64_t value = tables->values[tag];
    return (const void *)(value < tables->bias ? value + tables->bias : value);
}

static void redirect(const struct import_tables *tables, const Elf64_Rela *relocations,
                     size_t first, size_t count, import_chooser *choose)
{
    const Elf64_Sym *symbols = table_at(tables, DT_SYMTAB);
    const char *names = table_at(tables, DT_STRTAB);
    for (size_t i = first; i < count; i++) {
        uint64_t type = ELF64_R_TYPE(relocations[i].r_info);
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if ((type != CALL_SLOT && type != ADDRESS_SLOT) || symbol->st_shndx != SHN_UNDEF)
            continue;
        void **slot = (void **)(tables->bias + relocations[i].r_offset);
        void *after = choose(names + symbol->st_name);
        if (after && *slot != after && change_count < MAX_CHANGES) {
            changes[change_count++] =
                (struct change){.slot = slot, .before = *slot, .after = after};
            set_slot(slot, after);
        }
    }
}

// Not so for libinquest.a in a plug-in, which no other object may be left pointing into.
static bool stays_loaded(void)
{
    struct loaded_object own;
    if (!loaded_object_at((uintptr_t)stays_loaded, &own))
        return false;
    for (const Elf64_Dyn *entry = loaded_dynamic(&own); entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_NODELETE)
            return true;
    return loaded_holds(&own, getauxval(AT_PHDR));
}

void imports_redirect(uint64_t address, import_chooser *choose)
{
    struct loaded_object object;
    const Elf64_Dyn *entry = loaded_object_at(address, &object) ? loaded_dynamic(&object) : NULL;
    if (!entry || !(loaded_holds(&object, (uintptr_t)stays_loaded) || stays_loaded()))
        return;
    struct import_tables tables = {.bias = object.bias};
    for (; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_RELACOUNT)
            tables.relative_count = entry->d_un.d_val;
        else if ((uint64_t)entry->d_tag < COUNT(tables.values))
            tables.values[entry->d_tag] = entry->d_un.d_val;
    redirect(&tables, table_at(&tables, DT_JMPREL), 0,
             tables.values[DT_PLTRELSZ] / sizeof(Elf64_Rela), choose);
    redirect(&tables, table_at(&tables, DT_RELA), tables.relative_count,
             tables.values[DT_RELASZ] / sizeof(Elf64_Rela), choose);
}

void imports_restore(void)
{
    while (change_count) { // an object may have been unloaded since
        const struct change *change = &changes[--change_count];
        if (peek_is_readable((uintptr_t)change->slot) && *change->slot == change->after)
            set_slot(change->slot, change->before);
    }
}
