// Finds the threads that are stuck, and among them those that are the reason.
#include "tool/explain/waits/graph.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <unistd.h>

enum { SEARCH_LIMIT = 256, SETTLING_MICROSECONDS = 1000 };
static const double settling_time = 0.5; // seconds, for a thread that we stopped to sleep again

// Whoever waits for one that can go on, can.
static void mark_stuck(struct wait_graph *graph, bool trusts_unsure)
{
    wait_nodes free = {0};
    vector_for_each (each, &graph->all) {
        struct wait_node *node = *each;
        node->reached = node->reaches_back = node->explored = 0;
        node->is_stuck = node->is_closed && (trusts_unsure || !node->is_unsure);
        if (!node->is_stuck)
            must_push(graph->arena, &free, node);
    }
    for (size_t i = 0; i < free.count; i++) {
        vector_for_each (waiter, &free.items[i]->waiters) {
            if ((*waiter)->is_stuck)
                must_push(graph->arena, &free, *waiter);
            (*waiter)->is_stuck = false;
        }
    }
}

// Lists all that it waits for, nearest first, and marks those of them that also wait for it.
static wait_nodes explore(struct wait_graph *graph, struct wait_node *start, size_t mark)
{
    wait_nodes ahead = {0}, behind = {0};
    start->reached = start->reaches_back = mark;
    must_push(graph->arena, &ahead, start);
    must_push(graph->arena, &behind, start);
    for (size_t i = 0; i < ahead.count; i++) {
        ahead.items[i]->explored = true;
        vector_for_each (next, &ahead.items[i]->releasers) {
            if ((*next)->reached != mark)
                must_push(graph->arena, &ahead, *next);
            (*next)->reached = mark;
        }
    }
    for (size_t i = 0; i < behind.count; i++) {
        vector_for_each (next, &behind.items[i]->waiters) {
            if ((*next)->reached != mark || (*next)->reaches_back == mark)
                continue;
            (*next)->reaches_back = mark;
            must_push(graph->arena, &behind, *next);
        }
    }
    return ahead;
}

// Follows the edges until none leads anywhere from which there is no way back.
static wait_nodes descend(struct wait_graph *graph, struct wait_node *start, size_t *searches)
{
    while (++*searches < SEARCH_LIMIT) {
        wait_nodes ahead = explore(graph, start, *searches);
        struct wait_node *deeper = NULL;
        vector_for_each (node, &ahead)
            if ((*node)->reaches_back != *searches)
                deeper = *node;
        if (!deeper)
            return ahead;
        start = deeper;
    }
    return (wait_nodes){0};
}

static bool still_sleeps(const struct wait_node *node, double deadline)
{
    struct live_sleep now;
    while (!live_sleep_read(node->tid, &now)) {
        if (proc_has_exited(node->tid) || monotonic_seconds() > deadline || !node->stack)
            return false;
        usleep(SETTLING_MICROSECONDS);
    }
    return (now.number == node->sleep.number ||
            arch_call_kind(now.arch, now.number) == CALL_RESTART) &&
           now.arguments[0] == node->sleep.arguments[0];
}

// Only threads that were stopped together were seen at one instant; others may have been taking
// turns. But if none of them wakes between two rounds of looks, there was a time when all slept.
static bool is_confirmed(struct wait_graph *graph, const wait_nodes *knot)
{
    const struct snapshot *snapshot = graph->space->snapshot;
    bool was_one_instant = true;
    vector_for_each (each, knot) {
        const struct wait_node *node = *each;
        was_one_instant &= node->stack && node->kind != WAIT_DESCRIPTOR &&
                           node->kind != WAIT_FILE_LOCK && !node->is_read_later &&
                           !(node->futex.address && snapshot->may_be_stale &&
                             snapshot->may_be_stale(snapshot, node->futex.address));
    }
    if (!graph->live || was_one_instant)
        return true;
    int *sleeps = must(arena_array(graph->arena, int, knot->count));
    double deadline = monotonic_seconds() + settling_time;
    for (int round = 0; round < 3; round++) { // the first lets them settle
        for (size_t i = 0; i < knot->count; i++) {
            const struct wait_node *node = knot->items[i];
            if (node->keeps_waking)
                continue;
            int before = sleeps[i];
            if (round == 1)
                sleeps[i] = live_usage_read(node->tid).sleeps;
            if (!still_sleeps(node, round ? 0 : deadline) ||
                (round == 2 && live_usage_read(node->tid).sleeps != before))
                return false;
        }
    }
    return true;
}

static struct wait_node *first_own_thread(const wait_nodes *nodes)
{
    struct wait_node *first = NULL;
    vector_for_each (node, nodes)
        if ((*node)->stack && (!first || *node < first))
            first = *node;
    return first;
}

static wait_nodes find_knot(struct wait_graph *graph, bool trusts_unsure)
{
    size_t searches = 0;
    mark_stuck(graph, trusts_unsure);
    vector_for_each (thread, &graph->threads) {
        if (!thread->is_stuck || thread->explored)
            continue;
        wait_nodes nodes = descend(graph, thread, &searches), knot = {0};
        struct wait_node *first = first_own_thread(&nodes);
        if (!first)
            continue;
        nodes = explore(graph, first, ++searches);
        vector_for_each (node, &nodes)
            if ((*node)->tid)
                must_push(graph->arena, &knot, *node);
        if (is_confirmed(graph, &knot))
            return knot;
    }
    return (wait_nodes){0};
}

wait_nodes wait_graph_find_knot(struct wait_graph *graph, bool trusts_unsure)
{
    for (;;) {
        wait_nodes knot = find_knot(graph, trusts_unsure);
        bool may_come_loose = false;
        for (size_t i = 0; i < knot.count && !trusts_unsure && !may_come_loose; i++)
            may_come_loose = mutex_may_be_handed_off(graph, knot.items[i]);
        if (!may_come_loose)
            return knot;
    }
}
