// A pipe without a name. Only those who have its other end can end a wait on it.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/explain/waits/graph.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define BIT_OF(signal) (UINT64_C(1) << ((signal)-1))

// A thread that we stopped in its wait is not woken when the wait could end.
static bool is_ready(const struct held_file *file, bool reads)
{
    char name[32];
    buffer_printf(name, sizeof name, "fd/%d", file->fd);
    int copy = open(proc_path(file->pid, name).text,
                    (reads ? O_RDONLY : O_WRONLY) | O_NONBLOCK | O_CLOEXEC);
    copy = copy >= 0 ? copy : held_file_borrow(file->pid, file->fd);
    struct pollfd question = {.fd = copy, .events = reads ? POLLIN : POLLOUT};
    bool is_ready = copy < 0 || poll(&question, 1, 0) != 0;
    if (copy >= 0)
        close(copy);
    return is_ready;
}

// An end is mostly handed down, so a parent or child that we may not look into could have one.
static bool has_hidden_relative(struct wait_graph *graph, const held_files *ends)
{
    struct map holders = {0}, parents = {0};
    for (size_t i = 0; graph->census.hidden.count && i < ends->count; i++) {
        int pid = ends->items[i].pid;
        must(map_put(graph->arena, &holders, (uint64_t)pid, graph));
        must(map_put(graph->arena, &parents, (uint64_t)proc_status_number(pid, "PPid"), graph));
    }
    vector_for_each (hidden, &graph->census.hidden)
        if (map_get(&parents, (uint64_t)hidden->pid) || map_get(&holders, (uint64_t)hidden->parent))
            return true;
    return graph->census.is_cut_short;
}

// A process may hold both ends on purpose, so that its signal handlers can wake it. Python always
// catches SIGINT, so beside other holders that one says nothing.
static bool may_await_signal(const struct wait_node *node, bool holds_both, bool is_alone)
{
    static const uint64_t faults =
        BIT_OF(SIGSEGV) | BIT_OF(SIGBUS) | BIT_OF(SIGILL) | BIT_OF(SIGFPE) | BIT_OF(SIGABRT);
    static const uint64_t libcs = BIT_OF(__SIGRTMIN) | BIT_OF(__SIGRTMIN + 1);
    uint64_t caught = proc_caught_signals(node->tid) & ~(faults | libcs);
    return caught & BIT_OF(SIGALRM) || (holds_both && caught & ~(is_alone ? 0 : BIT_OF(SIGINT)));
}

bool pipe_add_releasers(struct wait_graph *graph, struct wait_node *node,
                        const struct held_file *file, bool reads, const struct message **what)
{
    if (!text_starts_with(file->name, "pipe:["))
        return false;
    held_files ends = file_census_find(graph->arena, &graph->census, file->name);
    wait_nodes holders = {0};
    struct map listed = {0};
    bool holds_both = false;
    for (size_t i = ends.count; i-- > 0;) {
        const struct held_file *end = &ends.items[i];
        if (!(reads ? end->writes : end->reads) || map_get(&listed, (uint64_t)end->pid))
            continue;
        struct wait_node *holder = wait_graph_process(graph, end->pid);
        must(map_put(graph->arena, &listed, (uint64_t)end->pid, holder));
        must_push(graph->arena, &holders, holder);
        wait_add_releaser(graph, node, holder);
        holds_both |= holder->pid == node->pid;
    }
    if (!holders.count)
        return false;
    bool are_all = !has_hidden_relative(graph, &ends), is_blocked = !is_ready(file, reads);
    *what = MESSAGE(graph->words, "pipe-held",
                    "fd {fd:number}, a {?{is_full:flag}full }pipe that {?{are_all:flag}only "
                    "}{holders:message} can {access:word}",
                    file->fd, !reads && is_blocked, are_all, wait_nodes_name(graph, &holders),
                    reads ? "write" : "read");
    node->is_unsure |= !are_all || may_await_signal(node, holds_both, holders.count == 1);
    node->remedy = reads
                       ? PHRASE("close-write-ends", "close the pipe's write end in every process "
                                                    "that has nothing more to write")
                       : PHRASE("drain-before-waiting",
                                "read the pipe while its writer runs, before waiting for anything "
                                "else (in Python, communicate())");
    return is_blocked;
}
