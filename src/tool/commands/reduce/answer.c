#include "tool/commands/reduce/answer.h"

#include "engine/base/shell.h"
#include "tool/format/redact/redactor.h"
#include "tool/support/must.h"
#include "tool/trial/tally_view.h"

enum { LINE_WIDTH = 96 };

// clang-format off
#define R struct other_crash
const struct shape other_crash_shape = SHAPE(NULL, R,
    {"signature", AT(R, signature), .presence = REQUIRED, .keep = keep_signature},
    {"summary", AT(R, summary)},
    {"bytes", AT(R, size), .presence = ALWAYS, .about = "Of its smallest input"},
    {"path", AT(R, path)});
#undef R

static const struct shape size_shape = SHAPE(NULL, struct size_point,
    {"runs", AT(struct size_point, runs), .presence = REQUIRED},
    {"bytes", AT(struct size_point, bytes), .presence = REQUIRED});

#define R struct reduce_answer
static const struct shape reduce_shape = {
    .name = "reduce", .format = "inquest-reduce", .version = 1, .size = sizeof(R), .fields = FIELDS(
    DOCUMENT_HEAD(R),
    {"end", AT(R, end),
     CHOICES("finished", "max-runs", "max-time", "interrupted", "crash-lost", "error")},
    {"error", AT(R, error)},
    {"output", AT(R, out)},
    {"prepare", AT(R, prepare), .about = "A shell command to run before the command"},
    {"command", LIST(R, command), .presence = ALWAYS, .keep = keep_command},
    {"bug", AT(R, bug), CHOICES("crash", "match", "test", "hang", "difference")},
    {"differs_from", AT(R, other), .about = "The shell command whose output differs"},
    {"runs", AT(R, runs), .presence = REQUIRED},
    {"seconds", AT(R, seconds), .presence = ALWAYS},
    {"bytes_before", AT(R, bytes_before), .presence = REQUIRED},
    {"bytes_after", AT(R, bytes_after), .presence = REQUIRED},
    {"files_before", AT(R, files_before), .presence = ALWAYS},
    {"files_after", AT(R, files_after), .presence = ALWAYS},
    {"steps_back", AT(R, steps_back), .presence = ALWAYS},
    {"drifts", AT(R, drifts), .about = "The steps back from a bug that had become flaky"},
    {"signature", AT(R, signature), .keep = keep_signature},
    {"signatures", LIST(R, signatures), .presence = ALWAYS, .keep = keep_signature,
     .about = "All that the untouched input gave"},
    {"final_runs", AT(R, final.runs), .presence = ALWAYS},
    {"final_crashes", AT(R, final.crashes), .presence = ALWAYS},
    {"slow_runs_cut_off", AT(R, lacks_rate), .about = "So many that only the interval holds"},
    {NULL, OBJECT(R, final, interval_shape)},
    {"node", AT(R, node), .keep = keep_node},
    {NULL, OBJECT(R, nodes, nodes_shape)},
    {"progress", OBJECTS(R, sizes, size_shape), .presence = ALWAYS,
     .about = "The best size after so many runs"},
    {"not_yet_private", AT(R, is_not_private), .about = "It stopped before --anonymize was done"},
    {"surviving_words", LIST(R, surviving_words), HAS(R, anonymized)},
    {"surviving_keywords", LIST(R, surviving_keywords), HAS(R, anonymized)},
    {"surviving_numbers", LIST(R, surviving_numbers), HAS(R, anonymized)},
    {"other_crashes", OBJECTS(R, others, other_crash_shape), .presence = ALWAYS},
    {"advice", OBJECTS(R, advice, report_advice_shape), .presence = ALWAYS},
    {"report", POINTER(R, report, report_shape), .keep = keep_example},
    NEXT_STEP(R))};
#undef R
// clang-format on

static const char *const partial_notes[] = {
    [REDUCE_MAX_RUNS] = "stopped at --max-runs; raise it and add --resume to go on",
    [REDUCE_MAX_TIME] = "stopped at --max-time; add --resume to go on",
    [REDUCE_INTERRUPTED] = "interrupted; add --resume to go on",
    [REDUCE_LOST] = ("the crash no longer comes, even from the untouched input; the result is the "
                     "last that crashed"),
    [REDUCE_BROKEN] = "stopped by an error; add --resume to go on",
};

static const char *size_text(struct document *d, size_t bytes, size_t files)
{
    return document_printf(d, "%s in %s", view_count(d, bytes, "byte", "bytes"),
                           view_count(d, files, "file", "files"));
}

static const char *command_text(struct document *d, const struct reduce_answer *answer)
{
    struct writer line = writer_to_arena(d->arena);
    if (answer->out)
        writer_printf(&line, "cd %s && ", shell_quote(d->arena, answer->out));
    if (answer->prepare)
        writer_printf(&line, "sh -c %s && ", shell_quote(d->arena, answer->prepare));
    writer_puts(&line, text_or(view_command(d, &answer->command), HIDDEN));
    return writer_text(&line);
}

static const char *final_rate_text(struct document *d, const struct reduce_answer *answer)
{
    const struct tally *final = &answer->final;
    if (final->runs == 0)
        return document_printf(d, "it %s when it was found, and was not run again",
                               bug_verb(answer->bug));
    const char *range =
        document_printf(d, "%s to %s", lower_bound_text(d->arena, final->interval[0]),
                        upper_bound_text(d->arena, final->interval[1]));
    return document_printf(
        d, "%zu of %s %s: %s", final->crashes, view_count(d, final->runs, "run", "runs"),
        bug_verb(answer->bug),
        answer->lacks_rate
            ? document_printf(d, "%s, as slower runs were cut off", range)
            : document_printf(d, "%.0f%% (%s)", 100.0 * final->crashes / final->runs, range));
}

static void view_progress(struct document *d, const struct reduce_answer *answer)
{
    size_history points = {0};
    must_push(d->arena, &points, (struct size_point){.bytes = answer->bytes_before});
    vector_for_each (point, &answer->sizes)
        must_push(d->arena, &points, *point);
    must_push(d->arena, &points,
              (struct size_point){.runs = answer->runs, .bytes = answer->bytes_after});
    document_plot_sizes(d, points.items, points.count);
}

static void view_surviving(struct document *d, const char *title, const text_list *words)
{
    struct writer line = writer_to_arena(d->arena);
    writer_printf(&line, "%s:%s", title, words->count ? "" : " none");
    vector_for_each (word, words) {
        if (document_is_terminal(d) && line.length + strlen(*word) > LINE_WIDTH) {
            document_line(d, 0, NULL, writer_text(&line));
            line = writer_to_arena(d->arena);
            writer_puts(&line, " ");
        }
        writer_printf(&line, " %s", *word);
    }
    document_line(d, 0, NULL, writer_text(&line));
}

static void view_reduce(struct document *d, const void *object)
{
    const struct reduce_answer *answer = object;
    const char *lead =
        answer->is_not_private ? "the result is NOT YET PRIVATE: reduced" : "reduced";
    document_headline(d, answer->end == REDUCE_FINISHED ? TONE_GOOD : TONE_UNSURE,
                      document_printf(d, "%s %s to %s, in %s and %s", document_sentence(d, lead),
                                      size_text(d, answer->bytes_before, answer->files_before),
                                      size_text(d, answer->bytes_after, answer->files_after),
                                      view_count(d, answer->runs, "run", "runs"),
                                      duration_text(d->arena, answer->seconds)));
    document_command(d, "command", command_text(d, answer));
    if (answer->other)
        document_command(d, "against", answer->other);
    document_line(d, 2, "rate", document_printf(d, "   %s", final_rate_text(d, answer)));
    if (answer->node)
        document_line(d, 2, "node",
                      document_printf(d, "   the last crash was on %s", answer->node));
    view_nodes(d, 2, &answer->nodes);
    if (answer->drifts > 0)
        document_linef(d, 2, "it drifted %s to a bug that comes only sometimes, and stepped back",
                       view_count(d, answer->drifts, "time", "times"));
    if (answer->steps_back > answer->drifts)
        document_linef(d, 2, "the crash was lost %s, and found again in a larger version",
                       view_count(d, answer->steps_back - answer->drifts, "time", "times"));
    document_line(d, 2, "partial", partial_notes[answer->end]);
    document_line(d, 2, "error", view_words(d, answer->error));
    view_progress(d, answer);
    view_inner_report(d, answer->report);
    if (answer->anonymized) {
        document_gap(d);
        view_surviving(d, "original words that survive", &answer->surviving_words);
    }
    if (answer->surviving_keywords.count > 0)
        view_surviving(d, "and the keywords", &answer->surviving_keywords);
    if (answer->surviving_numbers.count > 0)
        view_surviving(d, "and the numbers", &answer->surviving_numbers);
    vector_for_each (other, &answer->others) {
        document_gap(d);
        document_line(d, 0, "another crash, not followed",
                      text_or(view_words(d, other->summary), other->signature));
        if (other->path)
            document_linef(d, 2, "saved%s in %s", answer->anonymized ? ", but not anonymized," : "",
                           other->path);
    }
    vector_for_each (advice, &answer->advice) {
        document_gap(d);
        view_advice(d, advice, 1, NULL);
    }
    view_next_step(d, answer->next_step);
}

const struct answer_kind reduce_answer = {
    .shape = &reduce_shape,
    .title = "The answer of reduce",
    .indented_levels = 1,
    .view = view_reduce,
};
