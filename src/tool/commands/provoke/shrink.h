/* shrink.h: from a try that failed to the smallest recipe that fails surely.
 *
 * It keeps no state. Each call goes through the same questions, answers them from the evidence, and
 * stops at the first that needs another try. So tries may end in any order, and a journal resumes.
 */
#pragma once

#include "engine/base/map.h"
#include "tool/control/recipe/log.h"

// What the tries of one recipe have shown.
struct evidence {
    const char *recipe; // its text
    size_t runs, failures, in_flight;
    uint64_t history; // a bit for each of the first runs: whether it failed
    // Of one that failed.
    const struct pause_log *log;
    const struct report *report;
    const char *output;
};

struct evidence_table {
    struct arena *arena;
    struct map by_text;
};

// Adds a row if there is none.
struct evidence *evidence_for(struct evidence_table *table, const char *recipe);
void evidence_add(struct evidence *evidence, bool failed);

struct shrink_result {
    enum { SHRINK_PENDING, SHRINK_LOST, SHRINK_DONE } state;
    struct evidence *wanted; // if it is pending: what to run, and at most how often
    size_t wanted_runs;
    const struct evidence *best; // so far; or NULL
    bool is_replaying;           // `best` is as small as it gets
    bool knows_word; // for each pause that has one, it was seen to be what the failure hangs on
};

// `lead` is the try that failed. `replays` is below 64.
struct shrink_result shrink(struct evidence_table *table, const struct recipe *lead,
                            const struct pause_log *log, size_t replays);

// Only the pauses that held a thread, in the order in which they last did.
struct recipe shrink_to_effects(struct arena *arena, const struct recipe *lead,
                                const struct pause_log *log);
