/* live_files.h: the descriptors of live processes: who has what open, and the locks taken on them.
 *
 * Nothing here touches a file system, which might hang: files go by the names that /proc gives. */
#pragma once

#include "engine/base/map.h"
#include "engine/base/vector.h"

// A lock that is held through a descriptor.
struct file_lock {
    bool is_flock;      // which never conflicts with fcntl's
    bool is_of_process; // F_SETLK's; the others belong to the open file
    bool is_exclusive;
    uint64_t first, last; // bytes
};

struct held_file {
    int pid, fd;
    const char *name; // a path, or such as "pipe:[1234]"
    bool reads, writes;
    uint64_t inode; // or 0
    VECTOR(struct file_lock) locks;
    VECTOR(int) watched; // the descriptors of an epoll
};
typedef VECTOR(struct held_file) held_files;

// False if it is closed, or may not be seen.
bool held_file_read(struct arena *arena, int pid, int fd, struct held_file *out);

// A copy of the descriptor, for the caller to ask about and close; or -1.
int held_file_borrow(int pid, int fd);

struct hidden_process {
    int pid, parent;
};

// Every descriptor on the machine that we may see. A zeroed one is read at its first use.
struct file_census {
    bool is_taken, is_cut_short;
    struct map by_name;
    VECTOR(struct hidden_process) hidden; // the processes whose descriptors we may not see
};

// All the descriptors that have this name.
held_files file_census_find(struct arena *arena, struct file_census *census, const char *name);
