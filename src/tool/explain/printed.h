/* printed.h: the answers to --print. */
#pragma once

#include "engine/report/analysis.h"
#include "tool/target/bundle/examine_options.h"

// Adds one answer to the process's `printed` for each expression, with a value or an error.
void print_expressions(struct analysis *analysis, const struct print_options *options);
