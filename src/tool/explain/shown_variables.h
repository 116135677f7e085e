/* shown_variables.h: the few values that a report shows under its source. */
#pragma once

#include "engine/report/analysis.h"

// Adds one to the crash's `variables`, shortened to fit `lines` of the page, unless one of that
// name is there or there are enough. With `must_be_whole` it is added only if all its members fit.
// Returns whether it is there now.
bool show_variable(struct analysis *analysis, struct frame_variable variable, unsigned lines,
                   bool must_be_whole);
