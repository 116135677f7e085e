/* target.h: a snapshot that stays open while questions are put to it.
 *
 * Opening finds the files and unwinds the threads. Its `analysis` then has each frame, and through
 * engine/value each variable, until it is closed. */
#pragma once

#include "engine/report/analysis.h"
#include "tool/target/bundle/examine_options.h"

struct open_target {
    struct analysis analysis;
    struct arena work;
    const struct examine_options *options;
};

// The report's part will live in `arena`. The target must not move, and is closed even on failure.
bool target_open(struct open_target *target, struct arena *arena, const struct snapshot *snapshot,
                 const struct examine_options *options, struct error *err);

// Finds what can be found, answers --print, and signs the crash. Call it once.
struct report_process *target_report(struct open_target *target);

void target_close(struct open_target *target);
