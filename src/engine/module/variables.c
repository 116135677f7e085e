#include "engine/module/variables.h"

#include "engine/dwarf/line_program.h"

bool variable_fixed_address(struct die variable, uint64_t *out)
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

const struct map *module_variables(struct module *module)
{
    struct dwarf *dwarf = module->read_variables ? NULL : module_dwarf(module);
    module->read_variables = true;
    for (struct dwarf_unit *unit = NULL; dwarf && (unit = dwarf_next_unit(dwarf, unit));) {
        uint64_t address;
        for (struct die_walk walk = {die_root(dwarf_full_unit(unit))};
             die_walk_next(&walk, true);) {
            if (die_tag(walk.at) != DW_TAG_variable || !variable_fixed_address(walk.at, &address) ||
                map_get(&module->variables, address))
                continue;
            struct die *kept = arena_copy(module->arena, &walk.at, sizeof walk.at);
            if (kept)
                map_put(module->arena, &module->variables, address, kept);
        }
    }
    return &module->variables;
}

struct source_position variable_declared_at(struct module *module, uint64_t address)
{
    const struct die *variable = map_get(module_variables(module), address - module->debug_bias);
    return variable ? dwarf_declared_position(*variable) : (struct source_position){0};
}
