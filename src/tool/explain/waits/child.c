// waitpid and waitid, which end when a child does.
#include "tool/explain/waits/graph.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <signal.h>
#include <sys/wait.h>

static const id_list *children_of(struct wait_graph *graph, int parent)
{
    id_list all = graph->children.count ? (id_list){0} : proc_processes(graph->arena);
    vector_for_each (pid, &all) {
        uint64_t key = (uint64_t)proc_status_number(*pid, "PPid");
        id_list *siblings =
            map_get(&graph->children, key) ?: must(arena_new(graph->arena, id_list));
        must_push(graph->arena, siblings, *pid);
        must(map_put(graph->arena, &graph->children, key, siblings));
    }
    return map_get(&graph->children, (uint64_t)parent);
}

static void add_children(struct wait_graph *graph, struct wait_node *node, int wanted)
{
    const id_list *children = children_of(graph, node->pid);
    for (size_t i = 0; children && i < children->count; i++) {
        int pid = children->items[i];
        if (!wanted || (proc_inner_id(node->pid) ? proc_inner_id(pid) : pid) == wanted)
            wait_add_releaser(graph, node, wait_graph_process(graph, pid));
    }
}

bool child_edge(struct wait_graph *graph, struct wait_node *node)
{
    if (!node->is_asleep || (node->call != CALL_WAIT && node->call != CALL_WAITID))
        return false;
    const uint64_t *arguments = node->sleep.arguments;
    bool is_waitid = node->call == CALL_WAITID;
    int wanted = is_waitid ? (arguments[0] == P_PID ? (int)arguments[1] : 0) : (int)arguments[0];
    wanted = wanted > 0 ? wanted : 0; // a group is taken for all the children, which errs safely
    node->kind = WAIT_PROCESS;
    if (graph->live)
        add_children(graph, node, wanted);
    if (!node->releasers.count) {
        node->what =
            MESSAGE(graph->words, "child-by-pid", "its child{? {pid:number}} to end", wanted);
        return true;
    }
    // A tracer also waits for what is no child of its own.
    node->is_closed = !(arguments[is_waitid ? 3 : 2] & __WALL);
    node->is_unsure = proc_status_has_signal(node->tid, "SigCgt", SIGALRM);
    node->what =
        MESSAGE(graph->words, "child-to-end", "{?{several:flag}one of }{children:message} to end",
                node->releasers.count > 1, wait_nodes_name(graph, &node->releasers));
    return true;
}
