#include "tool/target/dump/live_files.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CENSUS_LIMIT = 200000 }; // descriptors

struct census_entry {
    int pid, fd;
    struct census_entry *next;
};

// "lock:	1: POSIX  ADVISORY  WRITE 359 00:13:11691 0 EOF"
static void read_lock(struct arena *arena, const char *line, struct held_file *file)
{
    char kind[16], access[16], first[24], last[24];
    if (sscanf(line, "lock: %*s %15s %*s %15s %*s %*s %23s %23s", kind, access, first, last) != 4 ||
        !word_is_listed(kind, "FLOCK POSIX OFDLCK"))
        return;
    must_push(arena, &file->locks,
              (struct file_lock){
                  .is_flock = text_equal(kind, "FLOCK"),
                  .is_of_process = text_equal(kind, "POSIX"),
                  .is_exclusive = text_equal(access, "WRITE"),
                  .first = strtoull(first, NULL, 10),
                  .last = text_equal(last, "EOF") ? UINT64_MAX : strtoull(last, NULL, 10),
              });
}

static const char *name_of(struct arena *arena, int pid, int fd)
{
    char link[32];
    buffer_printf(link, sizeof link, "fd/%d", fd);
    return proc_link(arena, pid, link);
}

bool held_file_read(struct arena *arena, int pid, int fd, struct held_file *out)
{
    SCRATCH_ARENA(scratch);
    *out = (struct held_file){.pid = pid, .fd = fd, .name = name_of(arena, pid, fd)};
    char *rest = (char *)proc_read(&scratch, pid, arena_printf(&scratch, "fdinfo/%d", fd)).data;
    if (!out->name || !*rest)
        return false;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *value = line + strcspn(line, " \t");
        if (text_starts_with(line, "flags:")) {
            unsigned long flags = strtoul(value, NULL, 8);
            out->reads = !(flags & O_PATH) && (flags & O_ACCMODE) != O_WRONLY;
            out->writes = !(flags & O_PATH) && (flags & O_ACCMODE) != O_RDONLY;
        } else if (text_starts_with(line, "ino:")) {
            out->inode = strtoull(value, NULL, 10);
        } else if (text_starts_with(line, "tfd:")) {
            must_push(arena, &out->watched, (int)strtol(value, NULL, 10));
        } else if (text_starts_with(line, "lock:")) {
            read_lock(arena, line, out);
        }
    }
    return true;
}

int held_file_borrow(int pid, int fd)
{
    int process = (int)syscall(SYS_pidfd_open, proc_status_number(pid, "Tgid"), 0);
    if (process < 0)
        return -1;
    int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    close(process);
    return copy;
}

// A process's descriptors are not listed under a main thread that has exited.
static int live_thread_of(struct arena *arena, int pid)
{
    id_list threads = proc_threads(arena, pid);
    return threads.count > 1 && proc_has_exited(pid) ? threads.items[1] : pid;
}

static void take_census(struct arena *arena, struct file_census *census)
{
    size_t count = 0;
    id_list processes = proc_processes(arena);
    vector_for_each (process, &processes) {
        SCRATCH_ARENA(scratch);
        int pid = *process;
        id_list descriptors = proc_descriptors(&scratch, pid);
        if (!descriptors.count)
            descriptors = proc_descriptors(&scratch, pid = live_thread_of(&scratch, pid));
        bool is_hidden = access(proc_path(pid, "fd").text, R_OK) != 0 && errno == EACCES;
        vector_for_each (fd, &descriptors) {
            if ((census->is_cut_short = ++count > CENSUS_LIMIT))
                return;
            const char *name = name_of(&scratch, pid, *fd);
            is_hidden |= !name && errno == EACCES;
            if (!name)
                continue;
            uint64_t key = hash_text(HASH_START, name);
            struct census_entry *entry = must(arena_new(arena, struct census_entry));
            *entry = (struct census_entry){pid, *fd, map_get(&census->by_name, key)};
            must(map_put(arena, &census->by_name, key, entry));
        }
        if (is_hidden)
            must_push(arena, &census->hidden,
                      (struct hidden_process){pid, proc_status_number(pid, "PPid")});
    }
}

held_files file_census_find(struct arena *arena, struct file_census *census, const char *name)
{
    if (!census->is_taken)
        take_census(arena, census);
    census->is_taken = true;
    held_files found = {0};
    struct held_file file;
    for (const struct census_entry *entry = map_get(&census->by_name, hash_text(HASH_START, name));
         entry; entry = entry->next)
        if (held_file_read(arena, entry->pid, entry->fd, &file) && text_equal(file.name, name))
            must_push(arena, &found, file);
    return found;
}
