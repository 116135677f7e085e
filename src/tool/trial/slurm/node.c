#include "tool/trial/slurm/node.h"

#include "tool/control/supervise/oom.h"
#include "tool/support/clock.h"
#include "tool/support/interrupt.h"
#include "tool/support/must.h"
#include "tool/support/say.h"
#include "tool/support/shell_status.h"
#include "tool/trial/observation.h"
#include "tool/trial/outcome.h"
#include "tool/trial/slurm/spool.h"
#include "tool/trial/workers.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const double shortest_beat = 0.25, longest_beat = 30;

// Slurm sends SIGCONT to every process before it sends SIGTERM to any, and after a suspension.
static volatile sig_atomic_t was_continued;

static void note_continuing(int signal)
{
    was_continued = true;
}

static const char *node_name(struct arena *arena)
{
    const char *name = getenv("SLURMD_NODENAME");
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    return must(arena_strdup(arena, name && *name ? name : host));
}

static bool was_ended_by_us(const struct try_outcome *outcome)
{
    return outcome->result == TRY_TIMED_OUT || outcome->is_hung;
}

static bool ended_by_a_kill(const struct try_outcome *outcome)
{
    if (outcome->report)
        vector_for_each (process, &outcome->report->processes)
            if ((*process)->crash && (*process)->crash->kind == CRASH_KILLED)
                return true;
    int signal = outcome->exit_status - SHELL_SIGNAL_BASE;
    return !was_ended_by_us(outcome) && (signal == SIGTERM || signal == SIGKILL);
}

// WORKERS_INTERRUPTED if the order is withdrawn, which ends a job that scancel could not reach.
static enum workers_event run_with_pulse(struct arena *arena, struct workers *workers,
                                         const char *stem, struct try_outcome *out,
                                         struct error *err)
{
    double start = monotonic_seconds();
    for (double seconds = 0;;) {
        double beat = fmin(fmax(seconds / 10, shortest_beat), longest_beat);
        enum workers_event event = workers_next(workers, arena, beat, out, err);
        out->whole_seconds = seconds = monotonic_seconds() - start;
        if (event != WORKERS_WAITING)
            return event;
        if (spool_lacks(stem, ".order"))
            return WORKERS_INTERRUPTED;
        pulse_update(stem, seconds);
    }
}

static int fail_to_write(const struct error *err)
{
    say_message(err->cause);
    return SCRIPT_CANNOT_WRITE;
}

int node_run(struct arena *arena, const struct batch_order *order)
{
    const char *stem = order->stem;
    if (order->observe_details)
        observers_add_details();
    struct error err;
    if (!pulse_begin(stem, &err))
        return err.code == EEXIST ? SCRIPT_RAN_BEFORE : fail_to_write(&err);
    signal(SIGCONT, note_continuing);
    struct oom_watch oom;
    oom_watch_start(&oom);

    struct try_outcome outcome = {0};
    struct workers *workers = workers_open_local(arena, &order->settings, 1);
    enum workers_event event = workers_submit(workers, &order->request, &err)
                                   ? run_with_pulse(arena, workers, stem, &outcome, &err)
                                   : WORKERS_BROKEN;
    workers_close(workers);
    bool slept_past_the_limit = was_continued && was_ended_by_us(&outcome);
    if (event == WORKERS_INTERRUPTED || interrupt_signal() || slept_past_the_limit)
        return SCRIPT_STOPPED;

    outcome.node = node_name(arena);
    struct try_reply reply = {.outcome = outcome, .version = SPOOL_VERSION};
    if (event != WORKERS_OUTCOME)
        reply.failure = MESSAGE(arena, "failure-on-node", "on {node:text}: {cause:message}",
                                outcome.node, err.cause);
    reply.is_unconfirmed =
        reply.failure || was_continued || oom_watch_fired(&oom) || ended_by_a_kill(&outcome);
    return spool_write_json(stem, ".result", &try_reply_shape, &reply, &err) ? 0
                                                                             : fail_to_write(&err);
}
