/* render.h: a report as text for a person, or as JSON for a program.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/json.h"
#include "engine/report/report.h"

struct text_style {
    bool color;
    bool all_threads;   // else the others get a line a group
    bool full;          // else long stacks and values are shortened
    const char *folder; // paths under it are shown relative to it; or NULL
};

void report_write_text(struct writer *out, const struct report *report,
                       const struct text_style *style);
void report_write_json(struct writer *out, const struct report *report, bool one_line);

// Writes the report as a value inside another document.
void report_put_json(struct json *json, const char *key, const struct report *report);
