#include "tool/support/progress.h"
#include "tool/trial/view.h"

static void view_next_step(struct document *d, const char *purpose, const char *command)
{
    document_note(d, "Next", command ? purpose : NULL);
    document_code(d, command);
}

void view_repeat(struct document *d, const json_t *document)
{
    uint64_t crashes = field_count(document, "crashes"), decisive = view_decisive(document);
    size_t ways = json_array_size(json_object_get(document, "groups"));
    document_headline(d,
                      crashes                                                 ? TONE_BAD
                      : decisive && decisive == field_count(document, "runs") ? TONE_GOOD
                                                                              : TONE_UNSURE,
                      document_printf(d, "%s%s%s",
                                      view_rate_sentence(d, document, crashes, decisive),
                                      decisive ? " at 95% confidence" : "",
                                      ways > 1 ? document_printf(d, ", in %'zu ways", ways) : ""));
    document_paragraph(d,
                       document_printf(d, "%s in %s: %s",
                                       view_count(d, field_count(document, "runs"), "try", "tries"),
                                       duration_text(d->arena, field_number(document, "seconds")),
                                       view_counts(d, document)));
    document_code(d, view_command(d, json_object_get(document, "command")));
    view_series_notes(d, document);
    struct rate_bar bar = view_rate(d, document, crashes, decisive);
    document_plot_rates(d, &bar, decisive > 0);
    view_outcomes(d, document, true);
    const json_t *next = json_object_get(document, "next");
    view_next_step(
        d, "to test a change, make it in the second command:", field_string(next, "compare"));
    view_next_step(d, "to shrink this folder to what still crashes:", field_string(next, "reduce"));
    view_series_ending(d, document, "command next " TALLY_FIELDS);
}
