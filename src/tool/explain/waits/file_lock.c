// flock, and fcntl's locks on a range of bytes.
#include "tool/explain/waits/graph.h"
#include "tool/target/dump/live_proc.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>

enum { I386_SETLKW64 = 14 };

// False if the range is not known, as when it counts from the end.
static bool read_range(struct wait_graph *graph, const struct wait_node *node,
                       struct file_lock *out)
{
    uint8_t bytes[24];
    unsigned word = node->sleep.arch->word_size;
    unsigned width = word == 4 && node->sleep.arguments[1] == F_SETLKW ? 4 : 8;
    struct cursor c = cursor_over((struct bytes){bytes, word + 2 * width});
    if (!wait_read(graph, node, node->sleep.arguments[2], bytes, cursor_left(&c)))
        return false;
    out->is_exclusive = cursor_u16(&c) == F_WRLCK;
    unsigned whence = cursor_u16(&c);
    cursor_take(&c, word - 4);
    uint64_t start = (uint64_t)cursor_int(&c, width);
    int64_t length = cursor_int(&c, width);
    if (whence != SEEK_SET || length < 0)
        return false;
    out->first = start;
    out->last = length ? start + (uint64_t)length - 1 : UINT64_MAX;
    return true;
}

static bool is_in_the_way(const struct held_file *held, const struct held_file *file,
                          const struct file_lock *wanted, int pid)
{
    vector_for_each (lock, &held->locks) {
        bool is_own = held->pid == pid &&
                      (wanted->is_of_process ? lock->is_of_process
                                             : !lock->is_of_process && held->fd == file->fd);
        if (held->inode == file->inode && !is_own && lock->is_flock == wanted->is_flock &&
            (lock->is_exclusive || wanted->is_exclusive) && lock->first <= wanted->last &&
            wanted->first <= lock->last)
            return true;
    }
    return false;
}

bool file_lock_edge(struct wait_graph *graph, struct wait_node *node)
{
    int fd = (int)node->sleep.arguments[0], command = (int)node->sleep.arguments[1];
    struct file_lock wanted = {
        .is_flock = node->call == CALL_FLOCK,
        .is_of_process = node->call == CALL_FCNTL && command != F_OFD_SETLKW,
        .is_exclusive = node->call != CALL_FLOCK || command & LOCK_EX,
        .last = UINT64_MAX,
    };
    bool is_range = node->call == CALL_FCNTL &&
                    (command == F_SETLKW || command == F_OFD_SETLKW || command == I386_SETLKW64);
    if (!node->is_asleep || !(wanted.is_flock || is_range))
        return false;
    struct held_file file = {0};
    bool is_exact = !is_range || read_range(graph, node, &wanted);
    if (graph->live && held_file_read(graph->arena, node->tid, fd, &file)) {
        // A lock of an open file is listed under every process that has inherited it.
        held_files all = file_census_find(graph->arena, &graph->census, file.name);
        for (size_t i = all.count; i-- > 0;)
            if (is_in_the_way(&all.items[i], &file, &wanted, node->pid))
                wait_add_releaser(graph, node, wait_graph_process(graph, all.items[i].pid));
    }
    node->kind = WAIT_FILE_LOCK;
    node->is_closed = node->releasers.count > 0;
    node->is_unsure = node->is_closed && (!is_exact || graph->census.is_cut_short ||
                                          proc_status_has_signal(node->tid, "SigCgt", SIGALRM));
    node->what =
        MESSAGE(graph->words, "file-lock",
                "a lock on {file:text=the file} (fd {fd:number}){?, held by {holders:message}}",
                file.name, fd, wait_nodes_name(graph, &node->releasers));
    node->remedy = PHRASE("release-file-lock",
                          "release the file's lock before waiting for another who needs it; a "
                          "child that inherits the descriptor holds it too");
    return true;
}
