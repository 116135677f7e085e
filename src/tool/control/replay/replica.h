/* replica.h: a stopped copy of a process, made by having it call fork.
 *
 * A replica has one thread, no descriptors and no memory in common with anything, and makes only
 * the system calls that we put to it. It is ours alone: the supervisor never sees it, and it dies
 * with us. All descend from a forker, a hidden task that shares the original's memory, so that the
 * original is made to run a call only once. */
#pragma once

#include "engine/base/cursor.h"
#include "tool/control/replay/cpu.h"

struct replica {
    int pid;       // 0 for none
    uint64_t gate; // the address of the code through which it makes our calls
};

// At the stop after exec: hides the vDSO, whose clocks could not be recorded, and puts the gate in
// it. Returns the gate's address, or 0.
uint64_t replica_prepare_program(int tid);

// The thread must be at a stop from which it would go on in its own code.
struct replica replica_make_forker(int tid, uint64_t gate);

// What a process shares with others is replaced by a copy if `has_shared_memory`, which is cleared
// if that was done for all of it.
struct replica replica_of_forker(struct replica forker, bool *has_shared_memory);

// Each of these destroys the general registers of the one that it is given.
struct replica replica_fork(struct replica original);
int64_t replica_call(struct replica replica, long number, const uint64_t arguments[CALL_ARGUMENTS]);
#define REPLICA_CALL(replica, number, ...)                                                         \
    replica_call(replica, number, (const uint64_t[CALL_ARGUMENTS]){__VA_ARGS__})

void replica_end(struct replica *replica);
