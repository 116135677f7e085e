/* github.h: under GitHub Actions, an annotation at each crash's line, and a step summary.
 *
 * Both can be seen wherever the log can, so neither holds anything that the log does not. */
#pragma once

#include "tool/commands/cli/output.h"

// `output` has had the report, and is closed. Elsewhere it does nothing.
void github_tell(const struct report *report, const struct output *output, bool has_failed);
