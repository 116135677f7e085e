// CPython's global interpreter lock. A thread that wants it waits on a condition variable inside
// it, with a short time-out after which it only waits again.
//
// No release publishes the whole layout, so it is recognised: from 3.7 on, that variable follows an
// interval, the holder's thread state, a flag and a count. The state holds its thread's pthread_t.
#include "tool/explain/waits/graph.h"

enum { CONDITION_WORDS = 6, STATE_WORDS = 32, LONGEST_INTERVAL = 1000000000 };

struct gil_head {
    uint64_t interval, holder;
    uint32_t is_locked, padding;
    uint64_t switches;
};

static struct wait_node *holder_of(struct wait_graph *graph, const struct wait_node *node,
                                   uint64_t condition)
{
    struct gil_head gil;
    uint64_t state[STATE_WORDS];
    if (!wait_read(graph, node, condition - sizeof gil, &gil, sizeof gil) || gil.is_locked != 1 ||
        gil.interval > LONGEST_INTERVAL || !gil.switches ||
        !wait_read(graph, node, gil.holder, state, sizeof state))
        return NULL;
    for (size_t i = 0; i < STATE_WORDS; i++) {
        struct wait_node *thread = state[i] ? wait_graph_thread_at(graph, state[i]) : NULL;
        if (thread)
            return thread;
    }
    return NULL;
}

// The frame of the interpreter that asked for a timed wait, or NULL.
static const struct stack_frame *asking_frame(struct wait_graph *graph,
                                              const struct wait_node *node)
{
    const struct stack_frame *frame = wait_frame_within(node, "take_gil");
    if (frame)
        return frame;
    frame = wait_frame_within(node, "pthread_cond_timedwait");
    frame = frame ? frame->caller : NULL;
    if (!frame || !frame->place || stack_frame_function(frame))
        return NULL;
    return module_own_symbol(frame->place->module, SHT_DYNSYM, "Py_GetVersion") ? frame : NULL;
}

// Between two waits, the variable's address is in a register of one of the frames.
static struct wait_node *holder_by_registers(struct wait_graph *graph, const struct wait_node *node,
                                             const struct stack_frame *asking)
{
    const struct arch *arch = graph->space->arch;
    struct wait_node *holder = NULL;
    uint64_t value;
    for (const struct stack_frame *frame = node->frame; frame != asking->caller;
         frame = frame->caller)
        for (unsigned i = 0; !holder && i < arch->register_count; i++)
            if (arch->callee_saved >> i & 1 && registers_get(&frame->frame.registers, i, &value))
                holder = holder_of(graph, node, value);
    return holder;
}

bool gil_edge(struct wait_graph *graph, struct wait_node *node)
{
    const struct stack_frame *asking =
        graph->space->arch->word_size == 8 ? asking_frame(graph, node) : NULL;
    struct wait_node *holder = NULL;
    if (!asking)
        return false;
    for (uint64_t i = 0; node->futex.is_timed && !holder && i < CONDITION_WORDS; i++)
        holder = holder_of(graph, node, align_down(node->futex.address, 8) - 8 * i);
    bool is_between_waits = !holder;
    holder = holder ?: holder_by_registers(graph, node, asking);
    if (!holder || holder == node)
        return false;
    const struct snapshot *snapshot = graph->space->snapshot;
    wait_add_releaser(graph, node, holder);
    node->kind = WAIT_GIL;
    node->is_closed = node->keeps_waking = true;
    node->is_read_later = is_between_waits && snapshot->may_be_stale;
    node->what = MESSAGE(graph->words, "gil-held", "Python's GIL, held by thread {holder:number}",
                         holder->tid);
    node->remedy =
        PHRASE("release-gil", "release the GIL around that wait (Py_BEGIN_ALLOW_THREADS)");
    return true;
}
