/* throws.h: remembers where the latest C++ exceptions of each process were thrown.
 *
 * By the time that one ends its process, its stack may be gone. So the thread is saved at
 * __cxa_throw. A stop costs as much as many throws, so stops are rationed: once a process has used
 * its share, each call to __cxa_throw gets a breakpoint instead, and a busy one loses it. Of a
 * flood of short processes, only some are watched.
 *
 * Memory: a process's records go with it. Only x86-64 is watched. */
#pragma once

#include "tool/control/supervise/observer.h"
#include "tool/target/dump/recorded_throws.h"

struct throw_observer {
    struct observer observer;
    struct map functions; // each file's __cxa_throw
};

struct observer *throws_observe(struct throw_observer *self);

// NULL if the process is not watched. It lasts until the process runs again.
const struct recorded_throws *throws_of(struct arena *arena, const struct throw_observer *self,
                                        const struct process *process);
