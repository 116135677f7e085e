#include "tool/target/loader/code_flow.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

enum { SIZE_LIMIT = 1 << 20, NOWHERE = -1 };

// One instruction, at the index of its offset. The node past the last byte is the way out.
struct flow_node {
    int next[2];
    int came_from;
    int place; // on the path, counting from 1
    bool seen;
    isa_set needs;
    struct code_link link;
};

struct flow_graph {
    const struct code_map *map;
    const struct code_function *function;
    struct flow_node *nodes;
    int *pending;
    int way_out;
};

static int after_call(const struct flow_graph *graph, struct code_link link, int following)
{
    static const char *const leaves[] = {"exit",    "_exit",        "_Exit",       "quick_exit",
                                         "err",     "errx",         "error",       "execv",
                                         "execve",  "execvp",       "execl",       "execlp",
                                         "longjmp", "pthread_exit", "__cxa_throw", NULL};
    static const char *const dies[] = {"abort", "__stack_chk_fail", "__assert_fail", NULL};
    struct link_end end = code_map_follow(graph->map, link);
    if (text_is_one_of(end.import, dies))
        return NOWHERE;
    bool returns = end.function ? end.function->returns : !text_is_one_of(end.import, leaves);
    return returns ? following : graph->way_out;
}

static void read_node(struct flow_graph *graph, int offset)
{
    const struct code_function *function = graph->function;
    struct flow_node *node = &graph->nodes[offset];
    struct isa_instruction in;
    isa_sweep(graph->map->sweeper, bytes_clip(function->code, offset, UINT64_MAX),
              function->start + offset, &in);
    node->needs = in.needs;
    node->link = code_link_of(graph->map, function, &in);
    int following = offset + in.length;
    int target = (int)min_u64(in.target - function->start, graph->way_out);
    node->next[1] = in.flow == FLOW_BRANCH ? target : NOWHERE;
    if (in.flow == FLOW_BRANCH) // it is the branch that always runs, not what it leads to
        node->link = (struct code_link){0};
    if (in.flow == FLOW_RETURN || in.flow == FLOW_TRAP || in.traits & TRAIT_NONSENSE)
        node->next[0] = graph->way_out;
    else if (in.flow == FLOW_JUMP)
        node->next[0] = target;
    else
        node->next[0] = in.flow == FLOW_CALL ? after_call(graph, node->link, following) : following;
}

// Reads all that the entry reaches, and numbers one path from there to the way out.
static int find_path(struct flow_graph *graph, int *path)
{
    struct flow_node *nodes = graph->nodes;
    int count = 1;
    nodes[0].seen = true;
    for (int i = 0; i < count; i++) {
        int at = graph->pending[i];
        if (at != graph->way_out)
            read_node(graph, at);
        for (int side = 0; side < 2 && at != graph->way_out; side++) {
            int next = nodes[at].next[side];
            if (next != NOWHERE && !nodes[next].seen) {
                nodes[next] = (struct flow_node){.seen = true, .came_from = at};
                graph->pending[count++] = next;
            }
        }
    }
    int length = nodes[graph->way_out].seen;
    for (int at = graph->way_out; length && at != 0; at = nodes[at].came_from)
        length++;
    for (int at = graph->way_out, place = length; place > 0; at = nodes[at].came_from) {
        nodes[at].place = place--;
        path[place] = at;
    }
    return length;
}

// The furthest place on the path that `start` leads to by way of nodes off it.
static int furthest_from(struct flow_graph *graph, int start)
{
    int furthest = 0, count = 1;
    graph->pending[0] = start;
    while (count > 0) {
        const struct flow_node *node = &graph->nodes[graph->pending[--count]];
        for (int side = 0; side < 2; side++) {
            struct flow_node *next =
                node->next[side] == NOWHERE ? NULL : &graph->nodes[node->next[side]];
            if (next && next->place > furthest)
                furthest = next->place;
            if (next && !next->place && next->seen) {
                next->seen = false; // once is enough, as the caller keeps the furthest of all
                graph->pending[count++] = node->next[side];
            }
        }
    }
    return furthest;
}

struct unavoidable code_flow_unavoidable(struct arena *arena, const struct code_map *map,
                                         const struct code_function *function)
{
    struct unavoidable result = {0};
    size_t size = function->code.size;
    if (size > SIZE_LIMIT)
        return result;
    SCRATCH_ARENA(scratch);
    struct flow_graph graph = {.map = map,
                               .function = function,
                               .nodes = must(arena_array(&scratch, struct flow_node, size + 1)),
                               .pending = must(arena_array(&scratch, int, size + 1)),
                               .way_out = (int)size};
    int *path = must(arena_array(&scratch, int, size + 1));
    int length = find_path(&graph, path), bypassed_until = 0;
    for (int i = 0; i + 1 < length; i++) {
        const struct flow_node *node = &graph.nodes[path[i]];
        if (node->place >= bypassed_until) {
            result.needs |= node->needs;
            if (node->link.kind != LINK_NONE)
                must_push(arena, &result.links, node->link);
        }
        bypassed_until = (int)max_u64(bypassed_until, furthest_from(&graph, path[i]));
    }
    return result;
}
