/* variables.h: a module's variables that have fixed addresses.
 *
 * No table leads from data to its unit, so the first question reads all of the debug info.
 *
 * Memory: the module's arena. Signals: safe. */
#pragma once

#include "engine/dwarf/line.h"
#include "engine/module/module.h"

// False for a variable that has none. The address is the debug info's.
bool variable_fixed_address(struct die variable, uint64_t *out);

// Each variable's struct die, by that address.
const struct map *module_variables(struct module *module);

// `address` is where the variable starts. The file is NULL if it is not known.
struct source_position variable_declared_at(struct module *module, uint64_t address);
