#include "tool/control/pause/follow.h"

#include "tool/control/pause/run.h"
#include "tool/support/must.h"

bool supervise_with_recipe(struct arena *arena, const struct supervise_options *options,
                           struct supervise_result *result, struct error *err)
{
    if (!options->settings.recipe_text)
        return supervise(arena, options, result, err);
    struct recipe_run run = {
        .arena = arena,
        .settings = &options->settings,
        .log = must(arena_new(arena, struct pause_log)),
        .files = {.arena = &run.scratch, .options = &options->settings.examine},
        .start = monotonic_seconds(),
    };
    if (!recipe_parse(arena, options->settings.recipe_text, &run.recipe, err))
        return false;
    for (size_t i = 0; i < run.recipe.pauses.count; i++)
        must_push(arena, &run.log->pauses, (struct pause_record){0});
    struct supervise_options observed = *options;
    struct observer *surveying = surveying_begin(&run);
    supervise_add_observer(&observed, memory_setup_begin(&run));
    supervise_add_observer(&observed, surveying ?: pausing_begin(&run));
    supervise_add_observer(&observed, hang_watch_begin(&run));
    bool ran = supervise(arena, &observed, result, err);
    if (run.log->end_time == 0)
        run.log->end_time = recipe_run_time(&run);
    if (surveying)
        surveying_end(surveying);
    result->pauses = run.log;
    arena_release(&run.scratch);
    return ran;
}

struct report_process *recipe_hung_process(const struct run_settings *settings,
                                           const struct supervise_result *result)
{
    SCRATCH_ARENA(scratch);
    struct recipe recipe;
    if (!settings->recipe || !result->timed_out ||
        !recipe_parse(&scratch, settings->recipe_text, &recipe, NULL))
        return NULL;
    bool is_overdue =
        recipe.timeout > 0 && (settings->timeout == 0 || settings->timeout >= recipe.timeout);
    bool hangs = is_overdue || (result->pauses && result->pauses->is_stuck);
    struct report_process *hung = NULL;
    vector_for_each (process, &result->processes) {
        const struct report_crash *crash = (*process)->crash;
        if (crash && crash->kind == CRASH_DEADLOCK)
            return *process;
        if (crash && crash->kind == CRASH_HANG && hangs && !hung)
            hung = *process;
    }
    return hung;
}

void recipe_advise(struct arena *arena, const struct run_settings *settings,
                   struct supervise_result *result)
{
    struct recipe recipe;
    if (!settings->recipe || result->start_error ||
        !recipe_parse(arena, settings->recipe_text, &recipe, NULL))
        return;
    result->unprovoked = pause_log_shortfall(arena, &recipe, result->pauses);
    if (result->unprovoked && !result->processes.count)
        advice_add(arena, &result->advice, *result->unprovoked);
}
