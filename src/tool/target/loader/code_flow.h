/* code_flow.h: the instructions that a function runs whichever way its branches go.
 *
 * A path that ends in abort or the like is no way out. One that cannot be followed, such as a
 * switch, is taken to be, so the answer may be too short but is not too long. */
#pragma once

#include "tool/target/loader/code_map.h"

struct unavoidable {
    isa_set needs;
    VECTOR(struct code_link) links;
};

// Empty for a function of more than a mebibyte.
struct unavoidable code_flow_unavoidable(struct arena *arena, const struct code_map *map,
                                         const struct code_function *function);
