#include "tool/control/container/outside.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/control/container/client.h"
#include "tool/control/container/image.h"
#include "tool/control/recipe/log.h"
#include "tool/explain/explain.h"
#include "tool/support/must.h"

#include <sys/wait.h>

enum { ENGINE_FAILURE = 125, MOST_ADVICE = 20 };

struct gathering {
    struct outside *outside;
    timeline inner;
    const char *os_of_first; // of the image in which the earliest of them ran
    const struct container *unwatched;
    struct resymbolizer resymbolizer;
};

static bool hides_crashes(const struct report_advice *advice)
{
    static const char *const ids[] = {"container-not-watched", "container-forbids-ptrace",
                                      "container-build", NULL};
    return text_is_one_of(advice->id, ids);
}

const struct report_advice *containers_advice(const struct supervise_result *result)
{
    const struct report_advice *other = NULL;
    vector_for_each (advice, &result->advice) {
        if (hides_crashes(advice))
            return advice;
        other = !other && text_starts_with(advice->id, "container-") ? advice : other;
    }
    return other;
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
static const struct message *with_outer_command(const struct outside *outside,
                                                const struct message *remedy)
{
    const char *const *command = (const char *const *)outside->options->argv;
    struct message_parameter parameters[MESSAGE_ARG_LIMIT];
    struct message_arg args[MESSAGE_ARG_LIMIT];
    int count = message_parameters(remedy->kind, parameters);
    for (int i = 0; i < count; i++)
        args[i] = text_equal(parameters[i].name, "command")
                      ? arg_text(shell_join(outside->arena, command, texts_count(command)))
                      : remedy->args[i];
    return message_copy(outside->arena, &(struct message){.kind = remedy->kind, .args = args});
}

static void complete_report(const struct outside *outside, const struct container *container,
                            struct report_process *process)
{
    struct arena *arena = outside->arena;
    must_push(arena, &process->crash->details,
              MESSAGE(arena, "ran-in-container", "it ran in a container of {image:text}",
                      container->line.image));
    vector_for_each (advice, &process->advice)
        if (text_equal(advice->id, "use-guard") && advice->remedy)
            advice->remedy = with_outer_command(outside, advice->remedy);
    explain_saved_source(arena, process, outside->options->folder ?: ".",
                         outside->options->settings.examine.source_dirs);
}

static struct resymbolizer resymbolizer_for(const struct outside *outside, struct arena *scratch)
{
    const text_list *folders = &outside->options->settings.examine.debug_dirs;
    return (struct resymbolizer){
        .arena = scratch,
        .search = {.debug_dirs = folders->items, .debug_dir_count = folders->count}};
}

void outside_follow(struct outside *outside)
{
    SCRATCH_ARENA(scratch);
    struct resymbolizer resymbolizer = resymbolizer_for(outside, &scratch);
    for (size_t i = 0; i < outside->containers.count; i++) {
        struct container *container = &outside->containers.items[i];
        timeline crashes =
            answer_follow(outside->arena, exchange_path(&scratch, outside->folder, i, "answer"),
                          &container->followed, &resymbolizer);
        vector_for_each (timed, &crashes) {
            // The event that ends an answer repeats its crashes.
            bool is_new = container->announced.count < MOST_CONTAINER_CRASHES;
            vector_for_each (early, &container->announced)
                is_new &= early->time != timed->time;
            if (!is_new)
                continue;
            complete_report(outside, container, timed->process);
            must_push(outside->arena, &container->announced, *timed);
            outside->hooks.at_crash(outside->hooks.context, timed->process);
        }
    }
    reused_arena_release(&resymbolizer.scratch);
}

static void take_processes(struct gathering *gathering, const struct container *container,
                           const struct container_answer *answer)
{
    struct arena *arena = gathering->outside->arena;
    vector_for_each (timed, &answer->processes) {
        if (gathering->inner.count == MOST_CONTAINER_CRASHES) {
            advice_add(
                arena, &gathering->outside->advice,
                advice_on_too_many_crashes(
                    arena, PHRASE("some-container-crashes", "not all of the containers' crashes")));
            return;
        }
        complete_report(gathering->outside, container, timed->process);
        vector_for_each (early, &container->announced) {
            if (early->time == timed->time && early->process->pid == timed->process->pid) {
                *early->process = *timed->process;
                timed->process = early->process;
            }
        }
        if (insert(arena, &gathering->inner, *timed) == 0)
            gathering->os_of_first = answer->report.os;
    }
}

static void note_gaps(struct outside *outside, const struct container *container,
                      const struct container_answer *answer)
{
    struct arena *arena = outside->arena;
    const char *image = container->line.image;
    const struct message *why, *remedy = NULL;
    if (answer->is_damaged) {
        why = MESSAGE(arena, "container-answer-damaged",
                      "the answer from the container of {image:text} is damaged or over "
                      "{limit:number} MiB, so crashes may be missing",
                      image, ANSWER_LIMIT >> 20);
    } else if (answer->last_event == CONTAINER_LAUNCHED && !outside->result->timed_out) {
        why = MESSAGE(arena, "container-not-started", "the container of {image:text} did not start",
                      image);
        remedy = PHRASE("set-mountable-tmpdir",
                        "if the engine's message is about inquest's files, set TMPDIR to a folder "
                        "that it can mount, or set INQUEST_CONTAINERS=off");
    } else if (answer->last_event == CONTAINER_STARTED) {
        why = MESSAGE(arena, "container-killed",
                      "the container of {image:text} was killed, with the inquest in it", image);
        remedy = PHRASE("look-for-container-kill",
                        "look for a 'kill', a 'stop' that ran out of time, or a memory limit");
    } else {
        return;
    }
    advice_add(arena, answer->is_damaged ? &outside->advice : &outside->advice_on_failure,
               advice_not_watched(arena, why, remedy));
}

static void take_answer(struct gathering *gathering, size_t number)
{
    struct outside *outside = gathering->outside;
    struct arena *arena = outside->arena;
    const struct container *container = &outside->containers.items[number];
    struct container_answer answer = answer_read(
        arena, exchange_path(arena, outside->folder, number, "answer"), &gathering->resymbolizer);
    answer.image = container->line.image;
    take_processes(gathering, container, &answer);
    // An engine that refuses the user's own line has said why.
    bool was_refused = answer.last_event == CONTAINER_SKIPPED &&
                       outside->result->wait_status == W_EXITCODE(ENGINE_FAILURE, 0);
    vector_for_each (advice, &answer.report.advice)
        if (!was_refused && outside->advice.count < MOST_ADVICE)
            advice_add(arena, &outside->advice, *advice);
    vector_for_each (heap, &answer.report.guard)
        if (outside->options->settings.guard)
            must_push(arena, &outside->result->guard, *heap);
    note_gaps(outside, container, &answer);
    if (answer.pauses && outside->result->pauses &&
        pause_log_is_fuller(answer.pauses, outside->result->pauses)) {
        outside->result->pauses = answer.pauses;
        outside->result->timed_out |= answer.pauses->is_stuck;
    }
    if (answer.last_event == CONTAINER_SKIPPED || answer.is_damaged)
        gathering->unwatched = container;
    if (answer.ending && outside->hooks.after_answer)
        outside->hooks.after_answer(outside->hooks.context, &answer,
                                    outside->order.wants_core
                                        ? exchange_path(arena, outside->folder, number, "core")
                                        : NULL);
    json_decref(answer.ending);
    if (answer.last_event >= CONTAINER_LAUNCHED &&
        container_is_removed_later(&outside->order, &container->line))
        engine_end(arena, ENGINE_REMOVE, &container->line,
                   container_name(arena, &container->line, outside->folder, number));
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
    struct gathering gathering = {.outside = outside,
                                  .resymbolizer = resymbolizer_for(outside, &scratch)};
    for (size_t i = 0; i < outside->containers.count; i++)
        take_answer(&gathering, i);
    reused_arena_release(&gathering.resymbolizer.scratch);
    if (outside->saw_commit)
        advice_add(
            arena, &outside->advice,
            advice_of(PHRASE("container-committed", "an image that is committed from a watched "
                                                    "container has inquest as its entry point"),
                      PHRASE("change-entry-point", "give 'commit' a --change for ENTRYPOINT and "
                                                   "for CMD, or set INQUEST_CONTAINERS=off")));
    if (gathering.inner.count)
        merge(&gathering);
    if (gathering.unwatched && !result->processes.count) {
        struct report_process *crash =
            crash_by_status(arena, gathering.unwatched->line.words, gathering.unwatched->client,
                            result->wait_status);
        if (crash)
            must_push(arena, &result->processes, crash);
    }
    vector_for_each (advice, &outside->advice) {
        must_push(arena, &result->advice, *advice);
        result->is_unwatched |= hides_crashes(advice);
    }
    vector_for_each (advice, &outside->advice_on_failure)
        if (result->wait_status != 0 && !result->processes.count)
            must_push(arena, &result->advice, *advice);
}
