/* load.h: reads a report's JSON back into the model.
 *
 * The JSON is untrusted. What is unknown or of the wrong type is left out, and every index in the
 * result is in range, so any renderer can take it. */
#pragma once

#include "engine/base/error.h"
#include "engine/report/report.h"

#include <jansson.h>

// The result lives in the arena. NULL if the object is no report, or one of a later version.
struct report *report_load(struct arena *arena, const json_t *object, struct error *err);

// Parts of one. Any object with "frames" loads as a thread.
struct report_process *report_load_process(struct arena *arena, const json_t *object);
struct report_thread report_load_thread(struct arena *arena, const json_t *object,
                                        size_t module_count);

// CRASH_OTHER for an ID that is not known.
enum crash_kind crash_kind_named(const char *id);
