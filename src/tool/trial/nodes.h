/* nodes.h: how the tries of one command fared on each node of a cluster.
 *
 * A zeroed struct is empty, and stays so for tries on this machine. It holds 4,096 nodes. */
#pragma once

#include "tool/format/view/view.h"

struct node_count {
    const char *name;
    size_t runs, crashes;
};
typedef VECTOR(struct node_count) node_counts;

struct nodes {
    node_counts all;
    const char *only_crashing; // the one that had every crash, of several; or NULL
};

extern const struct shape nodes_shape; // to splice into an answer

// Count only tries that could have crashed. `name` may be NULL.
void nodes_add(struct nodes *nodes, struct arena *arena, const char *name, bool crashed);

// A line on the only crashing node, if there is one. Off a terminal, a table of them all too.
void view_nodes(struct document *d, unsigned indent, const struct nodes *nodes);
