#include "tool/reduce/job/summary_view.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/reduce/job/summary.h"
#include "tool/support/must.h"
#include "tool/support/progress.h"
#include "tool/trial/view.h"

static const char *size_of(struct document *d, const json_t *document, const char *bytes,
                           const char *files)
{
    return document_printf(d, "%s in %s",
                           view_count(d, field_count(document, bytes), "byte", "bytes"),
                           view_count(d, field_count(document, files), "file", "files"));
}

static void view_progress(struct document *d, const json_t *document)
{
    VECTOR(struct size_point) points = {0};
    must_push(d->arena, &points, (struct size_point){0, field_count(document, "bytes_before")});
    for (struct elements each = field_elements(document, "progress"); elements_next(&each);)
        must_push(
            d->arena, &points,
            (struct size_point){field_count(each.value, "runs"), field_count(each.value, "bytes")});
    must_push(
        d->arena, &points,
        (struct size_point){field_count(document, "runs"), field_count(document, "bytes_after")});
    document_plot_sizes(d, points.items, points.count);
}

static void view_result(struct document *d, const json_t *document)
{
    const char *command = view_command(d, json_object_get(document, "command"));
    const char *folder = field_string(document, "output");
    uint64_t runs = field_count(document, "final_runs"),
             steps = field_count(document, "steps_back");
    document_paragraph(
        d, document_printf(
               d, "%s in %s. Of the result, %s",
               view_count(d, field_count(document, "runs"), "run", "runs"),
               duration_text(d->arena, field_number(document, "seconds")),
               runs ? view_rate_sentence(d, document, field_count(document, "final_crashes"), runs)
                    : "the one try crashed"));
    document_code(d, command && folder
                         ? document_printf(d, "cd %s && %s", shell_quote(d->arena, folder), command)
                         : command);
    document_note(d, "Partial", reduce_end_note(field_string(document, "end")));
    document_note(d, "Error", field_string(document, "error"));
    if (steps)
        document_note(d, "Note",
                      document_printf(d,
                                      "the crash was lost %s, and found again in a larger version",
                                      view_count(d, steps, "time", "times")));
}

void view_reduce(struct document *d, const json_t *document)
{
    document_headline(
        d, text_equal(field_string(document, "end"), "finished") ? TONE_GOOD : TONE_UNSURE,
        document_printf(d, "Reduced %s to %s", size_of(d, document, "bytes_before", "files_before"),
                        size_of(d, document, "bytes_after", "files_after")));
    view_result(d, document);
    view_progress(d, document);
    view_inner_report(d, json_object_get(document, "report"));
    view_advice(d, document);
    view_ending(d, document,
                "end error output command runs seconds bytes_before bytes_after files_before "
                "files_after steps_back progress signature signatures final_runs final_crashes "
                "interval interval_method advice report");
}
