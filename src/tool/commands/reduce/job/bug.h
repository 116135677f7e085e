/* bug.h: what counts as the bug of a reduction, and whether one run shows it. */
#pragma once

#include "tool/commands/reduce/job/spin.h"
#include "tool/commands/reduce/search/oracle.h"
#include "tool/commands/reduce/text/diagnostics.h"
#include "tool/trial/try.h"

enum bug_kind {
    BUG_CRASH,
    BUG_MATCH,      // a line of output
    BUG_TEST,       // a script exits with 0, as for C-Reduce
    BUG_HANG,       // it runs past its time-out
    BUG_DIFFERENCE, // see difference.h
};

struct bug {
    enum bug_kind kind;
    bool any_error, any_place; // that it may come with, and that it may hang in

    // From this invocation's runs of trees that are known to have it.
    bool is_seen;
    error_kinds errors;
    struct spin spin;
};

// Fills in the run's result and signature. The latter may be the outcome's.
void bug_judge(struct arena *arena, struct bug *bug, const struct try_outcome *outcome,
               struct run *run);

// What runs that show it do: "crashed", "hung" or "differed".
const char *bug_verb(enum bug_kind kind);
