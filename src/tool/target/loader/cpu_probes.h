/* cpu_probes.h: which functions ask the processor what it has, and so may choose code at run time.
 *
 * One asks by CPUID, by reading what such a function stored, by calling it, or by using a
 * library's function or variable whose name says as much. */
#pragma once

#include "tool/target/loader/code_map.h"

enum probe_role {
    ROLE_PLAIN,
    ROLE_ASKS,
    ROLE_TELLS, // it asks, and calling it is asking too
    // An ifunc resolver, or the start-up of a static C library. Its choice goes no further than
    // the addresses that it takes.
    ROLE_RESOLVES,
};

struct cpu_probes {
    const struct code_map *map;
    uint8_t *roles;      // by function
    range_table answers; // the variables that hold what the processor said
    struct map imports;  // the names of the symbols that tell it, by their address
    bool any;            // other than those that resolve
};

struct cpu_probes cpu_probes_find(struct arena *arena, const struct code_map *map);

bool link_asks(const struct cpu_probes *probes, struct code_link link);
bool symbol_tells_of_processor(const char *name);
// As "sum_avx2" does, which suggests that it is one variant among several. False for NULL.
bool symbol_names_extension(const char *name);

static inline enum probe_role role_of(const struct cpu_probes *probes,
                                      const struct code_function *function)
{
    return probes->roles[function - probes->map->functions.items];
}
