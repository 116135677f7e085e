/* render.h: a report as text for a person. Its JSON comes from its shape.
 *
 * Signals: safe. */
#pragma once

#include "engine/report/report_fields.h"

struct text_style {
    bool color;
    bool all_threads; // else the others get a line a group
    bool full;        // else long stacks and values are shortened
    bool no_headline;
    const char *folder; // paths under it are shown relative to it; or NULL
};

void report_write_text(struct writer *out, const struct report *report,
                       const struct text_style *style);
