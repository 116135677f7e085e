/* history.h: a recording, opened to be searched, and the landmarks in it.
 *
 * No counter tells how far a replay has come. A landmark is a moment that can be found again from
 * the one before it: the start or end of a stretch, or the n-th hit of a trap. It may have a
 * replica frozen there. Searches leave new landmarks behind, so each is quicker than the last.
 *
 * Memory: one arena, and the replicas, until history_close. The recording must outlast it. */
#pragma once

#include "engine/base/map.h"
#include "tool/control/replay/recording.h"

struct replay_trap {
    uint64_t address;
    uint8_t size; // of the bytes whose writing it follows; 0 if it comes before an instruction
};

struct landmark {
    struct landmark *previous, *next;
    size_t order; // rises with time
    size_t stretch;
    enum landmark_kind { AT_START, AT_END, AT_TRAP } kind;
    struct replay_trap trap;
    // Of hits since the landmark before, or since the stretch began. 0 for one at which the
    // recording was interrupted, until a replay has come to look like `reference`.
    uint64_t count;
    struct replica reference;
    uint64_t ignored_pages[3]; // in which the two have been seen to differ regardless

    struct cpu_state cpu; // its pc is 0 until it has been reached
    struct replica frozen;
    bool is_checkpoint, is_barrier;
    double time; // of the recording, at the checkpoint at or before it
    uint64_t last_use;
    struct replay_step *moment;
};

enum history_failure {
    HISTORY_IS_SOUND,
    HISTORY_DIVERGED,
    HISTORY_NO_REPLICA,
    HISTORY_NO_WATCHPOINTS,
    HISTORY_CALLED_OFF,
};

struct replay_history {
    struct arena arena;
    VECTOR(const struct run_stretch *) stretches;
    struct landmark *first, *last;
    bool has_lost_start;
    struct map flows, anchors;
    size_t frozen_count, replay_count;
    uint64_t uses;
    double seconds; // the longest between two checkpoints, or from the last to the end
    double fork_seconds;

    enum history_failure failure; // the first; after it every search finds nothing
    bool may_mend;                // the same searches may succeed if the failure is cleared

    // Asked many times a second, with where the replay began. True ends the searches.
    bool (*is_called_off)(struct replay_history *self, const struct landmark *from);
    // The bounds of the function around an address. False if they are not known.
    bool (*function_at)(struct replay_history *self, uint64_t address, uint64_t *start,
                        uint64_t *end);
    // Stores addresses in the innermost frames of a replica, and returns how many.
    size_t (*frames_of)(struct replay_history *self, int pid, const struct cpu_state *cpu,
                        uint64_t *out, size_t limit);
};

// Up to the end of the stretch with that index. The caller adds the callbacks. False if the
// recording does not go back that far.
bool history_open(struct replay_history *history, const struct recording *recording, size_t last);
void history_close(struct replay_history *history);

// Returns false.
bool history_fail(struct replay_history *history, enum history_failure failure);

struct landmark *history_insert(struct replay_history *history, struct landmark *after,
                                struct landmark landmark);

// From where a replay can reach it: itself or the latest before it that has a replica. If that has
// none either, no replay can.
struct landmark *landmark_base(struct landmark *landmark);

// Gives it that replica, and lets go of the one that has gone longest unused if there are many.
void landmark_freeze(struct replay_history *history, struct landmark *landmark,
                     struct replica replica);
