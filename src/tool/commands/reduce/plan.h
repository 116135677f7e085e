/* plan.h: a whole reduction: which pass follows which, and how the budget is shared among them.
 *
 * The folders beside it are layers: text/ reads and rewrites a project, search/ asks an oracle
 * what can go, passes/ turns each kind of change into a search, and job/ runs real commands. */
#pragma once

#include "tool/commands/reduce/search/reduction.h"

struct plan {
    const struct map *private_words; // of the original, if it is to be anonymized; or NULL
    size_t max_runs;                 // or 0
    double deadline;                 // by monotonic_seconds, or 0
};

struct plan_result {
    bool is_complete; // no limit cut it short
    bool ran_out_of_runs;
    bool is_anonymized;  // each private word has been tried
    struct sample final; // the control runs of the result
    bool final_is_fixed; // their number was settled beforehand
};

// The reduction has been calibrated.
struct plan_result plan_carry_out(const struct plan *plan, struct reduction *reduction);
