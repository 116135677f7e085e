// The lock of a stdio stream, which in glibc is a word, a count and its holder's pthread_t.
#include "tool/explain/waits/graph.h"

enum { CONTENDED = 2, HOLDER_OFFSET = 8, DEEPEST_NESTING = 1 << 16 };

bool stream_lock_edge(struct wait_graph *graph, struct wait_node *node)
{
    uint32_t fields[2];
    uint64_t address = node->futex.address, descriptor;
    if (!address || !wait_frame_has_name(node->frame, "lll_lock_wait_private") ||
        !wait_read(graph, node, address, fields, sizeof fields) || fields[0] != CONTENDED ||
        fields[1] > DEEPEST_NESTING ||
        !space_read_word(graph->space, address + HOLDER_OFFSET, &descriptor) || !descriptor)
        return false;
    struct wait_node *holder = wait_graph_thread_at(graph, descriptor);
    bool lies_below = graph->space->arch->link_register != NO_REGISTER;
    if (!holder || holder == node ||
        (!lies_below && holder->stack->thread->thread_pointer != descriptor))
        return false;
    wait_add_releaser(graph, node, holder);
    node->kind = WAIT_MUTEX;
    node->is_closed = true;
    node->what = MESSAGE(graph->words, "stream-lock-held",
                         "the lock of a stdio stream, held by thread {holder:number}", holder->tid);
    return true;
}
