/* core_report.h: from the path of a core, however stored, or of a bundle, to its report. */
#pragma once

#include "tool/explain/examine.h"
#include "tool/target/dump/core_pages.h"

// The path "-" is standard input. The report lives in the arena.
bool core_report(struct arena *arena, const char *path, const struct examine_options *options,
                 struct report *out, struct error *err);

// The same, and takes a small core of it too, unless `small` is NULL.
bool core_report_and_shrink(struct arena *arena, const char *path,
                            const struct examine_options *options, struct report *out,
                            const struct core_pages **small, struct error *err);
