#include "tool/commands/compare/compare.h"

#include "engine/base/shell.h"
#include "tool/commands/cli/next_step.h"
#include "tool/support/must.h"
#include "tool/support/random.h"
#include "tool/trial/tally_view.h"

enum { USUAL_ROUNDS = 100, PASSES_OBSERVED = 2, MOST_OBSERVED = 20 };

static struct compare *compare_of(const struct series *series)
{
    return CONTAINER_OF(series, struct compare, series);
}

static bool has_open_test(const struct compare *compare, size_t index)
{
    const struct side *side = &compare->sides[index];
    return index > 0 && !pair_test_is_over(&side->test) && !tally_is_hopeless(&side->tally);
}

static bool is_settled(const struct series *series)
{
    const struct compare *compare = compare_of(series);
    for (size_t i = 1; i < compare->side_count; i++)
        if (has_open_test(compare, i))
            return tally_is_hopeless(&compare->sides[0].tally);
    return true;
}

static uint64_t tag_of(const struct compare *compare, uint64_t round, size_t side)
{
    return round * compare->side_count + side;
}

static bool is_in_play(const struct compare *compare, size_t index)
{
    return index == 0 || has_open_test(compare, index);
}

static void begin_round(struct compare *compare)
{
    compare->rounds_begun++;
    for (size_t side = 0; side < compare->side_count; side++) {
        if (!is_in_play(compare, side))
            continue;
        size_t place = random_next(&compare->random) % (compare->waiting + 1);
        compare->order[compare->waiting++] = compare->order[place];
        compare->order[place] = side;
    }
}

// A crash may come before some program is run, so it takes passes to see them all.
static bool wants_observing(const struct side *side)
{
    return side->observed_passes < PASSES_OBSERVED && side->observations.count < MOST_OBSERVED;
}

static bool propose(struct series *series, struct try_request *out)
{
    struct compare *compare = compare_of(series);
    if (compare->waiting == 0)
        begin_round(compare);
    size_t index = compare->order[--compare->waiting];
    *out = (struct try_request){
        .tag = tag_of(compare, compare->rounds_begun - 1, index),
        .command = compare->sides[index].argv,
        .observe_values = compare->show_values,
    };
    return true;
}

// False if a try of it is still to come.
static bool weigh_round(struct compare *compare, uint64_t round)
{
    const struct try_ending *results[MOST_SIDES] = {0};
    for (size_t i = 0; i < compare->side_count; i++) {
        results[i] = series_result(&compare->series, tag_of(compare, round, i));
        if (!results[i] && is_in_play(compare, i))
            return false;
    }
    for (size_t i = 1; i < compare->side_count; i++)
        if (results[0] && results[i])
            pair_test_add_endings(&compare->sides[i].test, *results[0], *results[i],
                                  compare->side_count - 1);
    return true;
}

static void keep_details(struct side *side, struct arena *arena, struct try_outcome *outcome)
{
    bool passed = outcome->result == TRY_PASSED;
    bool is_example = tally_add(&side->tally, arena, outcome);
    bool is_whole = *outcome->output || outcome->output_size == 0;
    if (passed && is_whole && side->outputs.count < MOST_OUTPUTS) {
        must_push(arena, &side->outputs,
                  (struct output_sample){outcome->output, outcome->output_hash});
    } else if (!is_example) {
        outcome->report = NULL;
        outcome->output = "";
    }
    if (outcome->observation && wants_observing(side)) {
        must_push(arena, &side->observations, outcome->observation);
        side->observed_passes += passed;
    } else {
        outcome->observation = NULL;
    }
}

static void take(struct series *series, struct try_outcome *outcome)
{
    struct compare *compare = compare_of(series);
    size_t index = outcome->tag % compare->side_count;
    struct side *side = &compare->sides[index];
    tally_reach(&side->tally, outcome->tag / compare->side_count);
    keep_details(side, series->arena, outcome);
    while (weigh_round(compare, compare->rounds_weighed))
        compare->rounds_weighed++;
    const struct message *warning = cache_watch_warning(&side->cache_watch, series->arena, outcome);
    if (warning)
        series_warn(series,
                    MESSAGE(series->arena, "warning-of-side", "in {side:word}, {warning:message}",
                            side_name(index), warning));
}

static const char *describe(const struct series *series, struct arena *arena)
{
    struct compare *compare = compare_of(series);
    struct writer line = writer_to_arena(arena);
    size_t set_aside = series->runs;
    writer_puts(&line, "crashed:");
    for (size_t i = 0; i < compare->side_count; i++) {
        struct tally *tally = &compare->sides[i].tally;
        tally_estimate(tally, INTERVAL_ANYTIME);
        writer_printf(&line, "%s %s %'zu of %'zu", i ? "," : "", side_name(i), tally->crashes,
                      tally_decisive(tally));
        if (tally->crashes > 0 && tally->has_rate)
            writer_printf(&line, " (%s)", rate_text(arena, tally));
        set_aside -= tally_decisive(tally);
    }
    if (set_aside > 0)
        writer_printf(&line, "; %'zu failed or timed out", set_aside);
    return writer_text(&line);
}

bool compare_open(struct compare *compare, struct arena *arena, const struct trial_options *options,
                  struct error *err)
{
    static const struct series_question question = {.kind = "compare",
                                                    .propose = propose,
                                                    .take = take,
                                                    .is_settled = is_settled,
                                                    .describe = describe};
    const char *commands[MOST_SIDES];
    for (size_t i = 0; i < compare->side_count; i++) {
        struct side *side = &compare->sides[i];
        side->has_verdict = i > 0;
        side->argv[0] = "/bin/sh";
        side->argv[1] = "-c";
        side->argv[2] = commands[i] = side->command;
    }
    compare->series = (struct series){
        .question = &question, .arena = arena, .options = options, .sides = compare->side_count};
    observers_add_details();
    if (!series_open(&compare->series, shell_join(arena, commands, compare->side_count), err))
        return false;
    if (!compare->series.run_limit && !options->max_time)
        compare->series.run_limit = USUAL_ROUNDS * compare->side_count;
    return true;
}

struct compare_answer compare_sum_up(struct compare *compare)
{
    for (size_t i = 0; i < compare->side_count; i++)
        tally_estimate(&compare->sides[i].tally, INTERVAL_ANYTIME);
    struct compare_answer answer = {
        .tool_version = INQUEST_VERSION,
        .series = series_summarize(&compare->series),
        .runs = compare->series.runs,
        .sides = {.items = compare->sides, .count = compare->side_count},
        .differences = differences_find(compare->series.arena, compare->sides, compare->side_count),
        .shows_values = compare->show_values,
    };
    struct arena *arena = compare->series.arena;
    const char *command = compare->sides[0].command;
    if (strpbrk(command, "=;&|<>()$`*?\n"))
        command = arena_printf(arena, "sh -c %s", shell_quote(arena, command));
    if (compare->sides[1].test.verdict == VERDICT_UNDECIDED && !answer.series.is_partial)
        answer.next_step = next_step_if_rare(
            arena, &compare->sides[0].tally,
            (struct user_command){command, &compare->series.options->settings}, &answer.hints);
    return answer;
}
