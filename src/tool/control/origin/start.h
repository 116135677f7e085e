/* start.h: which value a crash is to be blamed on. */
#pragma once

#include "engine/report/report.h"
#include "tool/control/origin/slice.h"

// Gives the slice its first value, at the end of the history. False if the crash has none.
bool slice_start(struct slice *slice, const struct report_crash *crash);
