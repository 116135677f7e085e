#include "tool/control/supervise/supervise.h"

#include "tool/control/supervise/announcers.h"
#include "tool/control/supervise/daemons.h"
#include "tool/control/supervise/findings.h"
#include "tool/control/supervise/hangs.h"
#include "tool/control/supervise/observers.h"
#include "tool/control/supervise/refusal.h"
#include "tool/control/supervise/streams.h"
#include "tool/control/supervise/time_slice.h"
#include "tool/control/supervise/verdict.h"
#include "tool/support/clock.h"
#include "tool/target/dump/live_proc.h"

#include <math.h>
#include <sys/wait.h>

enum { EVENT_BATCH = 64 }; // between looks at the clock and at our own signals

// In seconds.
static const double handler_timeout = 2; // for a crash under way when the command ends
static const double kill_timeout = 5;
static const double stop_quiet = 0.05; // for others to act on Ctrl-Z before we stop serving them
static const double first_look_interval = 0.01, last_look_interval = 0.2;
static const double stray_interval = 0.002;

static void at_death(struct tracing *session, int tid, int status)
{
    struct task *task = tree_find(&session->tree, tid);
    if (task)
        observers_remove_task(session, task);
    if (tid == session->command.pid) {
        session->command_ended = true;
        job_control_note_stop(&session->job, 0);
        session->hints.next_search = 0; // another may have crashed just before
        session->result->wait_status = status;
    }
}

// Returns whether to look again without sleeping.
static bool answer_events(struct tracing *session)
{
    for (int i = 0; i < EVENT_BATCH; i++) {
        int status, tid = wait_hints_next_event(&session->hints, &session->tree, &status);
        if (tid <= 0)
            return session->options->mode == SUPERVISE_FOREGROUND && !session->command_ended &&
                   pace_should_poll(&session->pace);
        pace_note_event(&session->pace, tid, status);
        if (WIFSTOPPED(status))
            session_at_stop(session, tid, status >> 8);
        else
            at_death(session, tid, status);
        if (session->result->suspended_pid)
            break;
    }
    return true;
}

static void at_own_signal(struct tracing *session, const siginfo_t *info)
{
    if (session->options->mode == SUPERVISE_CONTAINED) {
        session->result->interrupted_by = info->si_signo;
    } else if (!session->command_ended) {
        bool from_within = !session->options->stands_for_init && info->si_code <= 0 &&
                           info->si_pid > 0 &&
                           (info->si_pid == session->command.pid ||
                            tree_find_process(&session->tree, info->si_pid));
        session->termination.is_from_outside |= info->si_signo == SIGTERM && !from_within;
        job_control_at_signal(&session->job, info, from_within);
    } else if (session->options->follows_daemons) {
        daemons_pass_on(session, info);
    }
}

static void at_child_signal(struct tracing *session, const siginfo_t *info)
{
    int command = session->command.pid;
    session->hints.likely[HINT_SIGNALLED] = info->si_pid;
    if (!session->job.command || session->command_ended ||
        tree_find_process(&session->tree, command))
        return;
    siginfo_t change = {0}; // of a command that was let go
    if (waitid(P_PID, command, &change, WSTOPPED | WCONTINUED | WNOHANG) == 0 && change.si_pid)
        job_control_note_stop(&session->job, change.si_code == CLD_STOPPED ? change.si_status : 0);
}

// Returns how long it is until the next look.
static double look_at_command(struct tracing *session)
{
    if (!session->job.command || session->command_ended)
        return INFINITY;
    double now = monotonic_seconds();
    if (now >= session->next_look_time) {
        job_control_look(&session->job);
        if (session->holds_spare_error)
            session->holds_spare_error = streams_follow_error(&session->tree, session->command.pid);
        session->next_look_time =
            now + fmin(first_look_interval + (now - session->start_time) / 8, last_look_interval);
    }
    return session->next_look_time - now;
}

// Returns how long it is until the next time to ask.
static double take_request(struct tracing *session)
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

// Returns how long it is until the next is due.
static double end_overdue_waits(struct tracing *session)
{
    double now = session->wait_deadline > 0 ? monotonic_seconds() : 0;
    if (now > session->wait_deadline) {
        double next = INFINITY;
        tree_for_each_process (process, &session->tree) {
            process_for_each_task (task, process) {
                if (task->wait.deadline > now)
                    next = fmin(next, task->wait.deadline);
                else if (task->wait.deadline > 0)
                    task_interrupt(task);
            }
        }
        session->wait_deadline = isinf(next) ? 0 : next;
    }
    return session->wait_deadline > 0 ? session->wait_deadline - now : INFINITY;
}

// Serves the tree until `is_done`, or false once the deadline has passed.
static bool serve(struct tracing *session, bool (*is_done)(const struct tracing *), double deadline)
{
    for (double excused = session->excused_time;; excused = session->excused_time) {
        bool busy = answer_events(session);
        double pause = fmin(take_request(session), look_at_command(session));
        pause = fmin(pause, observers_at_time(session));
        deadline += session->excused_time - excused;
        if (is_done(session))
            return true;
        double left = isinf(deadline) ? INFINITY : deadline - monotonic_seconds();
        if (left <= 0)
            return false;
        left = fmin(fmin(left, pause), wait_hints_delay(&session->hints));
        left = fmin(left, end_overdue_waits(session));
        bool stopping = session->job.stop && !session->killing && !session->hints.owes_search;
        siginfo_t info = relay_wait(&session->relay, busy ? 0 : stopping ? stop_quiet : left);
        if (info.si_signo == SIGCHLD && info.si_code > 0)
            at_child_signal(session, &info);
        else if (info.si_signo)
            at_own_signal(session, &info);
        bool is_quiet = !busy && !info.si_signo;
        if (stopping && session->job.stop &&
            (is_quiet ||
             (monotonic_seconds() > session->job.stop_due && !signal_is_pending(SIGCONT))))
            job_control_stop_too(&session->job, deadline);
    }
}

static bool run_is_over(const struct tracing *session)
{
    bool has_daemons = session->options->follows_daemons && !LIST_EMPTY(&session->tree.processes);
    return (session->command_ended && !has_daemons) || session->result->interrupted_by ||
           session->result->suspended_pid || session->request;
}

static bool no_crash_is_under_way(const struct tracing *session)
{
    tree_for_each_process (process, &session->tree)
        process_for_each_task (task, process)
            if (task->faults.open_count && !process->reported && !session->result->suspended_pid)
                return false;
    return true;
}

static bool all_are_gone(const struct tracing *session)
{
    return session->command_ended && LIST_EMPTY(&session->tree.processes);
}

static void report_hangs(struct tracing *session)
{
    session->result->timed_out = true;
    tree_for_each_process (process, &session->tree)
        findings_stop_threads(process, NULL);
    tree_for_each_process (process, &session->tree)
        verdict_at_timeout(session, process);
}

static void await_crashes_under_way(struct tracing *session)
{
    if (!serve(session, no_crash_is_under_way, monotonic_seconds() + handler_timeout))
        tree_for_each_process (process, &session->tree)
            verdict_on_leftover(session, process);
}

static bool never(const struct tracing *session)
{
    return false;
}

static void kill_strays(struct tracing *session, double deadline)
{
    int refused = 0;
    while (strays_kill(&session->strays, &refused) && monotonic_seconds() < deadline)
        serve(session, never, monotonic_seconds() + stray_interval);
    if (refused)
        findings_advise(
            session,
            MESSAGE(session->arena, "left-running",
                    "{process:message} has become another user's, and could not be killed",
                    findings_name(session, refused)),
            PHRASE("kill-as-its-user", "kill it as that user, or run inquest as root"));
}

static void kill_all(struct tracing *session)
{
    session->killing = true;
    job_control_end(&session->job, true);
    if (session->options->mode == SUPERVISE_CONTAINED) // for those that were let go
        kill(-session->command.pid, SIGKILL);
    if (!session->command_ended)
        kill(session->command.pid, SIGKILL);
    tree_for_each_process (process, &session->tree)
        kill(process->pid, SIGKILL);
    serve(session, all_are_gone, monotonic_seconds() + kill_timeout);
    kill_strays(session, monotonic_seconds() + kill_timeout);
}

// False if time ran out.
static bool serve_until_over(struct tracing *session)
{
    double timeout = session->options->settings.timeout,
           last_part = fmin(HANG_WATCH_TIME, timeout / 2);
    if (serve(session, run_is_over,
              timeout > 0 ? monotonic_seconds() + timeout - last_part : INFINITY))
        return true;
    hangs_begin_watch(session);
    if (serve(session, run_is_over, monotonic_seconds() + last_part))
        return true;
    hangs_end_watch(session);
    return false;
}

static void watch(struct tracing *session)
{
    const struct supervise_options *options = session->options;
    if (!serve_until_over(session) ||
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
        daemons_release(session);
    if (session->command_ended && session->result->wait_status == 0)
        session->result->wait_status = session->daemon_status;
}

// Leaves the command's signals and streams to the command.
static void step_aside(struct tracing *session)
{
    const struct inherited_streams *inherited = session->options->inherited;
    session->start_time = monotonic_seconds();
    session->next_look_time = session->start_time + first_look_interval;
    if (session->options->mode == SUPERVISE_FOREGROUND)
        job_control_begin(&session->job, session->command.pid);
    if (inherited) {
        streams_let_go(inherited);
        session->holds_spare_error = inherited->error_is_spare;
    }
}

static void step_back(struct tracing *session)
{
    const struct inherited_streams *inherited = session->options->inherited;
    job_control_end(&session->job, session->command_ended);
    if (inherited && inherited->error_is_spare && !session->holds_spare_error)
        streams_reopen_error();
}

static bool check_start(struct tracing *session, struct error *err)
{
    struct launch_failure failure = launch_finish(session->arena, &session->command);
    const struct supervise_options *options = session->options;
    if (failure.code && !failure.in_exec)
        return FAIL_ERRNO(err, failure.code, "cannot-start-in-folder",
                          "cannot start {program:file} in {folder:text=.}", options->argv[0],
                          options->folder);
    session->result->start_error = failure.code;
    session->result->refused_file = failure.program;
    refusal_of_command(session, &failure);
    return true;
}

bool supervise(struct arena *arena, const struct supervise_options *options,
               struct supervise_result *result, struct error *err)
{
    struct tracing session = {
        .arena = arena,
        .options = options,
        .result = result,
        .traits.may_trace_all = proc_may_trace_all(),
    };
    *result = (struct supervise_result){0};
    if (!proc_check_mounted(err))
        return false;
    if (options->settings.guard &&
        !(session.guarding = guarding_open(&session.scratch, options->settings.guard, err))) {
        arena_release(&session.scratch);
        return false;
    }
    panics_observe(&session.panic_observer);
    observers_add(&session, &session.panic_observer);
    for (size_t i = 0; i < COUNT(options->observers); i++)
        observers_add(&session, options->observers[i]);
    struct observer announcers = announcers_observer();
    // Tries and reruns are judged by their crashes alone.
    start_failures_observe(&session.start_failures);
    if (options->mode == SUPERVISE_FOREGROUND && !options->observers[0]) {
        observers_add(&session, &session.start_failures.observer);
        observers_add(&session, throws_observe(&session.throws));
        observers_add(&session, &announcers);
    }
    relay_begin(&session.relay, options->mode == SUPERVISE_FOREGROUND);
    if (options->settings.timeout > 0 || options->mode == SUPERVISE_CONTAINED)
        strays_begin(&session.strays, &session.scratch);
    bool started = launch_start(&session, err);
    if (started) {
        result->pid = session.command.pid;
        tree_add(&session.tree, NULL, session.command.pid);
        oom_watch_start(&session.oom); // while the command is busy with its exec
        step_aside(&session);
        uint64_t slice = time_slice_shorten();
        watch(&session);
        time_slice_restore(slice);
        trap_remover_dismiss(&session.trap_remover);
        step_back(&session);
        result->still_running = !session.command_ended;
        started = check_start(&session, err);
        findings_conclude(&session);
        hangs_conclude(&session);
    }
    guarding_close(session.guarding, arena, result);
    trap_remover_end(&session.trap_remover);
    strays_end(&session.strays);
    relay_end(&session.relay);
    tree_clear(&session.tree);
    arena_release(&session.passing);
    arena_release(&session.scratch);
    return started;
}
