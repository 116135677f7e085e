// pthread_join waits on a word in the other thread's descriptor. That word is the thread's id only
// before glibc 2.43; since then, and in musl, it is a small state. So only its address counts.
#include "tool/explain/waits/graph.h"

// Of a descriptor's words, only this one is woken by the kernel, and so is not private.
static bool is_join(const struct wait_node *node)
{
    const struct stack_frame *frame = node->frame;
    return wait_frame_within(node, "join") ||
           (!node->futex.is_private && frame && !stack_frame_function(frame));
}

bool join_edge(struct wait_graph *graph, struct wait_node *node)
{
    if (!node->futex.address || !is_join(node))
        return false;
    struct wait_node *joined = wait_graph_thread_at(graph, node->futex.address);
    if (!joined || joined == node)
        return false;
    wait_add_releaser(graph, node, joined);
    node->kind = WAIT_THREAD;
    node->is_closed = !node->futex.is_timed;
    node->what = MESSAGE(graph->words, "thread-join", "thread {thread:number} to end", joined->tid);
    node->remedy = PHRASE("join-without-locks",
                          "before joining a thread, release or give it what it waits for");
    return true;
}
