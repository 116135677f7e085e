/* form.h: what a form of document implements, and what the forms share. */
#pragma once

#include "engine/report/text_writer.h"
#include "tool/format/document/document.h"

struct document_form {
    void (*headline)(struct document *d, enum tone tone, const char *text);
    void (*heading)(struct document *d, const char *text);
    void (*paragraph)(struct document *d, const char *text, bool is_lead);
    void (*note)(struct document *d, const char *label, const char *text);
    void (*code)(struct document *d, const char *lines); // already made visible
    void (*table)(struct document *d, const struct table *table);
    void (*fold)(struct document *d, const char *title, bool open);

    // Any of the rest may be NULL. Stacks, source and values are then code, as in the text report.
    void (*end_fold)(struct document *d);
    void (*stack)(struct text_writer *page, const struct report_thread *thread, int fault);
    void (*source)(struct text_writer *page);
    void (*values)(struct document *d, const report_values *values);
    void (*plot_rates)(struct document *d, const struct rate_bar *bars, size_t count);
    void (*plot_sizes)(struct document *d, const struct size_point *points, size_t count);
    void (*lanes)(struct document *d, const struct lanes *lanes);
    void (*end)(struct document *d);
};

// The text with control characters and broken UTF-8 as \xNN. NULL is "".
const char *visible_text(struct arena *arena, const char *text);

// Writes it for an element's contents or a quoted attribute.
void write_entities(struct writer *out, const char *text, size_t size);

// The time of a step, since the first.
const char *lane_time_text(struct arena *arena, const struct lanes *lanes,
                           const struct lane_step *step);

// A stretch of prose: plain words, or what stood between backquotes.
struct stretch {
    const char *text;
    size_t size;
    bool is_code;
};

// Takes the next stretch off *rest. False at the end.
bool prose_next(const char **rest, struct stretch *out);
