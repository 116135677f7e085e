/* gaps.h: says what a report lacks, why, and how to get it.
 *
 * Signals: safe. */
#pragma once

#include "engine/report/analysis.h"

// Fills in the process's `incomplete` and `advice`.
void gaps_describe(struct analysis *analysis);
