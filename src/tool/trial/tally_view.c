// What the documents of repeat and compare share.
#include "engine/base/text.h"
#include "tool/share/load.h"
#include "tool/support/must.h"
#include "tool/trial/output_line.h"
#include "tool/trial/tally_render.h"
#include "tool/trial/view.h"

#include <math.h>

// Unless the document is roomy.
enum { GROUPS_IN_FULL = 5, OUTPUT_LINES = 12, OUTPUT_WIDTH = 200 };

static double bound_of(const json_t *object, size_t index)
{
    double bound = json_number_value(json_array_get(json_object_get(object, "interval"), index));
    return fmin(fmax(bound, 0), 1);
}

struct rate_bar view_rate(struct document *d, const json_t *object, uint64_t crashes,
                          uint64_t decisive)
{
    struct rate_bar bar = {"", "no result", NAN, bound_of(object, 0), bound_of(object, 1)};
    if (decisive == 0 || crashes > decisive)
        return bar;
    struct tally tally = {.crashes = crashes, .passes = decisive - crashes};
    const char *high = upper_bound_text(d->arena, bar.high);
    bar.rate = (double)crashes / (double)decisive;
    if (crashes && json_object_get(object, "passes") && !json_object_get(object, "rate"))
        return (struct rate_bar){
            "", document_printf(d, "%s to %s", lower_bound_text(d->arena, bar.low), high), NAN,
            bar.low, bar.high};
    bar.text = crashes ? document_printf(d, "%s (%s to %s)", rate_text(d->arena, &tally),
                                         lower_bound_text(d->arena, bar.low), high)
                       : document_printf(d, "below %s", high);
    return bar;
}

const char *view_rate_sentence(struct document *d, const json_t *object, uint64_t crashes,
                               uint64_t decisive)
{
    if (decisive == 0)
        return "no try passed or crashed";
    uint64_t failures = field_count(object, "failures"), timeouts = field_count(object, "timeouts");
    if (crashes == 0 && failures + timeouts > 0 && json_object_get(object, "passes"))
        return document_printf(
            d, "%s; none crashed, and the rate of crashes is %s",
            indecisive_text(d->arena, failures, timeouts, field_count(object, "runs")),
            view_rate(d, object, crashes, decisive).text);
    return document_printf(d, "%'lu of %s crashed: %s", crashes,
                           view_count(d, decisive, "try", "tries"),
                           view_rate(d, object, crashes, decisive).text);
}

uint64_t view_decisive(const json_t *tally)
{
    return field_count(tally, "passes") + field_count(tally, "crashes");
}

const char *view_counts(struct document *d, const json_t *tally)
{
    struct writer text = writer_to_arena(d->arena);
    writer_printf(&text, "%'lu passed, %'lu crashed", field_count(tally, "passes"),
                  field_count(tally, "crashes"));
    tally_write_other_counts(&text, &(struct tally){.failures = field_count(tally, "failures"),
                                                    .timeouts = field_count(tally, "timeouts")});
    return writer_text(&text);
}

static void view_output(struct document *d, const char *output)
{
    char *rest = output ? must(arena_strdup(d->arena, output)) : NULL;
    VECTOR(char *) lines = {0};
    while (rest && *rest)
        must_push(d->arena, &lines, strsep(&rest, "\n"));
    bool is_whole = document_is_roomy(d);
    size_t first = is_whole || lines.count <= OUTPUT_LINES ? 0 : lines.count - OUTPUT_LINES;
    struct writer text = writer_to_arena(d->arena);
    for (size_t i = first; i < lines.count; i++) {
        size_t length = output_line_clean(lines.items[i]);
        size_t shown = is_whole ? length : min_u64(length, OUTPUT_WIDTH);
        writer_printf(&text, "%.*s%s\n", (int)shown, lines.items[i], shown < length ? "..." : "");
    }
    if (!lines.count)
        return;
    document_fold(d, first ? "The end of one try's output" : "One try's output",
                  lines.count - first <= OUTPUT_LINES);
    document_code(d, writer_text(&text));
    document_end_fold(d);
}

static const char *function_of(struct document *d, const json_t *report)
{
    SCRATCH_ARENA(scratch);
    const json_t *first = json_array_get(json_object_get(report, "processes"), 0);
    const struct report_frame *own = report_own_frame(report_load_process(&scratch, first));
    return own && own->function ? document_printf(d, "%s", own->function) : NULL;
}

static void view_outcome(struct document *d, const json_t *group, bool open, bool in_full)
{
    const char *result = text_or(field_string(group, "result"), "crashed");
    const char *tries = view_count(d, field_count(group, "count"), "try", "tries");
    const char *summary = field_string(group, "summary");
    const char *function = function_of(d, json_object_get(group, "report"));
    const char *title =
        text_equal(result, "timed-out")
            ? document_printf(d, "%s timed out", tries)
            : document_printf(d, "%s %s%s%s: %s", tries, result, function ? " in " : "",
                              text_or(function, ""), text_or(summary, ""));
    document_fold(d, title, open || d->form == &text_form);
    if (in_full) {
        view_inner_report(d, json_object_get(group, "report"));
        view_output(d, field_string(group, "output"));
    }
    view_other_fields(d, group, "result count summary last_lines output report", NULL);
    document_end_fold(d);
}

void view_outcomes(struct document *d, const json_t *tally, bool open_first)
{
    static const char *const keys[] = {"groups", "other_groups"};
    for (size_t i = 0; i < COUNT(keys); i++) {
        for (struct elements each = field_elements(tally, keys[i]); elements_next(&each);) {
            view_outcome(d, each.value, open_first,
                         each.taken <= GROUPS_IN_FULL || document_is_roomy(d));
            open_first = false;
        }
    }
}

void view_series_notes(struct document *d, const json_t *document)
{
    if (field_flag(document, "partial"))
        document_note(d, "Partial",
                      text_equal(field_string(document, "stopped_by"), "interrupted")
                          ? "interrupted"
                          : "stopped by an error");
    view_notes(d, "Warning", document, "warnings");
}

void view_series_ending(struct document *d, const json_t *document, const char *known)
{
    view_ending(
        d, document,
        document_printf(d, "stopped_by partial seconds resumed_runs journal warnings %s", known));
}
