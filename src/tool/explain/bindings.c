#include "tool/explain/bindings.h"

#include "engine/base/text.h"

enum { TABLE_BYTES = 4096 * 24 }; // a larger one is mostly vtables, and slow to go through

const struct elf_binary *module_binary(struct space *space, struct module *module)
{
    const struct elf *file = module_file(module);
    return file ? binary_of(space->arena, file, module->file_root) : NULL;
}

bool binary_exports(const struct elf_binary *binary, const char *name)
{
    struct symbol_query query = symbol_query_for(name, NULL);
    return binary && binary_defines_symbol(binary, &query);
}

bool binary_needs(const struct elf_binary *binary, const struct elf_binary *library)
{
    for (size_t i = 0; binary && library && i < binary->needed.count; i++)
        if (text_equal(path_base_name(binary->needed.items[i]),
                       path_base_name(library->soname ?: library->elf->path)))
            return true;
    return false;
}

struct bindings bindings_of(struct space *space, struct module *module)
{
    struct bindings all = {
        .space = space, .module = module, .binary = module_binary(space, module)};
    if (all.binary)
        all.relocations = binary_relocations(all.binary, true);
    for (size_t i = 0; i < COUNT(all.relocations.tables); i++) {
        struct relocation_table *table = &all.relocations.tables[i];
        if (!table->lazy && cursor_left(&table->entries) > TABLE_BYTES)
            table->entries = (struct cursor){0};
    }
    return all;
}

bool bindings_next(struct bindings *all, struct binding *out)
{
    for (struct relocation relocation;
         all->binary && relocations_next(&all->relocations, &relocation);) {
        out->slot = relocation.address + all->module->bias;
        if (!relocation.symbol || relocation.copies ||
            !space_read_word(all->space, out->slot, &out->target))
            continue;
        out->provider = space_module_at(all->space, out->target);
        if (!out->provider || out->provider == all->module)
            continue;
        out->symbol = elf_symbol_at(&all->binary->symbols, relocation.symbol);
        if (out->symbol.type != STT_TLS)
            return true;
    }
    return false;
}
