/* examine.h: from a snapshot to its part of a report.
 *
 * It finds the files and their debug info, runs the engine, and adds the cause and the advice that
 * only the command can work out. */
#pragma once

#include "engine/base/error.h"
#include "engine/report/report.h"
#include "engine/unwind/snapshot.h"
#include "tool/target/bundle/examine_options.h"

// Without a fault in the snapshot, the process has a crash only if its threads are deadlocked.
// The result lives in `arena` and does not refer to the snapshot. NULL on failure.
struct report_process *examine(struct arena *arena, const struct snapshot *snapshot,
                               const struct examine_options *options, struct error *err);
