/* failed_exec.h: finds the script or program that a process has tried in vain to run.
 *
 * An exec that fails makes no stop, and to follow system calls would slow every command. So this
 * looks at a process as it exits with a status that shells and libraries keep for the purpose, and
 * takes a file only if the kernel or env must indeed refuse it. */
#pragma once

#include "engine/base/arena.h"

struct failed_exec {
    const char *path; // as the process named it; NULL if there is none
    bool is_guess;
};

// 126 or 127.
bool exit_tells_of_exec(int exit_status);

// `has_execd` is false for a child that still runs its parent's program.
struct failed_exec failed_exec_find(struct arena *arena, int pid, int tid, int exit_status,
                                    bool has_execd);

bool program_is_shell(const char *name);

// A thread's own figure from /proc, such as "rchar"; 0 if it is gone, or the kernel keeps none.
uint64_t thread_io_count(int pid, int tid, const char *field);
