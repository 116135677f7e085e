/* html.h: the parts of the HTML form. */
#pragma once

#include "tool/format/document/form.h"

// Like writer_printf, but it knows only %s, which it escapes, %zu, which it groups, and %.1f.
void html_printf(struct writer *out, const char *format, ...) PRINTF_LIKE(2, 3);

// Escapes it, and sets what stands between backquotes as code.
void html_prose(struct document *d, const char *text);

void html_stack(struct text_writer *page, const struct report_thread *thread, int fault);
void html_source(struct text_writer *page);

void html_value(struct writer *out, const struct report_value *value, const char *equals,
                bool full);
void html_value_tree(struct writer *out, const struct report_value *value, bool full);
void html_values(struct document *d, const report_values *values);

void html_plot_rates(struct document *d, const struct rate_bar *bars, size_t count);
void html_plot_sizes(struct document *d, const struct size_point *points, size_t count);
void html_lanes(struct document *d, const struct lanes *lanes);
