/* group.h: which of many reports are the same bug.
 *
 * Crashes are grouped by signature. One that was signed with less, for want of symbols or through
 * redaction, joins the group of a crash that has the very same stack in the very same builds.
 *
 * Memory: some dozens of bytes for each crash. Each group's example waits in an unlinked file. */
#pragma once

#include "engine/base/map.h"
#include "tool/commands/show/groups_answer.h"
#include "tool/support/reused_arena.h"
#include "tool/support/spill.h"

// Set `arena` and zero the rest.
struct grouping {
    struct arena *arena;
    size_t reports, crashes, without_crash;
    VECTOR(struct crash_group *) groups;
    struct crash_group *latest; // of the latest report's last crash; or NULL
    struct map by_signature, by_stack;
    struct spill examples;
    bool has_examples;
    struct reused_arena scratch;
};

// The report must be signed, as finishing leaves it. `source` is copied.
void grouping_add(struct grouping *grouping, const json_t *report, const char *source);

// Counts more crashes like the one that was added last, of which no report was kept.
void grouping_add_repeats(struct grouping *grouping, uint64_t count, int64_t last_time);

// Ends the grouping. The first hundred groups each have a whole report, or with `full` all do.
struct groups_answer grouping_end(struct grouping *grouping, bool full);
