// pthread_once, which libstdc++'s call_once uses, libc++'s own, and Rust's Once. None notes who
// runs the routine. But that thread called it from the very function in which the others wait, and
// that frame has kept the address of the flag, which it must set afterwards.
#include "tool/explain/code_scan.h"
#include "tool/explain/explain.h"
#include "tool/explain/waits/graph.h"

enum { STATE_MASK = 3, IN_PROGRESS = 1, FRAME_WORDS = 64 };

static const char libcxx_once[] = "::__call_once";

static const struct stack_frame *waiting_frame(const struct wait_node *node)
{
    static const char *const names[] = {"pthread_once_slow", "pthread_once_full",
                                        "futex::Once::call", libcxx_once};
    for (size_t i = 0; i < COUNT(names); i++) {
        const struct stack_frame *frame = wait_frame_within(node, names[i]);
        if (frame)
            return frame;
    }
    return NULL;
}

static bool keeps_address(struct space *space, const struct stack_frame *frame, uint64_t address)
{
    const struct arch *arch = space->arch;
    uint64_t value, at = frame->frame.registers.value[arch->sp];
    vector_for_each (call, &frame->place->calls)
        if (explain_parameter(space, frame, call, "once_control", &value))
            return value == address;
    for (unsigned i = 0; i < arch->register_count; i++)
        if (arch->callee_saved >> i & 1 && registers_get(&frame->frame.registers, i, &value) &&
            value == address)
            return true;
    for (int i = 0; i < FRAME_WORDS && at < frame->frame.cfa; i++, at += arch->word_size)
        if (space_read_word(space, at, &value) && value == address)
            return true;
    return false;
}

// A frame that waits is at the waiter's own address, and one that runs the routine is not.
static bool runs_routine(struct wait_graph *graph, const struct wait_node *thread, uint64_t address,
                         const struct stack_frame *waiting)
{
    uint64_t start, end;
    if (!function_bounds(waiting->place->module, waiting->place->address, &start, &end))
        return false;
    vector_for_each (each, &thread->stack->frames) {
        const struct stack_frame *frame = *each;
        if (frame->frame.is_return_address && frame->frame.pc != waiting->frame.pc &&
            frame->place && frame->place->address - start < end - start &&
            keeps_address(graph->space, frame, address))
            return true;
    }
    return false;
}

bool once_edge(struct wait_graph *graph, struct wait_node *node)
{
    uint64_t address = node->futex.address;
    if (!address || !node->stack || node->futex.is_timed || !wait_futex_is_unchanged(graph, node))
        return false;
    const struct stack_frame *named = waiting_frame(node);
    const struct stack_frame *waiting = named ?: node->frame;
    if (!named && (!wait_frame_is_in(waiting, "libc.so") || stack_frame_function(waiting) ||
                   (node->futex.expected & STATE_MASK) != IN_PROGRESS))
        return false;
    if (named &&
        wait_frame_has_name(named, libcxx_once) && // where all flags share one condition variable
        !(address = wait_first_argument(graph, named->caller)))
        return false;
    const wait_nodes *runners = wait_graph_search(graph, runs_routine, address, waiting);
    for (size_t i = 0; runners && i < runners->count; i++)
        wait_add_releaser(graph, node, runners->items[i]);
    if (!named && !node->releasers.count)
        return false;
    node->kind = WAIT_ONCE;
    node->what = lock_describe(graph, node, PHRASE("once-flag", "once-flag"), address, 4);
    node->remedy = PHRASE("once-routine-waits", "the routine must not wait for anything that needs "
                                                "it to have ended, itself included");
    if (!node->releasers.count) {
        lock_leave_to_anyone(graph, node);
        return true;
    }
    node->is_closed = true;
    node->what = MESSAGE(graph->words, "once-running",
                         "{flag:message}, whose routine {runner:message} is running", node->what,
                         wait_nodes_name(graph, &node->releasers));
    return true;
}
