/* outcome.h: a try's outcome as JSON, which is how it leaves a worker and enters a journal. */
#pragma once

#include "tool/trial/try.h"

#include <jansson.h>

// To save space, write a copy without its report, output or observation.
extern const struct shape try_outcome_shape;

// Copies what it needs into the arena. False if the object is no outcome.
bool outcome_load(struct arena *arena, const json_t *object, struct try_outcome *out);

// An earlier release's signature would equal no new try's. This gives it today's, if the outcome
// has its report.
void outcome_renew_signature(struct arena *arena, struct try_outcome *outcome);

// What a worker or a batch job sends back.
struct try_reply {
    const struct message *failure; // of our own; or else there is an outcome
    struct try_outcome outcome;
    // Of a batch job.
    unsigned version;
    bool is_unconfirmed; // Slurm may have caused it
};

extern const struct shape try_reply_shape;

// True if it has an outcome. Otherwise it has a failure, or is damaged.
bool try_reply_load(struct arena *arena, const json_t *object, struct try_reply *out);
