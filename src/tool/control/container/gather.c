#include "tool/control/container/outside.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/explain/explain.h"
#include "tool/support/must.h"

#include <sys/wait.h>

enum { ENGINE_FAILURE = 125, MOST_ADVICE = 20 };

struct gathering {
    struct outside *outside;
    timeline inner;
    const char *os_of_first; // of the image in which the earliest of them ran
    const struct container *unwatched;
    struct finisher finisher;
};

void advice_add(struct arena *arena, advice_list *list, struct report_advice advice)
{
    vector_for_each (said, list)
        if (text_equal(OLD_WORDS(said->problem), OLD_WORDS(advice.problem)))
            return;
    if (list->count < MOST_ADVICE)
        must_push(arena, list, advice);
}

bool advice_is_on_container(const struct report_advice *advice)
{
    return text_starts_with(advice->id, "container-");
}

// Keeps the order of time. Returns the place that it got.
static size_t insert(struct arena *arena, timeline *all, struct timed_process timed)
{
    must_push(arena, all, timed);
    size_t at = all->count - 1;
    for (; at > 0 && all->items[at - 1].time > timed.time; at--)
        all->items[at] = all->items[at - 1];
    all->items[at] = timed;
    return at;
}

// A command that is advised inside names the image's program, which is not here to run.
static void advise_from_outside(const struct outside *outside, struct report_process *process)
{
    const char *const *command = (const char *const *)outside->options->argv;
    size_t words = texts_count(command);
    vector_for_each (advice, &process->advice) {
        bool has_command = text_equal(advice->id, "use-guard") && advice->remedy;
        const char *dashes = has_command ? strstr(OLD_WORDS(advice->remedy), " -- ") : NULL;
        if (dashes)
            advice->remedy = message_printf(
                outside->arena, "%.*s -- %s", (int)strcspn(OLD_WORDS(advice->remedy), "-"),
                OLD_WORDS(advice->remedy), shell_join(outside->arena, command, words));
    }
}

static void take_processes(struct gathering *gathering, const struct container *container,
                           const struct container_answer *answer)
{
    struct arena *arena = gathering->outside->arena;
    vector_for_each (timed, &answer->processes) {
        struct report_crash *crash = timed->process->crash;
        if (gathering->inner.count == MOST_CONTAINER_CRASHES) {
            advice_add(arena, &gathering->outside->advice,
                       (struct report_advice){
                           "too-many-crashes",
                           OLD_SENTENCE("not all of the containers' crashes are shown"),
                           OLD_SENTENCE("fix these, or run a smaller part of the command"),
                           NO_MODULE});
            return;
        }
        if (crash->kind != CRASH_KILLED || crash->details.count) // a kill's details tell its cause
            must_push(arena, &crash->details,
                      message_printf(arena, "it ran in a container of %s", container->line.image));
        advise_from_outside(gathering->outside, timed->process);
        explain_source_under(arena, timed->process, gathering->outside->options->folder);
        if (insert(arena, &gathering->inner, *timed) == 0)
            gathering->os_of_first = answer->report.os;
    }
}

static void note_gaps(struct outside *outside, const struct container *container,
                      const struct container_answer *answer)
{
    struct arena *arena = outside->arena;
    struct report_advice advice = {"container-not-watched", .module_index = NO_MODULE};
    const char *name = arena_printf(arena, "the container of %s", container->line.image);
    if (answer->is_damaged) {
        advice.problem = message_printf(
            arena, "the answer from %s is damaged or over %d MiB, so crashes may be missing", name,
            ANSWER_LIMIT >> 20);
        advice_add(arena, &outside->advice, advice);
    } else if (answer->last_event == CONTAINER_LAUNCHED && !outside->result->timed_out) {
        advice.problem = message_printf(arena, "%s did not start", name);
        advice.remedy =
            OLD_SENTENCE("if the engine's message is about inquest's files, set TMPDIR to a folder "
                         "that it can mount, or set INQUEST_CONTAINERS=off");
        advice_add(arena, &outside->doubts, advice);
    } else if (answer->last_event == CONTAINER_STARTED) {
        advice.problem = message_printf(arena, "%s was killed, with the inquest in it", name);
        advice.remedy =
            OLD_SENTENCE("look for a 'kill', a 'stop' that ran out of time, or a memory limit");
        advice_add(arena, &outside->doubts, advice);
    }
}

static void take_answer(struct gathering *gathering, size_t number)
{
    struct outside *outside = gathering->outside;
    struct arena *arena = outside->arena;
    const struct container *container = &outside->containers.items[number];
    struct container_answer answer = answer_read(
        arena, exchange_path(arena, outside->folder, number, "answer"), &gathering->finisher);
    answer.image = container->line.image;
    take_processes(gathering, container, &answer);
    // An engine that refuses the user's own line has said why.
    bool was_refused = answer.last_event == CONTAINER_SKIPPED &&
                       outside->result->wait_status == W_EXITCODE(ENGINE_FAILURE, 0);
    vector_for_each (advice, &answer.report.advice)
        if (!was_refused)
            advice_add(arena, &outside->advice, *advice);
    vector_for_each (heap, &answer.report.guard)
        if (outside->options->guard)
            must_push(arena, &outside->result->guard, *heap);
    note_gaps(outside, container, &answer);
    if (answer.last_event == CONTAINER_SKIPPED || answer.is_damaged)
        gathering->unwatched = container;
    if (answer.ending && outside->hooks.after_answer)
        outside->hooks.after_answer(outside->hooks.context, &answer,
                                    outside->order.wants_core
                                        ? exchange_path(arena, outside->folder, number, "core")
                                        : NULL);
    json_decref(answer.ending);
}

static bool hangs(const struct report_process *process)
{
    return process->crash && process->crash->kind == CRASH_HANG;
}

// What merely waits for a container is no news, once it is known what hangs inside.
static void merge(struct gathering *gathering)
{
    struct outside *outside = gathering->outside;
    struct supervise_result *result = outside->result;
    const struct report_process *first_inner = gathering->inner.items[0].process;
    timeline all = gathering->inner;
    timeline outer = timeline_of(outside->arena, &outside->findings, result);
    vector_for_each (timed, &outer)
        if (!hangs(timed->process))
            insert(outside->arena, &all, *timed);
    vector_for_each (timed, &outer)
        if (hangs(timed->process) && !map_get(&outside->waiters, (uint64_t)timed->process->pid))
            must_push(outside->arena, &all, *timed);
    result->processes.count = 0;
    vector_for_each (timed, &all)
        must_push(outside->arena, &result->processes, timed->process);
    if (all.items[0].process == first_inner)
        result->os = gathering->os_of_first;
}

void outside_gather(struct outside *outside)
{
    struct arena *arena = outside->arena;
    struct supervise_result *result = outside->result;
    SCRATCH_ARENA(scratch);
    const text_list *folders = &outside->options->examine.debug_dirs;
    struct gathering gathering = {
        .outside = outside,
        .finisher = {.arena = &scratch,
                     .search = {.debug_dirs = folders->items, .debug_dir_count = folders->count}},
    };
    for (size_t i = 0; i < outside->containers.count; i++)
        take_answer(&gathering, i);
    reused_arena_release(&gathering.finisher.scratch);
    if (outside->saw_commit)
        advice_add(arena, &outside->advice,
                   (struct report_advice){
                       "container-committed",
                       OLD_SENTENCE(
                           "an image that is committed from a watched container has inquest as its "
                           "entry point"),
                       OLD_SENTENCE("give 'commit' a --change for ENTRYPOINT and for CMD, or set "
                                    "INQUEST_CONTAINERS=off"),
                       NO_MODULE});
    if (gathering.inner.count)
        merge(&gathering);
    if (gathering.unwatched && !result->processes.count) {
        struct report_process *crash =
            crash_by_status(arena, gathering.unwatched->line.words, gathering.unwatched->client,
                            result->wait_status);
        if (crash)
            must_push(arena, &result->processes, crash);
    }
    vector_for_each (advice, &outside->advice)
        must_push(arena, &result->advice, *advice);
    vector_for_each (doubt, &outside->doubts)
        if (result->wait_status != 0 && !result->processes.count)
            must_push(arena, &result->advice, *doubt);
}
