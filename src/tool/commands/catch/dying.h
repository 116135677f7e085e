/* dying.h: the process whose core the kernel is dumping to our standard input.
 *
 * Root opens all that will be needed of it, and reads none of it. Its files and its root folder are
 * only pointed at (O_PATH), so whoever reads them does so with their own rights. */
#pragma once

#include "engine/base/vector.h"

#include <sys/types.h>

struct mapped_file {
    uint64_t start;
    int fd;
};

struct dying_process {
    // From the kernel's arguments. The ids are those of the machine, not of a container.
    int pid, tid, signal, dump_mode;
    uid_t uid;
    gid_t gid;

    const char *name; // or NULL
    int memory;       // -1 if it went before it could be opened
    int root;         // -1 if that is ours
    VECTOR(struct mapped_file) files;
    bool is_its_users; // it is neither set-ID nor undumpable, so its user may see inside it
    bool is_contained; // it has files, process ids or user ids of its own
    bool forbids_cores;
    uid_t starter; // its user, or whoever started its rootless container
    uid_t owner;   // whose folder gets its files
};

// What the kernel is to give as operands, and their parser.
#define DYING_SPECIFIERS "%P %I %s %d %u %g"
bool dying_parse(struct dying_process *out, int count, char **operands);

// Fills in the rest.
void dying_open(struct arena *arena, struct dying_process *process);

void dying_close(const struct dying_process *process);
