/* search.h: finds when something last happened in a history, or first.
 *
 * A trap that is hit very often is not stopped at each time: the way to the next landmark is split
 * near its end by counting in the replica, and only the last part is watched.
 *
 * Each gives NULL if there was no hit, or if the history has failed. */
#pragma once

#include "tool/control/replay/replay.h"

struct hit_query {
    struct spy *spies; // several on code, or one on a write
    size_t spy_count;
    const struct landmark *floor; // nothing before it is searched; or NULL
    unsigned slack;               // an earlier hit will do as well, up to this many
    // Bytes that are the same at two checkpoints are taken not to have been written in between.
    bool is_hasty;
};

// For a write, it is just after the instruction, or at the start of a stretch if the kernel did it.
struct landmark *search_last_hit(struct replay_history *history, struct landmark *before,
                                 const struct hit_query *query);

// After `after`, and no later than `until`. The spies say which were hit.
struct landmark *search_first_hit(struct replay_history *history, struct landmark *after,
                                  const struct landmark *until, struct spy *spies, size_t count);

// The landmarks at a stretch's start and end, which are made if need be. `later` is after them.
struct landmark *search_stretch_start(struct replay_history *history, struct landmark *later,
                                      size_t stretch);
struct landmark *search_stretch_end(struct replay_history *history, struct landmark *later,
                                    size_t stretch);
