/* go.h: Go's own table of functions, lines and frame sizes, which stripping leaves in place.
 *
 * It knows the layouts of Go 1.18 and later.
 *
 * Signals: safe. */
#pragma once

#include "engine/dwarf/line.h"
#include "engine/module/module.h"

// NULL unless the module has one.
struct go_table *go_table_of(struct module *module);

struct go_function {
    const struct go_table *table;
    const char *name;
    uint64_t start, end; // in the process
    struct bytes record;
    bool is_outermost; // nothing calls it
    bool moves_stack;  // it switches stacks, so its frame size says nothing of its caller
};

bool go_function_at(struct module *module, uint64_t address, struct go_function *out);

// How far sp is below where it was when the function was entered.
bool go_frame_size(const struct go_function *function, uint64_t address, uint64_t *out);

struct source_position go_position(const struct go_function *function, uint64_t address);

// Whether the code there was inlined. If so, gives its name and moves *address to the call; or
// gives NULL, in a version of Go whose records of that are not known.
bool go_leave_inlined(const struct go_function *function, uint64_t *address, const char **name);
