#include "tool/target/symbols/variables.h"

#include "engine/dwarf/line_program.h"
#include "tool/support/must.h"

static bool fixed_address(struct die variable, uint64_t *out)
{
    struct cursor c = cursor_over(die_attribute(variable, DW_AT_location).block);
    uint8_t operation = cursor_u8(&c);
    if (operation == DW_OP_addr)
        *out = cursor_uint(&c, variable.unit->encoding.address_size);
    else if ((operation != DW_OP_addrx && operation != DW_OP_GNU_addr_index) ||
             !dwarf_indexed_address(variable.unit, cursor_uleb(&c), out))
        return false;
    return !c.failed && !cursor_left(&c);
}

static void read_variables(struct variables *variables, struct dwarf *dwarf)
{
    for (struct dwarf_unit *unit = NULL; (unit = dwarf_next_unit(dwarf, unit));) {
        uint64_t address;
        for (struct die_walk walk = {die_root(dwarf_full_unit(unit))};
             die_walk_next(&walk, true);) {
            if (die_tag(walk.at) != DW_TAG_variable || !fixed_address(walk.at, &address) ||
                map_get(&variables->by_address, address))
                continue;
            struct die *kept = must(arena_copy(dwarf->arena, &walk.at, sizeof walk.at));
            must(map_put(dwarf->arena, &variables->by_address, address, kept));
        }
    }
}

void variables_read(struct variables *variables, struct module *module)
{
    if (!variables->read && module_dwarf(module))
        read_variables(variables, module->dwarf);
    variables->read = true;
}

struct source_position variable_declared_at(struct variables *variables, struct module *module,
                                            uint64_t address)
{
    variables_read(variables, module);
    const struct die *variable = map_get(&variables->by_address, address - module->debug_bias);
    struct attribute file =
        variable ? die_inherited(*variable, DW_AT_decl_file) : (struct attribute){0};
    if (!file.form)
        return (struct source_position){0};
    return (struct source_position){dwarf_file_path(file.unit, file.number),
                                    (unsigned)die_inherited(*variable, DW_AT_decl_line).number};
}
