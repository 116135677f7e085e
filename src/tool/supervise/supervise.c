#include "tool/supervise/supervise.h"

#include "tool/dump/live_proc.h"
#include "tool/supervise/findings.h"
#include "tool/supervise/refusal.h"
#include "tool/supervise/release.h"
#include "tool/supervise/verdict.h"
#include "tool/support/clock.h"

#include <math.h>
#include <sys/wait.h>

enum { EVENT_BATCH = 64 }; // between looks at the clock and at our own signals

// In seconds.
static const double handler_patience = 2; // for a crash under way when the command ends
static const double kill_patience = 5;
static const double stop_quiet = 0.05; // for others to act on Ctrl-Z before we stop serving them

static void at_death(struct session *session, int tid, int status)
{
    struct task *task = tree_find(&session->tree, tid);
    if (task)
        tree_remove(task);
    if (tid == session->command.pid) {
        session->command_ended = true;
        session->crowd.next_search = 0; // another may have crashed just before
        session->result->wait_status = status;
    }
}

// Returns whether to look again without sleeping.
static bool answer_events(struct session *session)
{
    for (int i = 0; i < EVENT_BATCH; i++) {
        int status, tid = crowd_next_event(&session->crowd, &session->tree, &status);
        if (tid <= 0)
            return session->options->mode == SUPERVISE_FOREGROUND &&
                   pace_should_poll(&session->pace);
        pace_note_event(&session->pace);
        if (WIFSTOPPED(status))
            session_at_stop(session, tid, status >> 8);
        else
            at_death(session, tid, status);
        if (session->result->suspended_pid)
            break;
    }
    return true;
}

static void at_own_signal(struct session *session, const siginfo_t *info)
{
    if (session->options->mode == SUPERVISE_CONTAINED) {
        session->result->interrupted_by = info->si_signo;
    } else if (!session->command_ended) {
        bool from_within = !session->options->stands_for_init && info->si_code <= 0 &&
                           info->si_pid > 0 && tree_find_process(&session->tree, info->si_pid);
        relay_pass_on(&session->relay, info, session->command.pid, from_within);
    }
}

// Returns how long it is until the next time to ask.
static double take_request(struct session *session)
{
    struct supervise_delegate *delegate = session->options->delegate;
    if (!delegate || !delegate->request || session->request)
        return INFINITY;
    double now = monotonic_seconds();
    if (now >= session->next_request_time) {
        session->request = delegate->request(delegate);
        session->next_request_time = now + SUPERVISE_REQUEST_INTERVAL;
    }
    return SUPERVISE_REQUEST_INTERVAL;
}

// Serves the tree until `is_done`, or false once the deadline has passed.
static bool serve(struct session *session, bool (*is_done)(const struct session *), double deadline)
{
    for (;;) {
        bool busy = answer_events(session);
        double pause = take_request(session);
        if (is_done(session))
            return true;
        double left = isinf(deadline) ? INFINITY : deadline - monotonic_seconds();
        if (left <= 0)
            return false;
        left = fmin(fmin(left, pause), crowd_patience(&session->crowd));
        bool stopping = session->command_stop && session->relay.stop_wanted && !busy &&
                        !session->crowd.owes_search;
        siginfo_t info = relay_wait(&session->relay, busy ? 0 : stopping ? stop_quiet : left);
        if (info.si_signo == SIGCHLD)
            session->crowd.likely[HINT_SIGNALLED] = info.si_pid;
        else if (info.si_signo)
            at_own_signal(session, &info);
        else if (stopping)
            relay_stop_too(&session->relay, session->command_stop);
    }
}

static bool run_is_over(const struct session *session)
{
    return session->command_ended || session->result->interrupted_by ||
           session->result->suspended_pid || session->request;
}

static bool no_crash_is_under_way(const struct session *session)
{
    tree_for_each_process (process, &session->tree)
        process_for_each_task (task, process)
            if (task->faults.open_count && !process->reported && !session->result->suspended_pid)
                return false;
    return true;
}

static bool all_are_gone(const struct session *session)
{
    return session->command_ended && LIST_EMPTY(&session->tree.processes);
}

static void report_hangs(struct session *session)
{
    session->result->timed_out = true;
    tree_for_each_process (process, &session->tree)
        findings_stop_threads(process, NULL);
    tree_for_each_process (process, &session->tree)
        verdict_at_timeout(session, process);
}

static void await_crashes_under_way(struct session *session)
{
    if (!serve(session, no_crash_is_under_way, monotonic_seconds() + handler_patience))
        tree_for_each_process (process, &session->tree)
            verdict_on_leftover(session, process);
}

static void kill_all(struct session *session)
{
    session->killing = true;
    if (session->options->mode == SUPERVISE_CONTAINED) // for those that were let go
        kill(-session->command.pid, SIGKILL);
    if (!session->command_ended)
        kill(session->command.pid, SIGKILL);
    tree_for_each_process (process, &session->tree)
        kill(process->pid, SIGKILL);
    serve(session, all_are_gone, monotonic_seconds() + kill_patience);
}

static void watch(struct session *session)
{
    const struct supervise_options *options = session->options;
    double deadline = options->timeout > 0 ? monotonic_seconds() + options->timeout : INFINITY;
    if (!serve(session, run_is_over, deadline) ||
        (session->request == REQUEST_TIME_UP && !session->command_ended))
        report_hangs(session);
    else if (session->command_ended)
        await_crashes_under_way(session);
    verdict_on_command(session);
    if (options->delegate && options->delegate->before_end)
        options->delegate->before_end(options->delegate);
    bool is_cut_short = session->request == REQUEST_END && !session->command_ended;
    if (is_cut_short)
        session->result->interrupted_by = SIGTERM;
    if (session->result->timed_out || options->mode == SUPERVISE_CONTAINED || is_cut_short)
        kill_all(session);
    else
        release_all(session);
}

static bool check_start(struct session *session, struct error *err)
{
    struct launch_failure failure = launch_finish(session->arena, &session->command);
    const struct supervise_options *options = session->options;
    if (failure.code && !failure.in_exec)
        return error_set_errno(err, failure.code, "cannot start %s in %s", options->argv[0],
                               options->folder ? options->folder : ".");
    session->result->start_error = failure.code;
    session->result->refused_file = failure.program;
    refusal_of_command(session, &failure);
    return true;
}

bool supervise(struct arena *arena, const struct supervise_options *options,
               struct supervise_result *result, struct error *err)
{
    struct session session = {
        .arena = arena,
        .options = options,
        .result = result,
        .traits.may_trace_all = proc_may_trace_all(),
    };
    *result = (struct supervise_result){0};
    if (!proc_check_mounted(err))
        return false;
    if (options->guard &&
        !(session.guarding = guarding_open(&session.scratch, options->guard, err))) {
        arena_release(&session.scratch);
        return false;
    }
    oom_watch_start(&session.oom);
    relay_begin(&session.relay, options->mode == SUPERVISE_FOREGROUND);
    bool started = launch_start(&session.command, options, &session.relay, err);
    if (started) {
        result->pid = session.command.pid;
        tree_add(&session.tree, NULL, session.command.pid);
        watch(&session);
        result->still_running = !session.command_ended;
        started = check_start(&session, err);
        findings_conclude(&session);
    }
    guarding_close(session.guarding, arena, result);
    relay_end(&session.relay);
    tree_clear(&session.tree);
    arena_release(&session.scratch);
    return started;
}
