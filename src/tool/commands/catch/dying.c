#include "tool/commands/catch/dying.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/target/dump/live_proc.h"

#include <ctype.h>
#include <elf.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { DUMPABLE_BY_USER = 1, FILE_LIMIT = 768 };

bool dying_parse(struct dying_process *out, int count, char **operands)
{
    uint64_t numbers[6];
    if (count != COUNT(numbers))
        return false;
    for (size_t i = 0; i < COUNT(numbers); i++) {
        char *end;
        numbers[i] = strtoull(operands[i], &end, 10);
        if (!isdigit((unsigned char)*operands[i]) || *end || numbers[i] >= UINT32_MAX)
            return false;
    }
    *out = (struct dying_process){.pid = (int)numbers[0],
                                  .tid = (int)numbers[1],
                                  .signal = (int)numbers[2],
                                  .dump_mode = (int)numbers[3],
                                  .uid = (uid_t)numbers[4],
                                  .gid = (gid_t)numbers[5],
                                  .starter = (uid_t)numbers[4],
                                  .memory = -1,
                                  .root = -1};
    return true;
}

static int open_part(int tid, const char *name, int flags)
{
    return open(proc_path(tid, name).text, flags | O_CLOEXEC);
}

static bool shares_namespace(struct arena *arena, int tid, const char *name)
{
    return text_equal(proc_link(arena, tid, name), proc_link(arena, getpid(), name));
}

// Its paths may lead elsewhere by now, as after an upgrade.
static void point_at_files(struct arena *arena, struct dying_process *process)
{
    text_list ranges = {0};
    folder_list(arena, proc_path(process->tid, "map_files").text, &ranges);
    const char *last = NULL;
    vector_for_each (range, &ranges) {
        const char *name = arena_printf(arena, "map_files/%s", *range);
        const char *path = proc_link(arena, process->tid, name);
        int fd = text_equal(path, last) ? -1 : open_part(process->tid, name, O_PATH);
        if (fd >= 0)
            must_push(arena, &process->files,
                      (struct mapped_file){.start = strtoull(*range, NULL, 16), .fd = fd});
        if (process->files.count == FILE_LIMIT)
            return;
        last = path;
    }
}

// Whoever made its outermost user namespace can look into it already. So a user sees the crashes of
// their own containers, and the many ids that they may lend those share one bounded folder.
static uid_t find_starter(const struct dying_process *process)
{
    uid_t owner = process->uid;
    int fd = open_part(process->tid, "ns/user", O_RDONLY);
    for (int parent; (parent = ioctl(fd, NS_GET_PARENT)) >= 0; fd = parent) {
        if (ioctl(fd, NS_GET_OWNER_UID, &owner) != 0)
            owner = 0;
        close(fd);
    }
    close(fd);
    return owner;
}

// The kernel calls it dumpable if it asks to be, or if fs.suid_dumpable is 1. It may by then have
// put its rights aside, and still hold what it read with them.
static bool had_more_rights(struct arena *arena, const struct dying_process *process)
{
    const char *status = (const char *)proc_read(arena, process->tid, "status").data;
    unsigned uid = process->uid, gid = process->gid;
    if (!text_contains(status, arena_printf(arena, "\nUid:\t%u\t%u\t%u\t%u\nGid:\t%u\t%u\t%u\t%u\n",
                                            uid, uid, uid, uid, gid, gid, gid, gid)))
        return true;
    // The first key tells the size of a word without a look at the program, which root must not
    // open: only in a 64-bit process is its upper half zero.
    struct bytes auxv = proc_read(arena, process->tid, "auxv");
    struct cursor c = cursor_over(auxv), first = c;
    unsigned word = cursor_u64(&first) >> 32 ? 4 : 8;
    for (uint64_t key; (key = cursor_uint(&c, word)) != AT_NULL; cursor_uint(&c, word))
        if (key == AT_SECURE)
            return cursor_uint(&c, word) != 0;
    return true;
}

// The kernel closes the pipe before the process can be reaped. So while it is open, the id is still
// this process's, and not that of a privileged one which has taken it over.
static bool is_still_dumping(void)
{
    struct pollfd pipe = {.fd = STDIN_FILENO};
    return poll(&pipe, 1, 0) == 0;
}

void dying_open(struct arena *arena, struct dying_process *process)
{
    struct dying_process seen = *process;
    int tid = process->tid;
    struct rlimit limit;
    seen.name = proc_name(arena, process->pid);
    seen.memory = open_part(tid, "mem", O_RDONLY);
    if (!shares_namespace(arena, tid, "ns/mnt") || !text_equal(proc_link(arena, tid, "root"), "/"))
        seen.root = open_part(tid, "root", O_PATH);
    point_at_files(arena, &seen);
    seen.is_its_users = process->dump_mode == DUMPABLE_BY_USER && !had_more_rights(arena, process);
    seen.starter = find_starter(process);
    seen.owner = seen.is_its_users ? seen.starter : 0;
    seen.is_contained = seen.root >= 0 || !shares_namespace(arena, tid, "ns/pid") ||
                        !shares_namespace(arena, tid, "ns/user");
    seen.forbids_cores = prlimit(tid, RLIMIT_CORE, NULL, &limit) == 0 && limit.rlim_max == 0;
    if (is_still_dumping())
        *process = seen;
    else
        dying_close(&seen);
}

void dying_close(const struct dying_process *process)
{
    close(process->memory);
    close(process->root);
    vector_for_each (file, &process->files)
        close(file->fd);
}
