/* record.h: finds what a core needs by examining it, and noting what that asks of this machine. */
#pragma once

#include "tool/target/bundle/examine_options.h"
#include "tool/target/dump/bundle.h"

// `*process` is the report that the bundle will give. The caller closes the bundle and its core.
// NULL on failure.
struct bundle *record_core(struct arena *arena, const char *path, examiner *examine,
                           const struct examine_options *options,
                           const struct report_process **process, struct error *err);
