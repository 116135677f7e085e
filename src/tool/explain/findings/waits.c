// What each thread waits for, from the graph in explain/waits/. A deadlock becomes the crash of a
// process that has none. What is unsure is said only of a process that is known to be in trouble.
#include "tool/explain/explain.h"
#include "tool/explain/waits/graph.h"
#include "tool/support/must.h"

enum { DESCRIBED_WAITS = 8, DESCRIBED_BUSY = 4 };

extern const struct explainer source_explainer;

static enum thread_activity state_of(const struct wait_graph *graph, const struct wait_node *node)
{
    const struct thread_state *thread = node->stack->thread;
    if (node->busy_percent)
        return THREAD_RUNNING;
    if (node->is_asleep || node->keeps_waking)
        return node->call == CALL_SLEEP ? THREAD_SLEEPING : THREAD_BLOCKED;
    if (snapshot_is_kernel_worker(graph->space->snapshot, thread))
        return THREAD_UNKNOWN;
    // An emulator's core says of no thread that it is in a system call.
    return graph->live || thread->vectors ? THREAD_RUNNING : THREAD_UNKNOWN;
}

static void fill_threads(struct wait_graph *graph)
{
    struct report_process *process = graph->analysis->process;
    vector_for_each (node, &graph->threads) {
        struct report_thread *thread = &process->threads.items[node - graph->threads.items];
        thread->waits_for = node->what;
        thread->wait_kind = node->what ? node->kind : WAIT_NONE;
        thread->state = graph->only_locks ? THREAD_UNKNOWN : state_of(graph, node);
        thread->cpu_percent = node->busy_percent;
    }
}

static void describe_wait(struct wait_graph *graph, const struct wait_node *node)
{
    if (node->what && node->stack)
        ADD_DETAIL(graph->analysis, "thread-waits",
                   "thread {thread:number} waits for {what:message}", node->tid, node->what);
    else if (node->what)
        ADD_DETAIL(graph->analysis, "other-waits", "{who:message} waits for {what:message}",
                   wait_node_name(graph, node), node->what);
}

static size_t process_count(struct wait_graph *graph, const wait_nodes *knot)
{
    struct map seen = {0};
    vector_for_each (node, knot)
        must(map_put(graph->arena, &seen, (uint64_t)(*node)->pid, *node));
    return seen.count;
}

static const struct message *summary_of(struct wait_graph *graph, const wait_nodes *knot)
{
    size_t processes = process_count(graph, knot);
    bool is_unowned = false;
    vector_for_each (node, knot) {
        if ((*node)->cause)
            return (*node)->cause;
        is_unowned |= (*node)->is_unowned;
    }
    if (processes > 1)
        return MESSAGE(graph->words, "processes-deadlocked",
                       "{processes:count} processes wait for each other", processes);
    if (is_unowned && knot->count > 1)
        return MESSAGE(graph->words, "all-threads-wait",
                       "all {threads:count} threads wait, with no time-out, so none is left to "
                       "wake another",
                       knot->count);
    if (knot->count == 1)
        return PHRASE("waits-for-itself", "a thread waits for what only it could give");
    return MESSAGE(graph->words, "deadlock", "{threads:count} threads wait for each other",
                   knot->count);
}

// How likely this wait is to be the one at fault.
static int blame_of(const struct wait_node *node)
{
    if (!node || !node->remedy)
        return 0;
    return node->cause || node->kind == WAIT_GIL || node->call == CALL_WRITE ? 3
           : node->kind == WAIT_THREAD                                       ? 1
                                                                             : 2;
}

static const struct message *remedy_of(const wait_nodes *knot)
{
    const struct wait_node *adviser = NULL;
    bool has_only_locks = true;
    vector_for_each (node, knot) {
        has_only_locks &= wait_is_for_lock((*node)->kind);
        if (blame_of(*node) > blame_of(adviser))
            adviser = *node;
    }
    if (adviser)
        return adviser->remedy;
    return has_only_locks && knot->count > 1
               ? PHRASE("order-locks", "have every thread take these locks in the same order")
               : NULL;
}

static void describe_knot(struct wait_graph *graph, const wait_nodes *knot, bool is_sure)
{
    struct analysis *a = graph->analysis;
    const struct message *summary = summary_of(graph, knot), *remedy = remedy_of(knot);
    struct report_crash *crash = a->process->crash;
    if (!is_sure)
        analysis_add_detail(
            a, message_uncertain_if(a->arena,
                                    MESSAGE(a->arena, "may-be-deadlocked",
                                            "it may be deadlocked: {deadlock:message}", summary),
                                    true));
    else if (crash->summary && crash->kind != CRASH_HANG)
        ADD_DETAIL(a, "was-deadlocked", "it was deadlocked: {deadlock:message}", summary);
    else
        analysis_conclude(a, CRASH_DEADLOCK, summary);
    for (size_t i = 0; i < min_u64(knot->count, DESCRIBED_WAITS); i++)
        describe_wait(graph, knot->items[i]);
    if (remedy && crash->summary == summary)
        analysis_advise(a, NO_MODULE, summary, remedy);
    else if (remedy)
        analysis_advise(a, NO_MODULE, PHRASE("if-deadlocked", "to end the deadlock"), remedy);
}

// Returns the busiest, or NULL.
static const struct wait_node *describe_busy_threads(struct wait_graph *graph)
{
    const struct wait_node *busiest = NULL;
    size_t count = 0;
    vector_for_each (node, &graph->threads) {
        if (!node->busy_percent)
            continue;
        if (!busiest || node->busy_percent > busiest->busy_percent)
            busiest = node;
        if (count++ < DESCRIBED_BUSY)
            ADD_DETAIL(graph->analysis, "thread-busy",
                       "thread {thread:number} spins or computes: it never sleeps, and uses "
                       "{percent:number}% of a processor",
                       node->tid, node->busy_percent);
    }
    return busiest;
}

// Those who wait on a condition are mostly an idle pool, and of many alike one is enough.
static void describe_blocked_threads(struct wait_graph *graph)
{
    struct map told = {0};
    vector_for_each (node, &graph->threads) {
        if (!node->what || told.count == DESCRIBED_WAITS ||
            (node->kind == WAIT_CONDITION && node != graph->threads.items))
            continue;
        uint64_t key = message_hash(0, node->what);
        if (!map_get(&told, key))
            describe_wait(graph, node);
        must(map_put(graph->arena, &told, key, node));
    }
}

// The first thread is the one that a signature is made from, and whose source is shown.
static void put_first(struct analysis *a, size_t index)
{
    struct report_thread *threads = a->process->threads.items, thread = threads[index];
    struct stack stack = a->stacks[index];
    memmove(threads + 1, threads, index * sizeof *threads);
    memmove(a->stacks + 1, a->stacks, index * sizeof *a->stacks);
    threads[0] = thread;
    a->stacks[0] = stack;
    a->process->crash->frame = thread.frames.count ? 0 : NO_FRAME;
    const struct report_frame *own = report_first_own_frame(a->process, threads, 0);
    if (own && !report_frame_is_library(a->process, own))
        source_explainer.explain(a);
}

static void explain_waits(struct analysis *a)
{
    struct report_process *process = a->process;
    bool was_alive = !process->crash,
         was_killed =
             !was_alive && (process->crash->kind == CRASH_KILLED || wait_interrupted_frame(a));
    struct wait_graph graph;
    if (!process->threads.count)
        return;
    wait_graph_build(&graph, a, !was_alive && !was_killed);

    const struct message *overdue = was_alive && graph.live ? graph.live->overdue : NULL;
    wait_nodes knot = wait_graph_find_knot(&graph, false);
    fill_threads(&graph);
    bool is_sure = knot.count && !(knot.items[0]->cause && knot.items[0]->cause->uncertain);
    if (!knot.count && (overdue || was_killed))
        knot = wait_graph_find_knot(&graph, true);
    if (!is_sure && !overdue && !was_killed)
        return;
    if (was_alive) {
        process->crash = must(report_crash_new(a->arena, CRASH_HANG));
        process->crash->summary = overdue;
    }
    const struct wait_node *first = knot.count ? knot.items[0] : NULL;
    if (knot.count)
        describe_knot(&graph, &knot, is_sure);
    if (overdue && !is_sure)
        first = describe_busy_threads(&graph) ?: first;
    if (overdue && !knot.count)
        describe_blocked_threads(&graph);
    if (was_alive)
        put_first(a, first ? (size_t)(first - graph.threads.items) : 0);
}

// It comes late, as it reorders the threads.
const struct explainer waits_explainer = {
    .order = 1000, .needs_no_fault = true, .explain = explain_waits};
