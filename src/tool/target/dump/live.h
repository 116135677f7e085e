/* live.h: a snapshot of a process that still exists.
 *
 * Its memory is read from the process on demand, except where a copy made earlier has been kept.
 * The caller adds the threads and the fault.
 *
 * Memory: the arena holds it all; live_close gives back the one descriptor. It must not move. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/map.h"
#include "engine/base/sorted.h"
#include "tool/target/dump/live_activity.h"

struct live_copy {
    uint64_t address;
    struct bytes bytes;
};

// The part of a thread's stack that a copy left out.
struct live_cut {
    uint64_t start, end;
    int tid;
    bool was_read; // later, when it may have changed
};

struct live_process {
    struct snapshot snapshot;
    int tid; // of a thread that has the memory, which the main one loses when it exits
    int memory_fd;
    struct memory memory, uncached;
    struct page_cache cache;
    VECTOR(struct live_copy) copies; // sorted, and not overlapping, once sealed
    VECTOR(struct live_cut) cuts;
    bool broke_wait, stretched_wait; // by stopping it; see live_wait.h
    struct map activities;           // by tid, the struct live_activity of those that were watched
    const struct message *overdue;   // says that it should have ended by now; or NULL
};

// The process behind a snapshot; NULL for a core.
const struct live_process *live_of(const struct snapshot *snapshot);

// Reads all but the mappings. False if the memory cannot be read; the names are there even so.
bool live_open(struct arena *arena, struct live_process *live, int pid, int tid);
void live_read_mappings(struct arena *arena, struct live_process *live);
void live_close(struct live_process *live);

// Whether the memory has gone since live_open, with the process or by an exec.
bool live_is_gone(const struct live_process *live);

// Has the snapshot show these bytes, which it borrows. Keep them all, then seal.
void live_keep(struct arena *arena, struct live_process *live, uint64_t address,
               struct bytes bytes);
void live_seal(struct live_process *live);

// Says that the process has run on since the copies were made, so that the rest may have changed.
void live_mark_stale(struct live_process *live);

// Adds all the threads, with `first` first unless it is there already, and names them.
void live_add_threads(struct arena *arena, struct live_process *live, int first);

// The part of a thread's stack that is in use; empty if its pointer is in no mapping.
struct live_stack {
    uint64_t start, end;
    bool is_own; // its end is known; otherwise it lies in a larger mapping, as a fiber's does
};
struct live_stack live_stack_of(const struct snapshot *snapshot, const struct thread_state *thread);

// Adds a thread that could not be stopped, with the few registers that /proc shows of a sleeper.
void live_add_unstopped_thread(struct arena *arena, struct live_process *live, int tid);

// Stops all threads of `pid`, copies their registers, stacks and locks, and lets them go.
// Whatever `read_more` reads from the snapshot before they go is copied too.
// On success, call live_close when done.
bool live_attach(struct arena *arena, struct live_process *live, int pid,
                 void (*read_more)(const struct snapshot *snapshot), struct error *err);

// Gives each thread its name and its ID in its own namespace. It need not be stopped for that.
void live_name_threads(struct arena *arena, struct live_process *live);
