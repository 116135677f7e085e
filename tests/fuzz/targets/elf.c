// A whole ELF file: its headers, notes, symbols, compressed sections, call-frame tables, Go's
// table.
#include "engine/dwarf/cfi.h"
#include "engine/module/go.h"
#include "engine/module/place.h"
#include "fuzz/target.h"
#include "tool/support/must.h"
#include "tool/target/symbols/remedy.h"

enum { LONGEST_READ = 96 << 10 };

// Out of order, so that a compressed stream has to go back.
static void read_section(struct arena *arena, const struct elf *elf, const char *name)
{
    static uint8_t buffer[LONGEST_READ];
    struct content content = content_of_section(arena, elf, name);
    uint64_t size = content.whole.size;
    use_bytes(content_load(&content, size - size / 8, 100));
    use_text(content_string(&content, size / 2));
    use_bytes(content_read(&content, size / 4, min_u64(size, sizeof buffer), buffer));
    use_bytes(content_load(&content, 0, 100));
}

static void use_row(const struct cfi_row *row)
{
    if (row->cfa.kind == RULE_IS_EXPRESSION)
        use_bytes((struct bytes){row->cfa.expression, row->cfa.expression_size});
    for (const struct cfi_rule *rule = row->registers; rule < row->registers + MAX_REGISTERS;
         rule++)
        if (rule->kind == RULE_AT_EXPRESSION || rule->kind == RULE_IS_EXPRESSION)
            use_bytes((struct bytes){rule->expression, rule->expression_size});
}

// Returns whether the address has a name.
static bool look_up(struct module *module, uint64_t address)
{
    struct cfi_row row;
    struct go_function function;
    struct symbol symbol;
    uint64_t number;
    if (module_cfi_row(module, address, &row, &number))
        use_row(&row);
    if (go_function_at(module, address, &function))
        go_frame_size(&function, address, &number);
    if (module_symbol_at(module, address, &symbol))
        module_symbol_named(module, symbol.name, &symbol);
    const struct place *place = must(module_place(module, address));
    vector_for_each (call, &place->calls) {
        use_text(call->function);
        use_text(call->position.file);
    }
    return place->calls.items[0].function;
}

bool fuzz_elf(const struct input *input, const char *subject)
{
    static const struct file_search search;
    struct module *module = module_open(input->arena, &search, subject, NULL);
    if (!module)
        return false;
    const struct elf *elf = module->file;
    uint64_t addresses[SAMPLE_COUNT];
    sample_addresses(elf, addresses);
    bool is_named = look_up(module, elf->entry);
    for (size_t i = 0; i < SAMPLE_COUNT; i += 4)
        is_named |= look_up(module, addresses[i]);
    cfi_functions(&module->eh_frame);
    module_code_merging(module);
    struct package_origin origin = package_origin_of(input->arena, NULL, subject);
    use_text(message_text(input->arena, debug_info_remedy_from(input->arena, NULL, origin, elf)));
    if (elf_find_section(elf, ".debug_long"))
        read_section(input->arena, elf, ".debug_long");
    return is_named;
}
