// A wait on one descriptor, and what that descriptor is. A core knows only its number.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/explain/waits/graph.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/un.h>
#include <unistd.h>

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
    char room[sizeof(struct sockaddr_un) + 1];
};

// NULL if it has none.
static const char *address_text(struct arena *arena, const union socket_address *address)
{
    char text[INET6_ADDRSTRLEN];
    const char *path = address->room + offsetof(struct sockaddr_un, sun_path);
    if (address->any.sa_family == AF_INET && address->v4.sin_port)
        return arena_printf(arena, "%s:%d",
                            inet_ntop(AF_INET, &address->v4.sin_addr, text, sizeof text),
                            ntohs(address->v4.sin_port));
    if (address->any.sa_family == AF_INET6 && address->v6.sin6_port)
        return arena_printf(arena, "[%s]:%d",
                            inet_ntop(AF_INET6, &address->v6.sin6_addr, text, sizeof text),
                            ntohs(address->v6.sin6_port));
    if (address->any.sa_family != AF_UNIX || !(path[0] || path[1]))
        return NULL;
    return path[0] ? arena_strdup(arena, path) : arena_printf(arena, "@%s", path + 1);
}

static int option_of(int socket, int option)
{
    int value = 0;
    getsockopt(socket, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

static const struct message *describe_socket(struct wait_graph *graph, const struct held_file *file)
{
    union socket_address own = {.room = {0}}, peer = {.room = {0}};
    int copy = held_file_borrow(file->pid, file->fd);
    const char *protocol = NULL;
    bool listens = false;
    if (copy >= 0) {
        int number = option_of(copy, SO_PROTOCOL);
        getsockname(copy, &own.any, &(socklen_t){sizeof own.local});
        getpeername(copy, &peer.any, &(socklen_t){sizeof peer.local});
        bool is_internet = own.any.sa_family == AF_INET || own.any.sa_family == AF_INET6;
        listens = option_of(copy, SO_ACCEPTCONN);
        protocol = own.any.sa_family == AF_UNIX           ? "Unix"
                   : is_internet && number == IPPROTO_TCP ? "TCP"
                   : is_internet && number == IPPROTO_UDP ? "UDP"
                                                          : NULL;
        close(copy);
    }
    const char *to = address_text(graph->arena, &peer);
    return MESSAGE(graph->words, "descriptor-socket",
                   "fd {fd:number}, a {?{protocol:word} }socket{?{listens:flag} that listens}{? on "
                   "{own:text}}{? connected to {peer:text}}",
                   file->fd, protocol, listens, to ? NULL : address_text(graph->arena, &own), to);
}

const struct message *descriptor_describe(struct wait_graph *graph, const struct wait_node *node,
                                          int fd)
{
    static const char *const terminals[] = {"/dev/pts/", "/dev/tty", "/dev/console", NULL};
    static const char anonymous[] = "anon_inode:";
    struct held_file file;
    if (!graph->live || !node->stack || !held_file_read(graph->arena, node->tid, fd, &file))
        return MESSAGE(graph->words, "descriptor", "fd {fd:number}", fd);
    if (text_starts_with(file.name, "socket:"))
        return describe_socket(graph, &file);
    if (text_starts_with(file.name, "pipe:"))
        return MESSAGE(graph->words, "descriptor-pipe", "fd {fd:number}, a pipe", fd);
    if (text_starts_with(file.name, anonymous))
        file.name += strlen(anonymous);
    return MESSAGE(graph->words, "descriptor-file",
                   "fd {fd:number}, {?{is_terminal:flag}the terminal }{path:text}", fd,
                   text_starts_with_any(file.name, terminals), file.name);
}

// Opening a FIFO waits until its other end is opened.
static bool waits_to_open(struct wait_graph *graph, struct wait_node *node)
{
    enum { LONGEST_PATH = 1024 };
    const char *path = node->stack ? memory_read_string(&graph->space->memory, graph->arena,
                                                        node->sleep.arguments[1], LONGEST_PATH)
                                   : NULL;
    if (path) {
        node->kind = WAIT_DESCRIPTOR;
        node->what = MESSAGE(graph->words, "file-to-open", "{path:text} to open", path);
    }
    return path;
}

bool descriptor_edge(struct wait_graph *graph, struct wait_node *node)
{
    int fd = (int)node->sleep.arguments[0];
    bool reads = node->call == CALL_READ, writes = node->call == CALL_WRITE;
    if (node->is_asleep && node->call == CALL_OPENAT)
        return waits_to_open(graph, node);
    if (!node->is_asleep ||
        !(reads || writes || node->call == CALL_ACCEPT || node->call == CALL_CONNECT))
        return false;
    const struct message *what = NULL;
    struct held_file file;
    if (graph->live && held_file_read(graph->arena, node->tid, fd, &file))
        node->is_closed = pipe_add_releasers(graph, node, &file, reads, &what);
    what = what ?: descriptor_describe(graph, node, fd);
    node->kind = WAIT_DESCRIPTOR;
    node->what =
        reads ? MESSAGE(graph->words, "input-on", "input on {descriptor:message}", what)
        : writes
            ? MESSAGE(graph->words, "room-on", "room to write to {descriptor:message}", what)
            : MESSAGE(graph->words, "connection-on", "a connection on {descriptor:message}", what);
    return true;
}
