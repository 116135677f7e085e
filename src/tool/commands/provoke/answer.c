#include "tool/commands/provoke/answer.h"

#include "tool/commands/provoke/aim.h"
#include "tool/commands/provoke/slowed.h"
#include "tool/format/redact/redactor.h"
#include "tool/trial/tally_view.h"

static bool has_replay(const void *answer)
{
    return ((const struct provoke_answer *)answer)->found_at > 0;
}

static bool has_next(const void *answer)
{
    return ((const struct provoke_answer *)answer)->next_run != NULL;
}

static void validate_answer(void *object)
{
    struct provoke_answer *answer = object;
    const struct report_process *process = failed_process(answer->report);
    size_t modules = process ? process->modules.count : 0;
    if (answer->other_party)
        report_validate_thread(&answer->other_party->thread, modules);
    vector_for_each (pause, &answer->pauses) {
        report_validate_thread(&pause->waiter.thread, modules);
        if (pause->other)
            report_validate_thread(&pause->other->thread, modules);
    }
}

// clang-format off
#define R struct racer
static const struct shape racer_shape = SHAPE("racer", R,
    {"function", AT(R, function), .privacy = KEEP_FRAME_FUNCTION},
    {"label", AT(R, label), .privacy = KEEP_FRAME_FUNCTION},
    {"file", AT(R, file), .privacy = KEEP_FRAME_FILE},
    {"line", AT(R, line), .privacy = KEEP_FRAME_DETAIL},
    {"does", AT(R, does), CHOICES("writes", "reads", "locks", "unlocks", "frees", "runs", "sticks")},
    {"variable", AT(R, word), .about = "What the two threads race for"},
    {"callee", AT(R, callee), .privacy = KEEP_FRAME_FUNCTION},
    {"uncertain", AT(R, uncertain)},
    {"time", AT(R, time), .presence = ALWAYS, .about = "Seconds since the try began"},
    {NULL, OBJECT(R, thread, report_thread_shape)});
#undef R

#define R struct provoked_pause
static const struct shape pause_shape = SHAPE("pause", R,
    {NULL, OBJECT(R, waiter, racer_shape)},
    {"arrival", AT(R, arrival), .about = "Which time that a thread came there"},
    {"at_exit", AT(R, is_at_exit)},
    {"ended_by", AT(R, end), CHOICES("failure", "use", "idle", "limit"), .presence = ALWAYS},
    {"ended", AT(R, ended), .presence = ALWAYS},
    {"other_party", POINTER(R, other, racer_shape)});
#undef R

#define R struct provoke_answer
static const struct shape provoke_shape = {
    .name = "provoke", .format = "inquest-provoke", .version = 1, .size = sizeof(R),
    .validate = validate_answer, .fields = FIELDS(
    DOCUMENT_HEAD(R),
    {NULL, OBJECT(R, series, series_shape)},
    {"command", LIST(R, command), .presence = ALWAYS, .keep = keep_command},
    {"seed", AT(R, seed)},
    {"runs", AT(R, runs), .presence = REQUIRED},
    {"found_at", AT(R, found_at), .about = "The number of the first try that failed"},
    {"aimed", AT(R, is_aimed), .about = "Only the failure of --like counts"},
    {"places", AT(R, places), .presence = ALWAYS, .about = "Where a thread could be paused"},
    {"pauses_made", AT(R, holds), .presence = ALWAYS},
    {"cause", AT(R, cause)},
    {"detail", AT(R, detail)},
    {"pauses", OBJECTS(R, pauses, pause_shape), .presence = ALWAYS,
     .about = "Their frames refer to the modules of the report's first process"},
    {"other_party", POINTER(R, other_party, racer_shape)},
    {"depends_on_layout", AT(R, needs_layout)},
    {"depends_on_fill", AT(R, needs_fill)},
    {"minimal", AT(R, is_minimal), .about = "Nothing in the recipe could be left out"},
    {"failure_time", AT(R, failure_time), .when = has_replay},
    {"recipe", AT(R, recipe), .about = "Its path"},
    {"recipe_text", AT(R, recipe_text)},
    {"replay", GROUP({"runs", AT(R, replay_runs), .presence = REQUIRED},
                     {"failures", AT(R, replay_failures), .presence = REQUIRED}), .when = has_replay},
    {"core", AT(R, core)},
    {"output", AT(R, output)},
    {"report", POINTER(R, report, report_shape)},
    {"slowed", AT(R, slowed), .about = "Tries that only timed out because of a pause"},
    {"slowed_note", AT(R, slowed_note)},
    {"others", OBJECT(R, others, tally_shape), .about = "The rest of the search's tries"},
    {"hints", LIST(R, hints), .about = "Options that would tell more"},
    {"next", GROUP({"run", AT(R, next_run)}, {"repeat", AT(R, next_repeat)}),
     .when = has_next, .privacy = PRIVATE, .about = "Commands to run"},
    NEXT_STEP(R))};
#undef R
// clang-format on

static void view_headline(struct document *d, const struct provoke_answer *answer)
{
    const struct report_process *process = failed_process(answer->report);
    const struct tally *others = &answer->others;
    const char *tries = view_count(d, answer->runs, "try", "tries");
    if (answer->found_at)
        document_headline(d, TONE_BAD,
                          document_printf(d, "provoked a %s in try %'zu",
                                          process && process_hangs(process) ? "hang" : "crash",
                                          answer->found_at));
    else if (others->crashes || others->timeouts)
        document_headline(
            d, TONE_BAD,
            document_printf(d, "that failure did not come in %s, but another did", tries));
    else if (others->failures)
        document_headline(
            d, TONE_UNSURE,
            document_printf(d, "no crash or hang in %s, but %'zu failed", tries, others->failures));
    else
        document_headline(d, answer->slowed || !answer->runs ? TONE_UNSURE : TONE_GOOD,
                          document_printf(d, "no failure in %s", tries));
}

static void view_recipe(struct document *d, const struct provoke_answer *answer)
{
    const char *what =
        answer->is_minimal && !answer->pauses.count && !answer->needs_fill && !answer->needs_layout
            ? "it"
            : "with the recipe it";
    if (answer->replay_runs)
        document_linef(d, 2, "%s failed %'zu of %s%s", what, answer->replay_failures,
                       view_count(d, answer->replay_runs, "try", "tries"),
                       answer->is_minimal ? ""
                                          : "; the search stopped before the recipe was shrunk");
    else
        document_line(d, 2, NULL,
                      "it has not been brought back, so what it depends on is not known");
    document_line(d, 2, "recipe", answer->recipe);
    document_line(d, 2, "core", answer->core);
}

static void view_racer(struct document *d, const struct provoke_answer *answer,
                       const struct racer *racer, const char *doing)
{
    const struct report_process *process = failed_process(answer->report);
    if (!process || !racer->thread.frames.count)
        return;
    document_fold(d, document_printf(d, "thread %d %s", racer->thread.id, doing), true);
    document_stack(d, process, &racer->thread, NO_FRAME);
    document_end_fold(d);
}

static void view_race(struct document *d, const struct provoke_answer *answer)
{
    if (!document_is_terminal(d) || answer->pauses.count > 1)
        view_timeline(d, answer);
    vector_for_each (pause, &answer->pauses) {
        const struct racer *other = pause->other;
        view_racer(d, answer, &pause->waiter, "waits here");
        if (other)
            view_racer(d, answer, other,
                       document_printf(d, "meanwhile %s %s here", text_or(other->does, "uses"),
                                       other->word ? document_printf(d, "`%s`", other->word)
                                                   : "its memory"));
    }
}

static void view_provoke(struct document *d, const void *object)
{
    const struct provoke_answer *answer = object;
    view_headline(d, answer);
    if (document_is_terminal(d))
        document_line(d, 2, NULL, view_words(d, answer->cause));
    else if (answer->cause)
        document_lead(d, document_sentence(d, view_words(d, answer->cause)));
    document_line(d, 2, NULL, view_words(d, answer->detail));
    if (answer->found_at)
        view_recipe(d, answer);
    const char *tries = view_count(d, answer->runs, "try", "tries");
    const char *time = duration_text(d->arena, answer->series.seconds);
    if (answer->places || answer->holds)
        document_linef(d, 2, "%s in %s, with %s among %s", tries, time,
                       view_count(d, answer->holds, "pause", "pauses"),
                       view_count(d, answer->places, "place", "places"));
    else
        document_linef(d, 2, "%s in %s; with no threads to pause, only memory was varied", tries,
                       time);
    if (!document_is_terminal(d))
        document_code(d, view_command(d, &answer->command));
    document_line(d, 2, NULL, view_words(d, answer->slowed_note));
    view_series(d, &answer->series);
    view_race(d, answer);
    if (answer->report) {
        document_fold(d, "the failure", true);
        view_output(d, text_or(answer->output, ""));
        view_inner_report(d, answer->report);
        document_end_fold(d);
    }
    view_groups(d, &answer->others, !answer->report);
    view_notes(d, "Next", &answer->hints);
    view_other_step(d, "to test a fix:", answer->next_repeat);
    view_next_step(d, answer->next_step);
}

const struct answer_kind provoke_answer = {
    .shape = &provoke_shape,
    .title = "The answer of provoke",
    .indented_levels = 3,
    .view = view_provoke,
};
