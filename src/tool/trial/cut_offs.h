/* cut_offs.h: how long each local try had run when an earlier invocation stopped under it.
 *
 * Slow runs are the ones that a stop cuts off, so a second run that ends sooner than that is
 * censored (try.h). The times go to the journal at the stop, and now and then before it in case of
 * kill -9. Remote workers keep such times themselves. A zeroed record is empty. */
#pragma once

#include "engine/base/map.h"
#include "engine/base/vector.h"
#include "tool/trial/journal.h"
#include "tool/trial/try.h"

#define CUT_OFFS_RECORD "running"

struct running_try {
    uint64_t tag;
    double since;
};

struct cut_offs {
    VECTOR(struct running_try) running;
    struct map seconds; // by tag: the longest run of an earlier invocation
};

void cut_offs_note_start(struct cut_offs *cut_offs, struct arena *arena, uint64_t tag);

// Marks the outcome as censored if it is.
// Returns the seconds that the try took in all.
double cut_offs_note_end(struct cut_offs *cut_offs, struct try_outcome *outcome);

// Begins a record of the tries that are running, for the caller to commit.
void cut_offs_draft(const struct cut_offs *cut_offs, struct journal *journal);
void cut_offs_load(struct cut_offs *cut_offs, struct arena *arena, const json_t *record);
