// From the state of a search to its answer.
#include "engine/base/text.h"
#include "tool/commands/cli/next_step.h"
#include "tool/commands/provoke/aim.h"
#include "tool/commands/provoke/provoke.h"
#include "tool/commands/provoke/slowed.h"
#include "tool/support/must.h"

#include <math.h>

static void add_hints(const struct provoke *provoke, struct provoke_answer *answer)
{
    struct arena *arena = provoke->series.arena;
    const struct run_settings *settings = &provoke->options.settings;
    const struct tally *others = &provoke->others;
    if (others->failures > others->unstarted && !settings->match)
        must_push(arena, &answer->hints, tally_match_hint());
    if (!provoke->like && provoke->search.candidates.count)
        must_push(arena, &answer->hints,
                  PHRASE("provoke-with-like", "--like REPORT aims the search at a failure that you "
                                              "have a core or a JSON report of"));
}

struct next_step *provoke_next_step(const struct provoke *provoke,
                                    const struct provoke_answer *answer)
{
    struct arena *arena = provoke->series.arena;
    struct run_settings settings = provoke->options.settings;
    struct user_command command = {provoke->command_line, &settings};
    if (!answer->found_at) {
        if (settings.guard || !provoke->search.has_threads || answer->series.is_partial ||
            tally_is_hopeless(&provoke->others))
            return NULL;
        settings.guard = "";
        return next_step_of(
            arena, PHRASE("provoke-with-guard", "to make a use of freed memory crash at once"),
            "provoke", command);
    }
    if (!answer->next_run)
        return NULL;
    settings.recipe = answer->recipe;
    return next_step_after_crash(arena, answer->report, command)
               ?: next_step_new(arena, PHRASE("next-replay", "to see it fail again"),
                                answer->next_run);
}

static void sum_up_slowed(const struct provoke *provoke, struct provoke_answer *answer)
{
    struct arena *arena = provoke->series.arena;
    const struct try_outcome *example = provoke->slowed_example;
    const struct recipe_place *place = NULL;
    if (example)
        vector_for_each (hold, &example->pauses->holds)
            place = hold->waiter ? &hold->waiter->place : place;
    answer->slowed = provoke->slowed;
    const struct try_outcome *survey = provoke->slowed_survey;
    if (survey && survey->result == TRY_CRASHED && !provoke->found_at) {
        must_push(arena, &answer->series.warnings,
                  MESSAGE(arena, "survey-failed",
                          "try {number} failed, and no later one did: {summary:message}; it was a "
                          "survey, which slows the program greatly, so that may be a bug or a "
                          "deadline",
                          provoke->slowed_survey_at, survey->summary));
        answer->slowed--;
    }
    answer->is_in_doubt = provoke->slowed > provoke->slow_surveys;
    if (answer->slowed)
        answer->slowed_note =
            MESSAGE(arena, "only-timed-out",
                    "{count} tr{y|ies} only timed out because of a pause{?, such as one in "
                    "{place:message}}; that "
                    "is no sign of a bug",
                    answer->slowed,
                    place ? recipe_place_words(arena, place) : (const struct message *)NULL);
}

// If nothing brought the failure back, the try that showed it is the best there is.
static void sum_up_failure(const struct provoke *provoke, struct provoke_answer *answer)
{
    struct arena *arena = provoke->series.arena;
    const struct lead *lead = &provoke->leads.items[0];
    const struct shrink_result *result =
        shrink_worth(&provoke->shrinking) > shrink_worth(&provoke->best) ? &provoke->shrinking
                                                                         : &provoke->best;
    const struct evidence *best = result->best;
    struct recipe recipe = lead->recipe;
    if (best)
        recipe_parse(arena, best->recipe, &recipe, NULL);
    answer->report = best ? best->report : lead->outcome->report;
    answer->output = best ? best->output : lead->outcome->output;
    answer->replay_runs = best ? best->runs : 0;
    answer->replay_failures = best ? best->failures : 0;
    answer->is_minimal = best && result->is_replaying;
    answer->core = provoke->core;
    if (answer->is_minimal)
        account_for(arena, &recipe, best->log, result->knows_word, answer);
    else if (!best)
        recipe = shrink_to_effects(arena, &recipe, lead->outcome->pauses);
    bool needs_timeout = process_hangs(failed_process(answer->report)) &&
                         !(best ? best->log : lead->outcome->pauses)->is_stuck;
    recipe.explains = false;
    recipe.timeout =
        needs_timeout ? recipe.timeout ?: floor(provoke->options.settings.timeout * 1e3) / 1e3 : 0;
    if (recipe.pauses.count || recipe.layout || recipe.has_fill)
        answer->recipe_text = recipe_text(arena, &recipe);
    if (answer->recipe_text && !provoke_recipe_is_proven(answer))
        must_push(arena, &answer->hints,
                  PHRASE("recipe-unproven", "a pass with this recipe is no sign of a fix; a longer "
                                            "search may find a surer one"));
}

struct provoke_answer provoke_sum_up(struct provoke *provoke)
{
    arena_release(&provoke->proposal);
    tally_estimate(&provoke->others, INTERVAL_ANYTIME);
    struct provoke_answer answer = {
        .tool_version = INQUEST_VERSION,
        .series = series_summarize(&provoke->series),
        .command = {.items = (const char **)provoke->command,
                    .count = texts_count(provoke->command)},
        .seed = provoke->seed,
        .runs = provoke->series.runs,
        .found_at = provoke->found_at,
        .is_aimed = provoke->like != NULL,
        .places = provoke->search.candidates.count,
        .holds = provoke->holds,
        .others = provoke->others,
    };
    sum_up_slowed(provoke, &answer);
    if (provoke->found_at)
        sum_up_failure(provoke, &answer);
    else if (!tally_is_hopeless(&provoke->others))
        add_hints(provoke, &answer);
    return answer;
}
