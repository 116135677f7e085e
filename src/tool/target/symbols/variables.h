/* variables.h: where the variable at a fixed address was declared.
 *
 * No table leads from data to its unit, so the first question reads all of the debug info. A zeroed
 * struct is ready.
 *
 * Memory: the module's arena. */
#pragma once

#include "engine/dwarf/line.h"
#include "engine/module/module.h"

struct variables {
    struct map by_address;
    bool read;
};

// Fills `by_address` with each variable's struct die, by its address in the debug info.
void variables_read(struct variables *variables, struct module *module);

// `address` is where the variable starts. The file is NULL if it is not known.
struct source_position variable_declared_at(struct variables *variables, struct module *module,
                                            uint64_t address);
