/* replay.h: runs a replica forward from a landmark, and stops where its spies say.
 *
 * System calls are answered from the log. At each, and at each landmark, the registers must be
 * those that were recorded, or the history fails. Whenever a function returns, the replica is
 * between two whole instructions. A trap on code is hit on arriving there, so never where a replay
 * or a stretch begins. */
#pragma once

#include "tool/control/replay/history.h"
#include "tool/control/replay/tripwire.h"
#include "tool/target/decode/dataflow.h"

#define SPY_NEVER_STOPS UINT64_MAX

struct spy {
    struct replay_trap trap; // at most one spy may be on a write
    uint64_t stop_at; // the total at which it is hit; 0 for each time, or whenever its tests hold
    const struct tripwire_tests *tests; // or NULL
    uint64_t total;
    uint64_t count; // as a landmark's
    bool is_hit;    // at this stop
};

struct replay_patch {
    uint64_t address;
    uint8_t original;
    struct tripwire *wire; // or NULL for a plain trap
    uint64_t counter;      // as it was last written
};

struct replay {
    struct replay_history *history;
    struct arena arena;
    struct replica replica;
    int memory_fd;
    struct landmark *from; // the latest that it has been at
    size_t stretch;
    struct cpu_state cpu;
    bool is_at_end; // of its stretch
    double busy_since;

    struct spy *spies;
    size_t spy_count;
    struct spy goal; // for the next landmark, once that is in this stretch and at a trap
    struct tripwire_tests goal_tests;
    VECTOR(struct replay_patch) patches;
    bool is_patched, is_watching, has_watchpoints;
};

enum replay_event {
    REPLAY_FAILED,
    REPLAY_STEPPED,
    REPLAY_HIT,
    REPLAY_NEW_STRETCH, // a spy on a write is hit if the kernel has written there
    REPLAY_AT_LANDMARK, // which is now `from`; spies may be hit too
};

// The spies are borrowed. Close it even if this fails.
bool replay_open(struct replay *replay, struct replay_history *history, struct landmark *from,
                 struct spy *spies, size_t spy_count);
void replay_close(struct replay *replay);
#define SCOPED_REPLAY(name) struct replay name __attribute__((cleanup(replay_close))) = {0}

// Neither may be asked to cross a barrier.
enum replay_event replay_run(struct replay *replay);
enum replay_event replay_step(struct replay *replay);

// Makes a landmark of this moment, just after a REPLAY_HIT of that spy, or with NULL just after a
// REPLAY_NEW_STRETCH. NULL on failure.
struct landmark *replay_leave_landmark(struct replay *replay, const struct spy *spy);

// The same for the n-th arrival at the pc since `from`, in a replay that has only been stepped.
struct landmark *replay_leave_landmark_at_pc(struct replay *replay, uint64_t count);

// The id of a replica that is frozen there, whose memory may be read until the next search; or 0.
int landmark_replica(struct replay_history *history, struct landmark *landmark);

// The instruction at an address of a replica that has no patches. NULL if there is none.
const struct dataflow *history_decode(struct replay_history *history, int pid, uint64_t address);

// The rest is for replay.c, from replay_traps.c and likeness.c.

// These may destroy the replica's registers.
void replay_patch(struct replay *replay);
void replay_unpatch(struct replay *replay);
bool replay_watch(struct replay *replay);

// Runs on to the next whole instruction that is worth a look, or for one. Returns the stop, and
// sets `written` to the spies on writes that have been hit: 1 for the goal, 2 for the other.
int replay_resume(struct replay *replay, bool steps, unsigned *written);

// Whether the replica's memory is like that of the next landmark's reference. If it is not, the
// goal is given a test that would have told so.
bool replay_is_like_reference(struct replay *replay);
