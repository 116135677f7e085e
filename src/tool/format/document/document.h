/* document.h: an answer as headlines, tables, stacks and plots, written in one of several forms.
 *
 * A view says what there is to read, in order, and the form decides how it looks. Every string is
 * taken for untrusted text and stays text. In prose, `backquotes` mark code.
 *
 * Memory: nothing is kept but what goes in the arena. */
#pragma once

#include "engine/report/render.h"

enum tone { TONE_PLAIN, TONE_GOOD, TONE_UNSURE, TONE_BAD };
enum cell_kind { CELL_PROSE, CELL_CODE, CELL_NUMBER };

struct column {
    const char *title; // NULL in every column of a table of facts
    enum cell_kind kind;
};

struct table {
    const struct column *columns;
    size_t column_count;
    text_list cells; // row by row; NULL is an empty one
};

// A rate with its interval, as fractions. The rate is NAN if only the interval is known.
struct rate_bar {
    const char *label, *text;
    double rate, low, high;
};

struct size_point {
    uint64_t runs, bytes;
};

// What several actors did, each in its own lane. A wait lasts until its lane's next step.
enum lane_mark { LANE_ACTS, LANE_WAITS, LANE_GOES_ON, LANE_FAILS };

struct lane_step {
    size_t lane;
    double time; // in seconds
    enum lane_mark mark;
    const char *text;
};

struct lanes {
    text_list titles;
    VECTOR(struct lane_step) steps; // in the order of time
};

struct document {
    const struct document_form *form;
    struct writer *out;
    struct arena *arena;
    struct text_style style;
    size_t headlines;  // so far
    size_t folds;      // that are open
    size_t hidden_in;  // the fold, counted from 1, whose contents this form leaves out; or 0
    bool ends_in_note; // for forms that set notes close together
};

extern const struct document_form text_form, markdown_form, html_form;

// The first thing in a document is a headline. Later ones start its parts.
void document_headline(struct document *d, enum tone tone, const char *text);
void document_heading(struct document *d, const char *text);

// These write nothing for NULL. A lead is the sentence that matters most.
void document_lead(struct document *d, const char *text);
void document_paragraph(struct document *d, const char *text);
void document_note(struct document *d, const char *label, const char *text);
void document_code(struct document *d, const char *lines);

// A headline and its cause, which a terminal shows on one line. The cause may be NULL.
void document_verdict(struct document *d, enum tone tone, const char *text, const char *cause);

// One line, which a terminal shows as "label: text" after `indent` spaces. The label may be NULL.
// Other forms make a note or a paragraph of it. It writes nothing for NULL.
void document_line(struct document *d, unsigned indent, const char *label, const char *text);
#define document_linef(d, indent, ...)                                                             \
    document_line(d, indent, NULL, document_printf(d, __VA_ARGS__))

// A command to copy: an indented line on a terminal, and elsewhere code without the label.
void document_command(struct document *d, const char *label, const char *command);

// An empty line, on a terminal.
void document_gap(struct document *d);

// Writes nothing for a table without rows. A row that is left short ends in empty cells.
void document_table(struct document *d, const struct table *table);
void table_begin_row(struct document *d, struct table *table, const char *cell);
void table_add(struct document *d, struct table *table, const char *cell);

// Labels and values. A NULL value is left out.
struct table table_of_facts(void);
void table_add_fact(struct document *d, struct table *facts, const char *label, const char *value);

// What a reader opens on demand. Text has it only if it is open or the style is full.
void document_fold(struct document *d, const char *title, bool open);
void document_end_fold(struct document *d);

// `fault` is the frame to lead with, or NO_FRAME.
void document_stack(struct document *d, const struct report_process *process,
                    const struct report_thread *thread, int fault);
void document_source(struct document *d, const struct report_process *process);

// Trees in HTML, and elsewhere a line each.
void document_values(struct document *d, const report_values *values);

// Only HTML draws plots, so their figures belong in the text too.
void document_plot_rates(struct document *d, const struct rate_bar *bars, size_t count);
void document_plot_sizes(struct document *d, const struct size_point *points, size_t count);

// HTML draws them side by side, and the other forms list the steps.
void document_lanes(struct document *d, const struct lanes *lanes);

// Whether a long document is easy to get about in, so that nothing need be left out.
bool document_is_roomy(const struct document *d);

bool document_is_terminal(const struct document *d);

// Our own words with a capital first, except on a terminal.
const char *document_sentence(struct document *d, const char *text);

void document_end(struct document *d);

#define document_printf(d, ...) arena_printf((d)->arena, __VA_ARGS__)
