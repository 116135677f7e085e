// A lock whose holder is gone: it ended, or fork did not copy it.
#include "engine/base/text.h"
#include "tool/explain/waits/graph.h"
#include "tool/target/dump/live_proc.h"

enum { DESCRIPTOR_REACH = 0x400, STARTING_FRAMES = 4 };

static const struct message *fork_remedy(void)
{
    return PHRASE("fork-without-threads",
                  "fork before any thread starts, or start a new program in the child "
                  "(posix_spawn; in Python's multiprocessing, the method \"spawn\")");
}

// Locks hold the ids of the process's own pid namespace, and a core that was taken from outside
// it has others. A thread's descriptor tells, since it holds the one that locks get.
static bool ids_are_comparable(struct wait_graph *graph, const struct wait_node *node)
{
    const struct thread_state *thread = node->stack->thread;
    bool lies_below = graph->space->arch->link_register != NO_REGISTER;
    uint32_t words[DESCRIPTOR_REACH / sizeof(uint32_t)];
    uint64_t start = thread->thread_pointer - (lies_below ? 2 * DESCRIPTOR_REACH : 0);
    size_t size = graph->space->memory.read(&graph->space->memory, start, words, sizeof words);
    for (size_t i = 0; i < size / sizeof *words; i++)
        if (words[i] == (uint32_t)(thread->inner_id ?: thread->id))
            return true;
    return false;
}

// Ids are given out in order, but they wrap around.
static bool was_before_fork(const struct wait_graph *graph, int tid)
{
    const struct snapshot *snapshot = graph->space->snapshot;
    if (snapshot->is_forked && graph->live && !snapshot->inner_pid &&
        proc_status_number(tid, "Tgid") == proc_status_number(snapshot->pid, "PPid"))
        return true;
    return snapshot->is_forked && tid < (snapshot->inner_pid ?: snapshot->pid);
}

// The thread that called fork lives on as the child's first, under another id, and may still unlock
// what it held. It is on the main stack only if it was its parent's first too.
static struct wait_node *possible_heir(struct wait_graph *graph, int tid)
{
    const struct snapshot *snapshot = graph->space->snapshot;
    struct wait_node *first =
        map_get(&graph->by_inner_id, (uint64_t)(snapshot->inner_pid ?: snapshot->pid));
    if (!first || !graph->live || snapshot->inner_pid)
        return first;
    int process = proc_status_number(tid, "Tgid");
    const struct mapping *stack =
        snapshot_mapping_at(snapshot, first->stack->thread->registers.value[snapshot->arch->sp]);
    return process && process != tid && stack && text_equal(stack->path, "[stack]") ? NULL : first;
}

static void blame_absent_holder(struct wait_graph *graph, struct wait_node *node, int tid)
{
    const struct snapshot *snapshot = graph->space->snapshot;
    bool was_read_later =
        snapshot->may_be_stale && snapshot->may_be_stale(snapshot, node->futex.address);
    if (!graph->process->is_closed || !ids_are_comparable(graph, node))
        return;
    node->is_closed = node->is_asleep && !node->futex.is_timed;
    node->is_unsure = was_read_later;
    if (was_before_fork(graph, tid)) {
        struct wait_node *heir = possible_heir(graph, tid);
        if (heir)
            wait_add_releaser(graph, node, heir);
        node->cause = MESSAGE(graph->words, "locked-at-fork",
                              "thread {holder:number} held {lock:message} when this process was "
                              "forked; fork copies no other thread, so nothing will unlock it",
                              tid, node->what);
        node->remedy = fork_remedy();
    } else {
        node->cause = MESSAGE(graph->words, "holder-ended",
                              "thread {holder:number} ended without unlocking {lock:message}", tid,
                              node->what);
        node->remedy = PHRASE("unlock-on-every-path",
                              "unlock it on every way out of that thread, cancellation included");
    }
}

// A lock in shared memory may be held by any process.
static struct wait_node *find_in_other_process(struct wait_graph *graph, struct wait_node *node,
                                               int tid)
{
    if (!graph->live || proc_inner_id(node->pid))
        return NULL;
    struct wait_node *holder = wait_graph_other_thread(graph, tid);
    if (!holder && !node->futex.is_timed) { // or else it is in a pid namespace that we cannot see
        node->is_closed = node->is_unsure = true;
        node->cause = MESSAGE(graph->words, "shared-holder-ended",
                              "thread {holder:number}, of a process that shares {lock:message}, "
                              "seems to have ended without unlocking it",
                              tid, node->what);
        node->remedy = PHRASE("make-it-robust", "make it robust (pthread_mutexattr_setrobust)");
    }
    return holder;
}

struct wait_node *lock_find_holder(struct wait_graph *graph, struct wait_node *node, int tid)
{
    bool is_shared = !node->futex.is_local;
    struct wait_node *holder = NULL;
    if (node->stack ||
        (is_shared && !proc_inner_id(node->pid) && !graph->space->snapshot->inner_pid))
        holder = map_get(&graph->by_inner_id, (uint64_t)tid);
    if (!holder && is_shared)
        holder = find_in_other_process(graph, node, tid);
    else if (!holder && node->stack)
        blame_absent_holder(graph, node, tid);
    if (holder) {
        wait_add_releaser(graph, node, holder);
        node->is_closed = !node->futex.is_timed;
    }
    return holder;
}

static bool is_in_handler(const struct wait_node *node)
{
    for (const struct stack_frame *frame = node->frame; frame; frame = frame->caller)
        if (frame->frame.trampoline)
            return true;
    return false;
}

void lock_leave_to_anyone(struct wait_graph *graph, struct wait_node *node)
{
    if (!node->stack || !node->is_asleep || node->futex.is_timed || !node->futex.is_local)
        return;
    wait_add_releaser(graph, node, graph->process);
    node->is_closed = node->is_unowned = true;
    if (graph->threads.count > 1 || node->kind == WAIT_CONDITION)
        return;
    if (is_in_handler(node)) {
        node->cause = MESSAGE(graph->words, "locked-under-handler",
                              "a signal handler waits for {lock:message}, and the code that it "
                              "interrupted cannot go on to unlock it",
                              node->what);
        node->remedy =
            PHRASE("keep-handlers-safe", "in a handler, call only what signal-safety(7) lists");
    } else if (graph->space->snapshot->is_forked) {
        node->cause = message_uncertain_if(
            graph->words,
            MESSAGE(graph->words, "lone-after-fork",
                    "its only thread waits for {lock:message}: most likely another held that when "
                    "this process was forked, and fork copies no other thread",
                    node->what),
            true);
        node->remedy = fork_remedy();
    }
}

static bool is_openmp(const struct stack_frame *frame)
{
    return wait_frame_is_in(frame, "libgomp") || wait_frame_has_name(frame, "GOMP_") ||
           wait_frame_has_name(frame, "gomp_");
}

// A thread that has hardly begun may be about to join the team.
static bool may_be_in_team(const struct wait_node *node)
{
    vector_for_each (frame, &node->stack->frames)
        if (is_openmp(*frame))
            return true;
    return node->stack->stop != STOP_OUTERMOST ||
           (!node->is_asleep && node->stack->frames.count <= STARTING_FRAMES);
}

// An idle member of a team has only OpenMP's frames above those that start every thread.
static bool leads_team(const struct wait_node *node)
{
    size_t outside = 0;
    vector_for_each (frame, &node->stack->frames)
        outside = is_openmp(*frame) ? 0 : outside + !wait_frame_is_in(*frame, "libc.so");
    return outside > 0 && node->tid == node->pid;
}

bool lost_team_edge(struct wait_graph *graph, struct wait_node *node)
{
    if (!graph->space->snapshot->is_forked || !is_openmp(node->frame) || !node->is_asleep ||
        node->futex.is_timed || !wait_futex_is_unchanged(graph, node) || !leads_team(node))
        return false;
    vector_for_each (other, &graph->threads)
        if (other != node && may_be_in_team(other))
            return false;
    node->kind = WAIT_THREAD;
    node->is_closed = graph->process->is_closed;
    node->what = PHRASE("openmp-team", "the other threads of its OpenMP team");
    node->cause = PHRASE("team-lost-in-fork",
                         "it waits for OpenMP threads that did not survive fork: its parent had "
                         "used OpenMP, and libgomp still counts on that team");
    node->remedy = fork_remedy();
    return true;
}
