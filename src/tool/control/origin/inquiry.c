#include "tool/control/origin/inquiry.h"

#include "engine/base/text.h"
#include "tool/control/origin/describe.h"
#include "tool/control/origin/start.h"
#include "tool/control/supervise/session.h"
#include "tool/explain/origin_advice.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/target/decode/instruction.h"

#include <math.h>

enum { MOST_CRASHES = 5, MOST_ATTEMPTS = 6 };
static const double look_interval = 0.02, time_to_describe = 3; // seconds

struct investigation {
    struct scenery scenery;
    struct inquiry *inquiry;
    const struct report_process *report;
    double start_time, next_look, deadline;
    bool is_describing;
};

static bool is_asked_to_end(const struct tracing *session)
{
    struct supervise_delegate *delegate = session->options->delegate;
    return signal_is_pending(SIGINT) || signal_is_pending(SIGTERM) || signal_is_pending(SIGHUP) ||
           signal_is_pending(SIGQUIT) ||
           (delegate && delegate->request && delegate->request(delegate) == REQUEST_END);
}

// The searches go back through the run at about the speed at which it ran, and then forward once.
static void show_progress(struct investigation *work, const struct landmark *from, double now)
{
    SCRATCH_ARENA(scratch);
    const struct replay_history *history = &work->scenery.history;
    double run = work->start_time - history->first->time, spent = now - work->start_time;
    progress_show(
        &work->inquiry->progress, "%s crashed; replaying from %s before that; %s, perhaps %s more",
        work->report->name ? work->report->name : "it",
        duration_text(&scratch, work->start_time - from->time), duration_text(&scratch, spent),
        duration_text(&scratch, fmax(2 * run - spent, spent / 4)));
}

static bool is_called_off(struct replay_history *history, const struct landmark *from)
{
    struct investigation *work = CONTAINER_OF(history, struct investigation, scenery.history);
    double now = monotonic_seconds();
    if (now < work->next_look)
        return false;
    if (now > work->deadline ||
        (!work->is_describing && is_asked_to_end(work->inquiry->recorder.observer.session)))
        return true;
    work->next_look = now + look_interval;
    if (work->inquiry->shows_progress && progress_is_due(&work->inquiry->progress))
        show_progress(work, from, now);
    return false;
}

// The index of the stretch that the crash ended: the last with its signal and its pc, or else with
// its signal. A handler may have run since, and raised it again.
static bool find_crash(const struct recording *recording, const struct report_process *report,
                       size_t *out)
{
    SCRATCH_ARENA(scratch);
    const struct report_crash *crash = report->crash;
    const struct report_thread *thread = report->threads.items;
    uint64_t pc =
        thread && crash->frame != NO_FRAME ? thread->frames.items[crash->frame].address : 0;
    bool is_found = false;
    for (size_t i = recording->stretches.count; i-- > 0;) {
        const struct run_stretch *stretch = recording->stretches.items[i];
        if (!crash->signal && stretch->signal == SIGTRAP && stretch->tid == thread->id &&
            thread->frames.count &&
            thread->frames.items[0].address - stretch->end_pc <= LONGEST_INSTRUCTION) { // a panic
            *out = i;
            return true;
        }
        if (!stretch->signal ||
            !text_equal(signal_name(&scratch, stretch->signal), crash->signal) ||
            (is_found && stretch->end_pc != pc))
            continue;
        *out = i;
        is_found = true;
        if (stretch->end_pc == pc)
            break;
    }
    return is_found;
}

static struct report_origin *investigate(struct investigation *work, struct arena *arena)
{
    struct replay_history *history = &work->scenery.history;
    for (int attempt = 1;; attempt++) {
        struct slice slice = {.scenery = &work->scenery};
        struct blame blame = {0};
        bool has_start = slice_start(&slice, work->report->crash);
        if (has_start) {
            slice_run(&slice);
            blame = blame_slice(&slice);
        }
        if (history->may_mend && attempt < MOST_ATTEMPTS) {
            history->may_mend = false;
            history->failure = HISTORY_IS_SOUND;
            continue;
        }
        if (!has_start)
            return describe_no_origin(
                arena,
                history->failure
                    ? describe_failure(history)
                    : PHRASE("no-bad-value", "no one bad value could be picked out in this crash"));
        work->is_describing = true;
        work->deadline = fmax(history->failure == HISTORY_CALLED_OFF ? 0 : work->deadline,
                              monotonic_seconds() + time_to_describe);
        return describe_origin(arena, &slice, blame, work->report);
    }
}

static struct report_origin *find_origin(struct inquiry *inquiry,
                                         const struct report_process *report)
{
    struct tracing *session = inquiry->recorder.observer.session;
    const struct process *process = tree_find_process(&session->tree, report->pid);
    const struct recording *recording =
        process ? recorder_recording_of(&inquiry->recorder, process) : NULL;
    size_t stretch = 0;
    if (!recording || !report->threads.count || !find_crash(recording, report, &stretch))
        return describe_no_origin(
            session->arena,
            text_equal(report->arch, "x86_64")
                ? PHRASE("not-recorded", "the process could not be recorded up to its crash")
                : PHRASE("origin-needs-x86-64", "only an x86-64 process can be replayed"));
    double now = monotonic_seconds(), limit = inquiry->settings->max_time;
    struct investigation work = {.inquiry = inquiry,
                                 .report = report,
                                 .start_time = now,
                                 .deadline = limit > 0 ? inquiry->start_time + limit : INFINITY};
    struct replay_history *history = &work.scenery.history;
    struct report_origin *origin = NULL;
    int tid = session->current && session->current->process == process ? session->current->tid
                                                                       : process->pid;
    if (history_open(history, recording, stretch)) {
        history->is_called_off = is_called_off;
        history->seconds = now - history->first->time;
        if (scenery_open(&work.scenery, process->pid, tid, &session->options->settings.examine))
            origin = investigate(&work, session->arena);
        scenery_close(&work.scenery);
    }
    origin = origin ? origin : describe_no_origin(session->arena, describe_failure(history));
    origin->replays = history->replay_count;
    history_close(history);
    progress_clear(&inquiry->progress);
    observer_excuse_time(&inquiry->recorder.observer, monotonic_seconds() - now);
    return origin;
}

static void at_report(struct observer *self, struct report_process *report)
{
    struct inquiry *inquiry = CONTAINER_OF(self, struct inquiry, recorder.observer);
    origin_drop_advice(report);
    if (!report->crash || (!report->crash->signal && report->crash->kind != CRASH_PANIC))
        return;
    const struct message *why_not =
        !origin_may_be_found(report)
            ? PHRASE("crash-has-no-value", "this kind of failure has no one bad value to follow")
        : ++inquiry->crashes > MOST_CRASHES
            ? PHRASE("origins-left-out", "only the first few crashes of a run are followed back")
            : NULL;
    report->crash->origin =
        why_not ? describe_no_origin(self->session->arena, why_not) : find_origin(inquiry, report);
}

void inquiry_attach(struct inquiry *inquiry, struct supervise_options *options, bool shows_progress)
{
    const struct origin_settings *settings = &options->settings.origin;
    if (!settings->run)
        return;
    *inquiry = (struct inquiry){
        .settings = settings, .start_time = monotonic_seconds(), .shows_progress = shows_progress};
    recorder_begin(&inquiry->recorder, settings->run - 1);
    inquiry->recorder.observer.at_report = at_report;
    supervise_add_observer(options, &inquiry->recorder.observer);
}
