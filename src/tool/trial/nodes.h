/* nodes.h: how the tries of one command fared on each node of a cluster.
 *
 * A zeroed struct is empty, and stays so for tries on this machine. It holds 4,096 nodes. */
#pragma once

#include "engine/base/json.h"
#include "engine/base/vector.h"

struct node_count {
    const char *name;
    size_t runs, crashes;
};
typedef VECTOR(struct node_count) node_counts;

// Count only tries that could have crashed. `name` may be NULL.
void nodes_add(node_counts *nodes, struct arena *arena, const char *name, bool crashed);

// A line, if there were several crashes and several nodes, and one node had all the crashes.
void nodes_write_suspect(struct writer *out, const node_counts *nodes, const char *indent);

// Adds `nodes` and `only_crashing_node` to the open object, where they apply.
void nodes_put_fields(struct json *json, const node_counts *nodes);
