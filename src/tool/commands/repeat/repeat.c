#include "tool/commands/repeat/repeat.h"

#include "engine/base/file.h"
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/commands/cli/next_step.h"
#include "tool/support/must.h"
#include "tool/trial/tally_view.h"

#include <unistd.h>

enum { USUAL_RUNS = 20, FAILURES_BEFORE_WARNING = 10 };

static struct repeat *repeat_of(const struct series *series)
{
    return CONTAINER_OF(series, struct repeat, series);
}

static bool propose(struct series *series, struct try_request *out)
{
    struct repeat *repeat = repeat_of(series);
    *out = (struct try_request){
        .tag = repeat->next_tag++,
        .command = repeat->command,
        .core_prefix = repeat->core_prefix,
    };
    return true;
}

static void take(struct series *series, struct try_outcome *outcome)
{
    struct repeat *repeat = repeat_of(series);
    const struct tally *tally = &repeat->tally;
    outcome->observation = NULL;
    tally_reach(&repeat->tally, outcome->tag);
    repeat->passes_print |= outcome->result == TRY_PASSED && outcome->output_size > 0;
    if (!tally_add(&repeat->tally, series->arena, outcome)) {
        outcome->report = NULL;
        outcome->output = "";
    }
    series_warn(series, cache_watch_warning(&repeat->cache_watch, series->arena, outcome));
    if (tally->runs == FAILURES_BEFORE_WARNING && tally_decisive(tally) == 0 && !series->run_limit)
        series_warn(
            series,
            MESSAGE(series->arena, "first-tries-failed",
                    "none of the first {tries:count} tries passed or crashed ({summary:message})",
                    FAILURES_BEFORE_WARNING, tally->other_groups.items[0]->summary));
}

static bool is_settled(const struct series *series)
{
    const struct repeat *repeat = repeat_of(series);
    return (repeat->until_crash && repeat->tally.crashes > 0) || tally_is_hopeless(&repeat->tally);
}

static const char *describe(const struct series *series, struct arena *arena)
{
    struct tally *tally = &repeat_of(series)->tally;
    tally_estimate(tally, INTERVAL_ANYTIME);
    struct writer line = writer_to_arena(arena);
    writer_printf(&line, "%'zu", tally->runs);
    if (series->run_limit)
        writer_printf(&line, " of %'zu", series->run_limit);
    writer_printf(&line, " tries: %'zu crashed", tally->crashes);
    if (tally->has_rate)
        writer_printf(&line, " (%s)", rate_text(arena, tally));
    writer_puts(&line, other_counts_text(arena, tally));
    return writer_text(&line);
}

bool repeat_open(struct repeat *repeat, struct arena *arena, const struct trial_options *options,
                 struct error *err)
{
    static const struct series_question question = {.kind = "repeat",
                                                    .propose = propose,
                                                    .take = take,
                                                    .is_settled = is_settled,
                                                    .describe = describe};
    size_t words = texts_count(repeat->command);
    repeat->command_line = shell_join(arena, repeat->command, words);
    repeat->series =
        (struct series){.question = &question, .arena = arena, .options = options, .sides = 1};
    if (!series_open(&repeat->series, arena_printf(arena, "-- %s", repeat->command_line), err))
        return false;
    if (repeat->until_crash) // whatever limit the resumed job had
        repeat->series.run_limit = options->max_runs;
    else if (!repeat->series.run_limit && !options->max_time)
        repeat->series.run_limit = USUAL_RUNS;
    if (repeat->core_folder) // an earlier job's core may be of another build
        repeat->core_prefix =
            arena_printf(arena, "%s/%lu-", repeat->core_folder, repeat->series.started);
    return true;
}

static void add_next_commands(const struct repeat *repeat, struct repeat_answer *answer)
{
    struct arena *arena = repeat->series.arena;
    char buffer[PATH_LIMIT];
    const char *folder = getcwd(buffer, sizeof buffer) ? buffer : ".";
    const struct trial_options *trial = repeat->series.options;
    const char *options = arena_printf(arena, "%s%s", try_settings_spell(arena, &trial->settings),
                                       trial_place_spell(arena, trial));
    const char *side = shell_quote(arena, repeat->command_line);
    answer->next_compare = arena_printf(arena, "inquest compare%s %s %s", options, side, side);

    text_list words = {0}; // reduce runs them in a copy of this folder, where ".." is another place
    vector_for_each (word, &answer->command)
        must_push(arena, &words,
                  text_starts_with(*word, "../") ? arena_printf(arena, "%s/%s", folder, *word)
                                                 : *word);
    const char *result = arena_printf(arena, "../%s-reduced", path_base_name(folder));
    answer->next_reduce =
        arena_printf(arena, "inquest reduce . -o %s%s -- %s", shell_quote(arena, result), options,
                     shell_join(arena, words.items, words.count));
}

static struct next_step *step_after_crashes(const struct repeat *repeat,
                                            const struct repeat_answer *answer,
                                            struct user_command command)
{
    struct arena *arena = repeat->series.arena;
    return next_step_after_crash(arena, repeat->tally.groups.items[0]->report, command)
               ?: next_step_new(
                      arena, PHRASE("next-reduce", "to shrink this folder to what still crashes"),
                      answer->next_reduce);
}

static const struct message *hint_of(const struct repeat *repeat)
{
    const struct tally *tally = &repeat->tally;
    const struct run_settings *settings = &repeat->series.options->settings;
    // stdio holds back what goes to a pipe, and a crash then loses it.
    if (tally->crashes > 0 && !tally->groups.items[0]->last_line && repeat->passes_print &&
        !settings->terminal)
        return PHRASE("output-may-be-lost",
                      "only passing tries printed; --terminal shows how far the others got");
    if (tally->crashes == 0 && tally->failures > tally->unstarted && !settings->match)
        return tally_match_hint();
    return NULL;
}

struct repeat_answer repeat_sum_up(struct repeat *repeat)
{
    const struct series *series = &repeat->series;
    // The exact interval holds only if the number of tries was fixed beforehand.
    bool is_fixed = !repeat->until_crash && !series->limit_changed &&
                    series->runs == series->run_limit && repeat->tally.reached <= series->runs;
    tally_estimate(&repeat->tally, is_fixed ? INTERVAL_EXACT : INTERVAL_ANYTIME);
    struct repeat_answer answer = {
        .tool_version = INQUEST_VERSION,
        .series = series_summarize(series),
        .command = {.items = (const char **)repeat->command, .count = texts_count(repeat->command)},
        .tally = repeat->tally,
    };
    struct user_command command = {repeat->command_line, &series->options->settings};
    const struct message *hint = hint_of(repeat);
    if (hint)
        must_push(series->arena, &answer.hints, hint);
    else if (!answer.series.is_partial)
        answer.next_step = next_step_if_rare(series->arena, &repeat->tally, command, &answer.hints);
    if (repeat->tally.crashes > 0) {
        add_next_commands(repeat, &answer);
        answer.next_step = answer.next_step ?: step_after_crashes(repeat, &answer, command);
    }
    return answer;
}
