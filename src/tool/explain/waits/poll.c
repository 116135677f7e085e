// A wait on several descriptors: poll, select or epoll.
#include "tool/explain/waits/graph.h"
#include "tool/support/must.h"

#include <poll.h>

enum { POLLED_LIMIT = 1024, DESCRIBED = 3 };

typedef VECTOR(struct pollfd) polled;

static void read_poll(struct wait_graph *graph, const struct wait_node *node, polled *out)
{
    struct pollfd all[POLLED_LIMIT];
    size_t count = min_u64(node->sleep.arguments[1], POLLED_LIMIT);
    if (wait_read(graph, node, node->sleep.arguments[0], all, count * sizeof *all))
        for (size_t i = 0; i < count; i++)
            if (all[i].fd >= 0)
                must_push(graph->arena, out, all[i]);
}

static void read_select(struct wait_graph *graph, const struct wait_node *node, polled *out)
{
    uint8_t sets[2][POLLED_LIMIT / 8] = {0};
    size_t count = min_u64(node->sleep.arguments[0], POLLED_LIMIT);
    for (int i = 0; i < 2; i++)
        if (node->sleep.arguments[1 + i])
            wait_read(graph, node, node->sleep.arguments[1 + i], sets[i], (count + 7) / 8);
    for (size_t fd = 0; fd < count; fd++)
        if ((sets[0][fd / 8] | sets[1][fd / 8]) >> fd % 8 & 1)
            must_push(graph->arena, out, (struct pollfd){.fd = (int)fd});
}

static void read_epoll(struct wait_graph *graph, const struct wait_node *node, polled *out)
{
    struct held_file file;
    int own = (int)node->sleep.arguments[0];
    if (!graph->live || !held_file_read(graph->arena, node->tid, own, &file))
        must_push(graph->arena, out, (struct pollfd){.fd = own});
    else
        vector_for_each (fd, &file.watched)
            must_push(graph->arena, out, (struct pollfd){.fd = *fd});
}

static bool polls_for_ever(const struct wait_node *node)
{
    uint64_t timeout = node->sleep.arguments[2];
    return node->call == CALL_POLL ? (int)timeout < 0 : node->call == CALL_PPOLL && !timeout;
}

// Loops around poll often count on a signal to wake them, so such an edge is never sure.
bool poll_edge(struct wait_graph *graph, struct wait_node *node)
{
    polled all = {0};
    if (!node->is_asleep)
        return false;
    if (node->call == CALL_POLL || node->call == CALL_PPOLL)
        read_poll(graph, node, &all);
    else if (node->call == CALL_SELECT && node->stack)
        read_select(graph, node, &all);
    else if ((node->call == CALL_EPOLL_WAIT || node->call == CALL_EPOLL_PWAIT2) && node->stack)
        read_epoll(graph, node, &all);
    if (!all.count)
        return false;
    message_list names = {0};
    node->is_closed = graph->live && polls_for_ever(node) && all.count <= DESCRIBED;
    for (size_t i = 0; i < min_u64(all.count, DESCRIBED); i++) {
        const struct pollfd *each = &all.items[i];
        const struct message *name = NULL;
        struct held_file file;
        node->is_closed = node->is_closed &&
                          held_file_read(graph->arena, node->tid, each->fd, &file) &&
                          pipe_add_releasers(graph, node, &file, file.reads, &name);
        must_push(graph->arena, &names, name ?: descriptor_describe(graph, node, each->fd));
    }
    node->is_unsure = true;
    node->kind = WAIT_DESCRIPTOR;
    node->what = MESSAGE(graph->words, "any-descriptor",
                         "an event on {first:message}{?; on {second:message}}{?; on "
                         "{third:message}}{?; or on {more:count} more}",
                         names.items[0], names.count > 1 ? names.items[1] : NULL,
                         names.count > 2 ? names.items[2] : NULL, all.count - names.count);
    return true;
}
