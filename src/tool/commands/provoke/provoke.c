#include "tool/commands/provoke/provoke.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/commands/provoke/aim.h"
#include "tool/commands/provoke/slowed.h"
#include "tool/support/must.h"

#include <math.h>
#include <unistd.h>

enum { USUAL_RUNS = 1000, MOST_LEADS = 12, MOST_RECIPES = 4, RUNS_TO_IMPROVE = 16 };
enum { HANG_FACTOR = 20, HANG_SECONDS = 5 };

static struct provoke *provoke_of(const struct series *series)
{
    return CONTAINER_OF(series, struct provoke, series);
}

static bool is_shrinking(const struct provoke *provoke)
{
    return provoke->leads_done < provoke->leads.count;
}

// Without --timeout, a thread that spins for ever would end the search.
static double own_timeout(const struct provoke *provoke)
{
    return provoke->options.settings.timeout == 0 && provoke->search.seconds > 0
               ? ceil(provoke->search.seconds * HANG_FACTOR) + HANG_SECONDS
               : 0;
}

static const char *next_recipe(struct provoke *provoke, struct arena *arena)
{
    struct recipe recipe;
    struct evidence *wanted = provoke->shrinking.wanted;
    if (is_shrinking(provoke)) {
        if (!wanted || wanted->in_flight >= provoke->shrinking.wanted_runs)
            return NULL;
        wanted->in_flight++;
        if (!wanted->log || !account_is_whole(wanted->log, true) ||
            !recipe_parse(arena, wanted->recipe, &recipe, NULL))
            return wanted->recipe;
        recipe.is_replay = true;
        return recipe_text(arena, &recipe);
    }
    if (provoke->first_recipe && provoke->next_tag == 0)
        return provoke->first_recipe;
    if (!search_next(&provoke->search, arena, &recipe))
        return NULL;
    recipe.timeout = own_timeout(provoke);
    return recipe_text(arena, &recipe);
}

static bool propose(struct series *series, struct try_request *out)
{
    struct provoke *provoke = provoke_of(series);
    arena_release(&provoke->proposal);
    const char *recipe = next_recipe(provoke, &provoke->proposal);
    *out = (struct try_request){
        .tag = provoke->next_tag,
        .command = provoke->command,
        .core_prefix = provoke->core_prefix,
        .recipe = recipe,
    };
    provoke->next_tag += recipe != NULL;
    return recipe != NULL;
}

static enum try_verdict judge(const struct provoke *provoke, const struct try_outcome *outcome)
{
    const struct report_process *process = failed_process(outcome->report);
    if (try_was_spoilt(outcome))
        return VERDICT_SPOILT;
    if (try_was_slowed(outcome, provoke->search.seconds, provoke->options.settings.timeout))
        return VERDICT_SLOWED;
    if (!process)
        return VERDICT_NOTHING;
    if (provoke->like)
        return aim_is_hit(provoke->like, process) ? VERDICT_SOUGHT : VERDICT_OTHER;
    const struct report_process *first =
        provoke->leads.count ? failed_process(provoke->leads.items[0].outcome->report) : process;
    return process_hangs(first) == process_hangs(process) ? VERDICT_SOUGHT : VERDICT_OTHER;
}

static size_t replays_for(const struct lead *lead)
{
    return lead->outcome->seconds < 0.75 ? 20 : lead->outcome->seconds < 10 ? 10 : 5;
}

double shrink_worth(const struct shrink_result *result)
{
    const struct evidence *best = result->best;
    if (!best)
        return -1;
    // One pause with a likely other party is clearer than two that are sure.
    double clarity = account_is_whole(best->log, result->knows_word) ? 0.12
                     : account_is_whole(best->log, true)             ? 0.09
                                                                     : 0;
    return (result->state == SHRINK_DONE) + (double)best->failures / (double)best->runs + clarity -
           0.04 * (double)best->log->pauses.count;
}

static bool fails_in_paused_thread(const struct evidence *evidence)
{
    vector_for_each (hold, &evidence->log->holds)
        if (account_needs_word(failed_process(evidence->report), hold))
            return true;
    return false;
}

// No pause of a recipe can be left out, but another recipe may have fewer.
static bool is_perfect(const struct provoke *provoke)
{
    const struct shrink_result *result = &provoke->best;
    return result->state == SHRINK_DONE &&
           result->best->log->pauses.count <= provoke->recipes_made &&
           result->best->failures == result->best->runs &&
           ((provoke->recipes_made > 1 && !fails_in_paused_thread(result->best)) ||
            account_is_whole(result->best->log, result->knows_word));
}

// Goes through the leads until one needs a try.
static void advance(struct provoke *provoke)
{
    for (; is_shrinking(provoke) && !provoke->is_done; provoke->leads_done++) {
        const struct lead *lead = &provoke->leads.items[provoke->leads_done];
        provoke->shrinking =
            shrink(&provoke->evidence, &lead->recipe, lead->outcome->pauses, replays_for(lead));
        if (provoke->shrinking.state == SHRINK_PENDING)
            return;
        if (provoke->shrinking.state == SHRINK_DONE) {
            provoke->recipes_made++;
            provoke->search_limit = provoke->search_runs + RUNS_TO_IMPROVE + provoke->found_at;
        }
        if (shrink_worth(&provoke->shrinking) > shrink_worth(&provoke->best))
            provoke->best = provoke->shrinking;
        provoke->is_done = is_perfect(provoke) || provoke->recipes_made == MOST_RECIPES ||
                           provoke->leads_done + 1 == MOST_LEADS;
    }
    provoke->is_done |= provoke->search_limit && provoke->search_runs >= provoke->search_limit;
}

static const struct try_outcome *keep(struct provoke *provoke, const struct try_outcome *outcome)
{
    return must(arena_copy(provoke->series.arena, outcome, sizeof *outcome));
}

static bool take_lead(struct provoke *provoke, const struct try_outcome *outcome)
{
    const struct report_process *process = failed_process(outcome->report);
    struct lead lead = {.outcome = keep(provoke, outcome)};
    if (!process || provoke->leads.count == MOST_LEADS ||
        !recipe_parse(provoke->series.arena, outcome->recipe, &lead.recipe, NULL))
        return false;
    must_push(provoke->series.arena, &provoke->leads, lead);
    if (provoke->found_at)
        return true;
    provoke->found_at = provoke->series.runs;
    provoke->is_done = provoke->until_crash;
    if (provoke->slowed_survey &&
        aim_is_hit(failed_process(provoke->slowed_survey->report), process)) {
        provoke->found_at = provoke->slowed_survey_at; // it was no mere time-out after all
        provoke->slowed--;
    }
    search_aim(&provoke->search, provoke->like ?: process);
    return true;
}

static bool take_slowed(struct provoke *provoke, const struct try_outcome *outcome)
{
    provoke->slowed++;
    search_shorten_pauses(&provoke->search, outcome->pauses->seconds_paused);
    bool crashed = outcome->result == TRY_CRASHED;
    provoke->slow_surveys += outcome->pauses->survey && !crashed;
    if (outcome->pauses->survey && failed_process(outcome->report) &&
        (!provoke->slowed_survey || (crashed && provoke->slowed_survey->result != TRY_CRASHED))) {
        provoke->slowed_survey = keep(provoke, outcome);
        provoke->slowed_survey_at = provoke->series.runs;
        return true;
    }
    if (provoke->slowed_example || !outcome->report)
        return false;
    provoke->slowed_example = keep(provoke, outcome);
    return true;
}

static bool take_evidence(struct provoke *provoke, struct recipe recipe,
                          const struct try_outcome *outcome)
{
    SCRATCH_ARENA(scratch);
    recipe.is_replay = false;
    struct evidence *evidence = evidence_for(&provoke->evidence, recipe_text(&scratch, &recipe));
    bool failed = outcome->pauses->verdict == VERDICT_SOUGHT;
    evidence->in_flight -= evidence->in_flight > 0;
    evidence_add(evidence, failed);
    if (!failed || !failed_process(outcome->report) ||
        (evidence->log &&
         (account_is_whole(evidence->log, true) || !account_is_whole(outcome->pauses, true))))
        return false;
    evidence->log = outcome->pauses;
    evidence->report = outcome->report;
    evidence->output = outcome->output;
    return true;
}

// Returns whether the outcome's memory must last.
static bool learn_from(struct provoke *provoke, struct try_outcome *outcome)
{
    SCRATCH_ARENA(scratch);
    struct arena *arena = provoke->series.arena;
    struct recipe recipe;
    if (!outcome->recipe || !recipe_parse(&scratch, outcome->recipe, &recipe, NULL))
        return false;
    struct pause_log *log = outcome->pauses =
        outcome->pauses ?: must(arena_new(arena, struct pause_log));
    log->verdict = log->verdict ?: judge(provoke, outcome);
    provoke->holds += log->holds.count;
    if (log->verdict == VERDICT_SOUGHT && outcome->core)
        provoke->core = must(arena_strdup(arena, outcome->core));
    if (recipe.explains)
        return take_evidence(provoke, recipe, outcome);
    provoke->search_runs++;
    search_learn(&provoke->search, &recipe, log,
                 outcome->result == TRY_PASSED || outcome->result == TRY_FAILED ? outcome->seconds
                                                                                : 0);
    if (log->verdict == VERDICT_SPOILT)
        return false;
    return log->verdict == VERDICT_SOUGHT   ? take_lead(provoke, outcome)
           : log->verdict == VERDICT_SLOWED ? take_slowed(provoke, outcome)
                                            : tally_add(&provoke->others, arena, outcome);
}

static void take(struct series *series, struct try_outcome *outcome)
{
    struct provoke *provoke = provoke_of(series);
    outcome->observation = NULL;
    provoke->next_tag = max_u64(provoke->next_tag, outcome->tag + 1);
    if (!learn_from(provoke, outcome)) {
        outcome->report = NULL;
        outcome->output = "";
        if (outcome->pauses)
            vector_for_each (hold, &outcome->pauses->holds)
                hold->waiter = hold->other = NULL;
    }
    advance(provoke);
}

static bool is_settled(const struct series *series)
{
    const struct provoke *provoke = provoke_of(series);
    return provoke->is_done || (!provoke->found_at && tally_is_hopeless(&provoke->others));
}

static const char *describe(const struct series *series, struct arena *arena)
{
    const struct provoke *provoke = provoke_of(series);
    if (!provoke->found_at)
        return arena_printf(arena, "%'zu tries with %'zu pauses: no failure yet", series->runs,
                            provoke->holds);
    return arena_printf(arena, "%'zu tries: try %'zu failed; %s", series->runs, provoke->found_at,
                        !is_shrinking(provoke)            ? "looking for a surer way"
                        : provoke->shrinking.is_replaying ? "replaying the recipe"
                                                          : "dropping what is not needed");
}

bool provoke_open(struct provoke *provoke, struct arena *arena, const struct trial_options *options,
                  struct error *err)
{
    static const struct series_question question = {.kind = "provoke",
                                                    .propose = propose,
                                                    .take = take,
                                                    .is_settled = is_settled,
                                                    .describe = describe};
    provoke->options = *options;
    provoke->first_recipe = options->settings.recipe_text;
    provoke->options.settings.recipe = provoke->options.settings.recipe_text = NULL;
    provoke->command_line = shell_join(arena, provoke->command, texts_count(provoke->command));
    provoke->seed =
        provoke->seed ?: (uint64_t)time(NULL) % 10000 * 100000 + (uint64_t)getpid() % 100000;
    provoke->search = (struct search){.arena = arena,
                                      .seed = provoke->seed,
                                      .may_fill = !options->settings.guard,
                                      .target = provoke->like};
    provoke->evidence.arena = arena;
    provoke->search_limit = options->max_runs || options->max_time ? 0 : USUAL_RUNS;
    provoke->series = (struct series){
        .question = &question, .arena = arena, .options = &provoke->options, .sides = 1};
    const struct report_crash *like = provoke->like ? provoke->like->crash : NULL;
    const char *aim =
        provoke->like
            ? arena_printf(arena, "--like %s ", like && like->signature ? like->signature : "hang")
            : "";
    if (!series_open(&provoke->series, arena_printf(arena, "%s-- %s", aim, provoke->command_line),
                     err))
        return false;
    if (provoke->series.run_limit && !provoke->recipes_made) // which may be the resumed job's
        provoke->search_limit = 0;
    provoke->search.proposed = provoke->search.surveys ? provoke->search_runs : 0;
    if (provoke->core_folder)
        provoke->core_prefix =
            arena_printf(arena, "%s/%lu-", provoke->core_folder, provoke->series.started);
    return true;
}
