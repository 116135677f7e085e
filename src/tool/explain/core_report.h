/* core_report.h: from the path of a core, however stored, or of a bundle, to its report. */
#pragma once

#include "tool/explain/examine.h"

// The path "-" is standard input. The report lives in the arena.
bool core_report(struct arena *arena, const char *path, const struct examine_options *options,
                 struct report *out, struct error *err);
