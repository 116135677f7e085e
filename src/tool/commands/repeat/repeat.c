#include "tool/commands/repeat/repeat.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/trial/tally_render.h"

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
    series_warn(series, cache_watch_add(&repeat->cache_watch, series->arena, outcome));
    if (tally->runs == FAILURES_BEFORE_WARNING && tally_decisive(tally) == 0 && !series->run_limit)
        series_warn(series,
                    arena_printf(series->arena, "none of the first %d tries passed or crashed (%s)",
                                 FAILURES_BEFORE_WARNING, tally->groups.items[0]->summary));
}

static bool is_settled(const struct series *series)
{
    const struct repeat *repeat = repeat_of(series);
    return (repeat->until_crash && repeat->tally.crashes > 0) || tally_is_hopeless(&repeat->tally);
}

static const char *describe(const struct series *series, struct arena *arena)
{
    const struct tally *tally = &repeat_of(series)->tally;
    struct writer line = writer_to_arena(arena);
    writer_printf(&line, "%'zu", tally->runs);
    if (series->run_limit)
        writer_printf(&line, " of %'zu", series->run_limit);
    writer_printf(&line, " tries: %'zu crashed", tally->crashes);
    if (tally_has_rate(tally))
        writer_printf(&line, " (%s)", rate_text(arena, tally));
    tally_write_other_counts(&line, tally);
    return writer_text(&line);
}

bool repeat_open(struct repeat *repeat, struct arena *arena, const struct trial_options *options,
                 struct error *err)
{
    static const struct question question = {"repeat", propose, take, is_settled, describe};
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

bool repeat_is_exact(const struct repeat *repeat)
{
    const struct series *series = &repeat->series;
    return !repeat->until_crash && !series->limit_changed && series->runs == series->run_limit &&
           tally_overtaken(&repeat->tally) == 0;
}

struct interval repeat_interval(const struct repeat *repeat)
{
    return tally_interval(&repeat->tally, repeat_is_exact(repeat));
}
