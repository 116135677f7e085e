#include "tool/trial/nodes.h"

#include "engine/base/text.h"
#include "tool/format/redact/redactor.h"
#include "tool/support/must.h"

enum { MOST_NODES = 4096 };

// clang-format off
#define R struct node_count
static const struct shape node_shape = SHAPE("node", R,
    {"node", AT(R, name), .presence = REQUIRED, .keep = keep_node},
    {"runs", AT(R, runs), .presence = REQUIRED},
    {"crashes", AT(R, crashes), .presence = REQUIRED});
#undef R

const struct shape nodes_shape = SHAPE(NULL, struct nodes,
    {"nodes", OBJECTS(struct nodes, all, node_shape), .is_listed = true, .about = "Slurm's nodes"},
    {"only_crashing_node", AT(struct nodes, only_crashing), .keep = keep_node});
// clang-format on

static struct node_count *node_named(const struct nodes *nodes, const char *name)
{
    vector_for_each (node, &nodes->all)
        if (text_equal(node->name, name))
            return node;
    return NULL;
}

static const char *only_crashing_node(const node_counts *nodes)
{
    const struct node_count *found = NULL;
    vector_for_each (node, nodes) {
        if (node->crashes > 0 && found)
            return NULL;
        found = node->crashes > 0 ? node : found;
    }
    return found && found->crashes > 1 && nodes->count > 1 ? found->name : NULL;
}

void nodes_add(struct nodes *nodes, struct arena *arena, const char *name, bool crashed)
{
    struct node_count *node = node_named(nodes, name);
    if (node) {
        node->runs++;
        node->crashes += crashed;
    } else if (name && nodes->all.count < MOST_NODES) {
        struct node_count first = {
            .name = must(arena_strdup(arena, name)), .runs = 1, .crashes = crashed};
        must_push(arena, &nodes->all, first);
    }
    nodes->only_crashing = only_crashing_node(&nodes->all);
}

void view_nodes(struct document *d, unsigned indent, const struct nodes *nodes)
{
    const struct node_count *suspect = node_named(nodes, nodes->only_crashing);
    size_t elsewhere = 0;
    vector_for_each (node, &nodes->all)
        elsewhere += node == suspect ? 0 : node->runs;
    if (suspect)
        document_linef(d, indent,
                       "every crash was on %s: %'zu of %'zu tries there, and 0 of %'zu on %s",
                       suspect->name, suspect->crashes, suspect->runs, elsewhere,
                       view_count(d, nodes->all.count - 1, "other node", "other nodes"));
    if (!document_is_terminal(d))
        view_listed_fields(d, &nodes_shape, nodes, NULL);
}
