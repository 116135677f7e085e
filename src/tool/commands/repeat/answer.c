#include "tool/commands/repeat/answer.h"

#include "engine/base/text.h"
#include "tool/format/redact/redactor.h"
#include "tool/trial/tally_view.h"

enum { WAYS_LISTED = 5 };

static bool has_next(const void *answer)
{
    return ((const struct repeat_answer *)answer)->next_compare != NULL;
}

// clang-format off
#define R struct repeat_answer
static const struct shape repeat_shape = {
    .name = "repeat", .format = "inquest-repeat", .version = 1, .size = sizeof(R), .fields = FIELDS(
    DOCUMENT_HEAD(R),
    {NULL, OBJECT(R, series, series_shape)},
    {"command", LIST(R, command), .presence = ALWAYS, .keep = keep_command},
    {NULL, OBJECT(R, tally, tally_shape)},
    {"hints", LIST(R, hints), .about = "Options that would tell more"},
    {"next", GROUP({"compare", AT(R, next_compare)}, {"reduce", AT(R, next_reduce)}),
     .when = has_next, .privacy = PRIVATE, .about = "Commands to run"},
    NEXT_STEP(R))};
#undef R
// clang-format on

static void view_repeat(struct document *d, const void *object)
{
    const struct repeat_answer *answer = object;
    const struct tally *tally = &answer->tally;
    size_t resumed = answer->series.resumed_runs, ways = tally->groups.count;
    document_headline(d,
                      tally->crashes            ? TONE_BAD
                      : tally_all_passed(tally) ? TONE_GOOD
                                                : TONE_UNSURE,
                      rate_sentence(d, tally, " at 95% confidence"));
    document_linef(d, 2, "%s in %s: %s%s", view_count(d, tally->runs, "try", "tries"),
                   duration_text(d->arena, answer->series.seconds), counts_text(d, tally),
                   resumed ? document_printf(d, " (%'zu are from the journal)", resumed) : "");
    if (!document_is_terminal(d))
        document_code(d, view_command(d, &answer->command));
    view_caveats(d, 2, tally);
    view_series(d, &answer->series);
    struct rate_bar bar = rate_bar_of(d, tally);
    document_plot_rates(d, &bar, tally_decisive(tally) > 0);
    for (size_t i = 0; document_is_terminal(d) && ways > 1 && i < min_u64(ways, WAYS_LISTED); i++)
        document_linef(d, 4, "%'zu %s", tally->groups.items[i]->count,
                       group_ending_text(d, tally->groups.items[i]));
    view_groups(d, tally, true);
    view_notes(d, "Next", &answer->hints);
    const char *last = answer->next_step ? answer->next_step->command : NULL;
    view_other_step(d, "to test a change, make it in the second command:", answer->next_compare);
    if (!text_equal(last, answer->next_reduce))
        view_other_step(d, "to shrink this folder to what still crashes:", answer->next_reduce);
    view_next_step(d, answer->next_step);
}

const struct answer_kind repeat_answer = {
    .shape = &repeat_shape,
    .title = "The answer of repeat",
    .indented_levels = 3,
    .view = view_repeat,
};
