/* records.h: what a reduction writes in its journal, and reads back to resume.
 *
 * A "run" has the purpose, the tree's hash and size, the result and any signature. A "best" has
 * the runs so far and the new size, for whoever plots progress. An "other" is a crash set aside. */
#pragma once

#include "tool/commands/reduce/answer.h"
#include "tool/commands/reduce/search/reduction.h"
#include "tool/trial/builds.h"

bool record_run(struct journal *journal, const struct run *run, double seconds, struct error *err);
bool record_best(struct journal *journal, size_t runs, size_t size, struct error *err);
bool record_other(struct journal *journal, const struct other_crash *crash, struct error *err);

// What a run is of, as text that a remote try keeps for a later invocation. The note may be NULL.
const char *run_note(struct arena *arena, const struct run *run);
bool run_from_note(const char *note, struct run *out);

void size_history_add(struct arena *arena, size_history *all, size_t runs, size_t bytes);

// NULL if there is none with that signature.
struct other_crash *other_crash_find(const other_crashes *others, const char *signature);

// It takes the place of one with the same signature.
void other_crash_put(struct arena *arena, other_crashes *others, const struct other_crash *crash);

// Gives the old runs to the reduction.
void records_recall(struct journal *journal, struct arena *arena, struct reduction *reduction,
                    other_crashes *others, size_history *sizes, struct builds *builds);
