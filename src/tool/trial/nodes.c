#include "tool/trial/nodes.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

enum { MOST_NODES = 4096 };

void nodes_add(node_counts *nodes, struct arena *arena, const char *name, bool crashed)
{
    if (!name)
        return;
    vector_for_each (node, nodes) {
        if (text_equal(node->name, name)) {
            node->runs++;
            node->crashes += crashed;
            return;
        }
    }
    struct node_count first = {must(arena_strdup(arena, name)), 1, crashed};
    if (nodes->count < MOST_NODES)
        must_push(arena, nodes, first);
}

static const struct node_count *only_crashing_node(const node_counts *nodes)
{
    const struct node_count *found = NULL;
    vector_for_each (node, nodes) {
        if (node->crashes > 0 && found)
            return NULL;
        found = node->crashes > 0 ? node : found;
    }
    return found && found->crashes > 1 && nodes->count > 1 ? found : NULL;
}

void nodes_write_suspect(struct writer *out, const node_counts *nodes, const char *indent)
{
    const struct node_count *suspect = only_crashing_node(nodes);
    if (!suspect)
        return;
    size_t elsewhere = 0, others = nodes->count - 1;
    vector_for_each (node, nodes)
        elsewhere += node == suspect ? 0 : node->runs;
    writer_printf(out,
                  "%severy crash was on %s: %'zu of %'zu tries there, and 0 of %'zu on %'zu other "
                  "node%s\n",
                  indent, suspect->name, suspect->crashes, suspect->runs, elsewhere, others,
                  plural(others));
}

void nodes_put_fields(struct json *json, const node_counts *nodes)
{
    if (nodes->count == 0)
        return;
    json_begin_array(json, "nodes");
    vector_for_each (node, nodes) {
        json_begin_object(json, NULL);
        json_put_string(json, "node", node->name);
        json_put_integer(json, "runs", (int64_t)node->runs);
        json_put_integer(json, "crashes", (int64_t)node->crashes);
        json_end_object(json);
    }
    json_end_array(json);
    const struct node_count *suspect = only_crashing_node(nodes);
    json_put_string(json, "only_crashing_node", suspect ? suspect->name : NULL);
}
