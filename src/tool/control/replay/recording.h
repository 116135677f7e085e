/* recording.h: all that one process needs to be run again exactly as it ran.
 *
 * One thread runs at a time. A stretch is its run from one visit to the kernel to the next; before
 * each come the kernel's writes to memory and registers. A replay needs only one task, then,
 * however many threads there were. A checkpoint is a replica that was made along the way. Where the
 * kernel did something that is not understood, the next stretch begins at a checkpoint, which is a
 * barrier: no replay crosses it.
 *
 * Memory: a recording is counted, since that of a forked child goes on from its parent's. */
#pragma once

#include "engine/base/vector.h"
#include "tool/control/replay/replica.h"

struct kernel_write {
    uint64_t address;
    struct bytes bytes;
    bool is_exact; // or else the kernel may have left some of them as they were
    struct kernel_write *next;
};

// A system call that changes the mappings, and so is really made in a replay.
struct mapping_call {
    long number;
    uint64_t arguments[CALL_ARGUMENTS], result;
    uint64_t start, end;             // what it may touch
    uint64_t fresh_start, fresh_end; // what it has filled with zeros
    uint64_t moved_from;             // what now lies from `result` to `fresh_start` was there; or 0
};

struct run_stretch {
    int tid;
    int call; // the system call that it comes back from, or -1
    const struct kernel_write *writes;
    const struct mapping_call *mapping_call;
    const struct cpu_state *cpu; // NULL if it is the last stretch's, but for these two:
    uint64_t result, r11;
    struct bytes extended; // empty if they are the last stretch's
    uint64_t start_pc, start_sp;

    enum stretch_end {
        END_NOT_YET,
        END_AT_CALL,
        END_AT_FAULT,    // or with no signal, at an instruction of unrepeatable.h
        END_INTERRUPTED, // at `end_cpu`; a barrier follows
        END_AT_ONCE,     // it ran no instruction; a barrier follows
    } end;
    int signal; // that ended it, or 0
    uint64_t end_pc, end_sp, end_hash;
    const struct cpu_state *end_cpu;
};

struct checkpoint {
    struct replica replica;
    size_t stretch;
    struct cpu_state cpu;
    bool is_at_start, is_barrier;
    double time;
};

struct recording {
    struct arena arena;
    VECTOR(struct run_stretch *) stretches;
    VECTOR(struct checkpoint) checkpoints; // history begins at the first
    size_t size;                           // of the log, in bytes
    bool has_lost_start;                   // history does not go back to the program's start
    struct recording *parent;
    size_t parent_stretches; // those that came before the fork
    unsigned users;
};

// `parent` may be NULL.
struct recording *recording_new(struct recording *parent);
void recording_release(struct recording *recording);

// Lets go of others if there are too many, or memory is short: first of those that only save time.
void recording_add_checkpoint(struct recording *recording, struct checkpoint checkpoint);
