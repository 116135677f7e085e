// Makes the nodes, and has each kind of edge look at each thread.
#include "tool/explain/waits/graph.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <errno.h>
#include <linux/futex.h>

enum {
    OTHER_THREAD_LIMIT = 4096,
    FUTEX_COMMAND = 0x7f,
    LOCK_PI_BY_CLOCK = 13,
    RESTART_FIRST = 512, // the kernel's own results for an interrupted call
    RESTART_LAST = 516,
};

// The more particular come first: the GIL and a static's guard are built on other locks.
static edge_finder *const lock_edges[] = {
    gil_edge, static_guard_edge, rwlock_edge, mutex_edge, join_edge, once_edge, stream_lock_edge,
};
static edge_finder *const other_edges[] = {
    lost_team_edge, unowned_edge, file_lock_edge, child_edge, descriptor_edge, poll_edge,
};

static struct wait_node *new_node(struct wait_graph *graph, int pid, int tid)
{
    struct wait_node *node = must(arena_new(graph->arena, struct wait_node));
    *node = (struct wait_node){.pid = pid, .tid = tid};
    must_push(graph->arena, &graph->all, node);
    return node;
}

// A wait with a time-out that a signal or a tracer woke goes on under another number.
static enum call_kind restarted_call(const struct wait_node *node)
{
    return wait_frame_within(node, "poll")        ? CALL_POLL
           : wait_frame_within(node, "nanosleep") ? CALL_SLEEP
           : wait_frame_within(node, "futex") || wait_frame_within(node, "pthread_") ||
                   wait_frame_within(node, "sem_")
               ? CALL_FUTEX
               : CALL_OTHER;
}

static void read_call(struct wait_node *node, enum call_kind call)
{
    const uint64_t *arguments = node->sleep.arguments;
    node->call = call == CALL_RESTART ? restarted_call(node) : call;
    unsigned command = arguments[1] & FUTEX_COMMAND;
    if (node->call == CALL_FUTEX && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ||
                                     command == FUTEX_LOCK_PI || command == LOCK_PI_BY_CLOCK))
        node->futex = (struct futex_wait){
            .address = arguments[0],
            .expected = (uint32_t)arguments[2],
            .is_private = arguments[1] & FUTEX_PRIVATE_FLAG,
            .is_local = arguments[1] & FUTEX_PRIVATE_FLAG,
            .is_timed = arguments[3] != 0,
        };
}

static bool read_result(const struct arch *arch, const struct registers *registers, uint64_t *out)
{
    for (unsigned i = 0; i < arch->register_count; i++)
        if (arch->registers[i].prstatus_slot == arch->syscalls.result_slot)
            return registers_get(registers, i, out);
    return false;
}

static bool call_has_returned(const struct live_sleep *call, const struct registers *registers)
{
    uint64_t value;
    if (!call->arch->syscalls.can_restart || !read_result(call->arch, registers, &value))
        return false;
    int64_t code = -sign_extend(value, call->arch->word_size);
    return code != EINTR && (code < RESTART_FIRST || code > RESTART_LAST) &&
           !live_write_was_cut_short(call, -code);
}

static bool read_arguments(struct wait_node *node, const struct registers *registers)
{
    for (unsigned i = 0; i < CALL_ARGUMENTS; i++)
        if (!arch_call_argument(node->sleep.arch, registers, i, &node->sleep.arguments[i]))
            return false;
    return true;
}

static void read_own_call(struct wait_node *node)
{
    const struct thread_state *thread = node->stack->thread;
    node->frame =
        node->stack->frames.count ? analysis_past_vdso(node->stack->frames.items[0]) : NULL;
    if (!thread->in_system_call || !read_arguments(node, &thread->registers))
        return;
    read_call(node, arch_call_kind(node->sleep.arch, thread->system_call));
    node->is_asleep = !call_has_returned(&node->sleep, &thread->registers);
}

const struct stack_frame *wait_interrupted_frame(const struct analysis *a)
{
    const struct stack_frame *frame = a->fault.has_sender ? analysis_fault_frame(a) : NULL;
    if (!snapshot_is_sender(a->space->snapshot, &a->fault))
        return a->fault_frame > 0 ? frame : NULL;
    while (frame && !frame->frame.trampoline)
        frame = frame->caller;
    return frame ? frame->caller : NULL;
}

static bool is_call_at(struct space *space, uint64_t address)
{
    struct bytes wanted = space->arch->syscalls.call_instruction;
    uint8_t code[LONGEST_CALL];
    return memory_read(&space->memory, address, code, wanted.size) &&
           bytes_equal(wanted, (struct bytes){code, wanted.size});
}

// A watchdog's signal may have gone to a crash handler. The wait that it broke into is either set
// to be made again, with its number where the result would be, or has failed with EINTR.
static void read_interrupted_call(struct space *space, struct wait_node *node,
                                  const struct stack_frame *frame)
{
    const struct arch *arch = space->arch;
    uint64_t result, pc = frame->frame.pc;
    node->frame = analysis_past_vdso(frame);
    if (!arch->syscalls.can_restart || !read_result(arch, &frame->frame.registers, &result) ||
        !read_arguments(node, &frame->frame.registers))
        return;
    bool has_failed = sign_extend(result, arch->word_size) == -EINTR;
    node->is_asleep =
        is_call_at(space, has_failed ? pc - arch->syscalls.call_instruction.size : pc);
    if (node->is_asleep)
        read_call(node, has_failed ? CALL_RESTART : arch_call_kind(arch, result));
}

// Memory that processes share is always mapped from some file, if only /dev/zero.
static bool may_be_shared(const struct space *space, uint64_t address)
{
    const struct mapping *mapping = snapshot_mapping_at(space->snapshot, address);
    return !mapping || (mapping->path && !space_module_at(space, address) &&
                        !word_is_listed(mapping->path, "[heap] [stack]"));
}

static void add_own_thread(struct wait_graph *graph, struct wait_node *node,
                           const struct stack *stack)
{
    const struct thread_state *thread = stack->thread;
    const struct arch *arch = graph->space->arch;
    *node = (struct wait_node){
        .pid = graph->process->pid,
        .tid = thread->id,
        .stack = stack,
        .sleep = {.arch = arch, .number = thread->system_call},
    };
    const struct stack_frame *interrupted =
        stack == graph->analysis->stacks ? wait_interrupted_frame(graph->analysis) : NULL;
    if (interrupted)
        read_interrupted_call(graph->space, node, interrupted);
    else
        read_own_call(node);
    node->futex.is_local |=
        node->futex.address && !may_be_shared(graph->space, node->futex.address);
    struct live_activity *activity =
        graph->live ? map_get(&graph->live->activities, (uint64_t)node->tid) : NULL;
    node->busy_percent = activity ? live_activity_share(node->tid, activity) : 0;
    must_push(graph->arena, &graph->all, node);
    must(map_put(graph->arena, &graph->by_inner_id, (uint64_t)(thread->inner_id ?: thread->id),
                 node));
    must(map_put(graph->arena, &graph->by_descriptor, thread->thread_pointer / DESCRIPTOR_SIZE,
                 node));
    wait_add_releaser(graph, graph->process, node);
}

struct wait_node *wait_graph_other_thread(struct wait_graph *graph, int tid)
{
    struct wait_node *node = map_get(&graph->other_threads, (uint64_t)tid);
    if (node || proc_has_exited(tid))
        return node;
    node = new_node(graph, proc_status_number(tid, "Tgid"), tid);
    must(map_put(graph->arena, &graph->other_threads, (uint64_t)tid, node));
    node->is_asleep =
        graph->other_threads.count <= OTHER_THREAD_LIMIT && live_sleep_read(tid, &node->sleep);
    if (node->is_asleep)
        read_call(node, arch_call_kind(node->sleep.arch, node->sleep.number));
    return node;
}

struct wait_node *wait_graph_process(struct wait_graph *graph, int pid)
{
    struct wait_node *node = map_get(&graph->other_processes, (uint64_t)pid);
    if (node)
        return node;
    int leader = proc_status_number(pid, "Tgid") ?: pid;
    if (leader == graph->process->pid)
        return graph->process;
    node = new_node(graph, leader, 0);
    must(map_put(graph->arena, &graph->other_processes, (uint64_t)pid, node));
    id_list threads = proc_threads(graph->arena, pid);
    vector_for_each (tid, &threads) {
        struct wait_node *thread = wait_graph_other_thread(graph, *tid);
        if (!thread)
            continue;
        wait_add_releaser(graph, node, thread);
        if (!thread->is_asleep) // which settles it
            break;
    }
    node->is_closed = node->releasers.count > 0;
    return node;
}

void wait_add_releaser(struct wait_graph *graph, struct wait_node *node, struct wait_node *releaser)
{
    if (releaser->waiters.count && releaser->waiters.items[releaser->waiters.count - 1] == node)
        return;
    must_push(graph->arena, &node->releasers, releaser);
    must_push(graph->arena, &releaser->waiters, node);
}

static void find_edge(struct wait_graph *graph, struct wait_node *node)
{
    // Go's scheduler waits on behalf of goroutines, which tell their own story.
    if (wait_frame_within(node, "runtime.futexsleep") || wait_frame_within(node, "runtime.netpoll"))
        return;
    for (size_t i = 0; i < COUNT(lock_edges); i++)
        if (lock_edges[i](graph, node))
            return;
    for (size_t i = 0; !graph->only_locks && i < COUNT(other_edges); i++)
        if (other_edges[i](graph, node))
            return;
}

static bool may_lack_threads(const struct snapshot *snapshot)
{
    vector_for_each (gap, &snapshot->incomplete)
        if (message_is(*gap, "core-notes-damaged") || message_is(*gap, "memory-read-later"))
            return true;
    return false;
}

void wait_graph_build(struct wait_graph *graph, struct analysis *analysis, bool only_locks)
{
    struct space *space = analysis->space;
    size_t count = analysis->process->threads.count;
    *graph = (struct wait_graph){
        .analysis = analysis,
        .space = space,
        .arena = space->arena,
        .words = analysis->arena,
        .live = live_of(space->snapshot),
        .only_locks = only_locks,
        .threads.items = must(arena_array(space->arena, struct wait_node, count + 1)),
        .threads.count = count,
    };
    graph->process = new_node(graph, space->snapshot->pid, 0);
    graph->process->is_closed = !may_lack_threads(space->snapshot);
    for (size_t i = 0; i < count; i++)
        add_own_thread(graph, &graph->threads.items[i], &analysis->stacks[i]);
    for (size_t i = 0; i < graph->all.count; i++) // which grows as edges lead to other processes
        if (graph->all.items[i]->tid)
            find_edge(graph, graph->all.items[i]);
}
