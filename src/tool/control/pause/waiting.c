// Also the observer that ends a run in which nothing can ever happen again.
#include "tool/control/pause/waiting.h"

#include "engine/base/text.h"
#include "tool/control/pause/run.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_activity.h"

#include <linux/futex.h>
#include <math.h>
#include <sys/socket.h>

static const double first_look = 0.03, longest_interval = 0.5; // seconds

static enum call_kind kind_of(const struct live_sleep *sleep)
{
    return arch_call_kind(sleep->arch, sleep->number);
}

static bool is_timed(const struct live_sleep *sleep)
{
    const uint64_t *arguments = sleep->arguments;
    switch (kind_of(sleep)) {
    case CALL_SLEEP:
    case CALL_RESTART:
        return true;
    case CALL_FUTEX:
    case CALL_EPOLL_PWAIT2:
    case CALL_SEMTIMEDOP:
        return arguments[3] != 0;
    case CALL_POLL:
        return (int)arguments[2] >= 0;
    case CALL_EPOLL_WAIT:
        return (int)arguments[3] >= 0;
    case CALL_PPOLL:
    case CALL_SIGTIMEDWAIT:
        return arguments[2] != 0;
    case CALL_SELECT:
    case CALL_IO_GETEVENTS:
        return arguments[4] != 0;
    default:
        return false;
    }
}

static bool waits_for_another(int tid, struct live_sleep *sleep)
{
    return proc_state(tid) == 'S' && live_sleep_read(tid, sleep) && !is_timed(sleep);
}

uint64_t waiting_state(const struct tree *tree, const struct process *only)
{
    uint64_t state = HASH_START;
    tree_for_each_process (process, tree) {
        process_for_each_task (task, process) {
            struct live_sleep sleep;
            if ((only && process != only) || (task->holds && task->is_held))
                continue;
            if (!waits_for_another(task->tid, &sleep))
                return 0;
            int facts[] = {task->tid, proc_status_number(task->tid, "voluntary_ctxt_switches")};
            state = hash_bytes(state, facts, sizeof facts);
        }
    }
    return state | 1;
}

static bool has_file_of_kind(int tid, const struct live_sleep *sleep, const char *kind)
{
    SCRATCH_ARENA(scratch);
    const char *name = arena_printf(&scratch, "fd/%d", (int)sleep->arguments[0]);
    return text_starts_with(proc_link(&scratch, tid, name), kind);
}

// The flags are recvmsg's third argument, and recvfrom's fourth.
static bool waits_for_all(int tid, enum call_kind kind, const struct live_sleep *call)
{
    return kind == CALL_WRITE ||
           (kind == CALL_READ && (call->arguments[2] | call->arguments[3]) & MSG_WAITALL &&
            has_file_of_kind(tid, call, "socket:"));
}

bool waiting_is_mid_transfer(int tid)
{
    struct live_sleep sleep;
    return live_sleep_read(tid, &sleep) && waits_for_all(tid, kind_of(&sleep), &sleep);
}

struct hang_watch {
    struct observer observer;
    struct recipe_run *run;
    double next_look;
    uint64_t last_state;
    bool is_overdue;
};

static bool futex_is_in_file(int tid, const struct live_sleep *sleep)
{
    if (sleep->arguments[1] & FUTEX_PRIVATE_FLAG)
        return false;
    SCRATCH_ARENA(scratch);
    struct live_process live = {.tid = tid};
    live_read_mappings(&scratch, &live);
    const struct mapping *mapping = snapshot_mapping_at(&live.snapshot, sleep->arguments[0]);
    return !mapping ||
           (text_starts_with(mapping->path, "/") && !text_equal(mapping->path, "/dev/zero"));
}

static bool uses_pipe(int tid, const struct live_sleep *sleep)
{
    return kind_of(sleep) == CALL_READ && has_file_of_kind(tid, sleep, "pipe:");
}

// A try has no terminal and no input. Any other command may be waiting for its user.
static bool may_get_signal(const struct process *process, bool is_try)
{
    SCRATCH_ARENA(scratch);
    int tid = LIST_FIRST(&process->tasks)->tid;
    uint64_t waking = SIGNAL_BIT(SIGALRM) | SIGNAL_BIT(SIGIO);
    if (!is_try)
        waking |=
            SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGUSR1);
    return proc_caught_signals(tid) & waking || proc_read(&scratch, tid, "timers").size > 0;
}

// All are known to wait without a time-out. Whether only one of them could end another's wait.
static bool is_closed_circle(const struct tracing *session)
{
    bool is_try = session->options->mode == SUPERVISE_CONTAINED || session->options->is_unattended;
    bool has_futex = false;
    tree_for_each_process (process, &session->tree) {
        process_for_each_task (task, process) {
            struct live_sleep sleep;
            if (!live_sleep_read(task->tid, &sleep))
                return false;
            enum call_kind kind = kind_of(&sleep);
            has_futex |= kind == CALL_FUTEX;
            if (kind == CALL_FUTEX
                    ? futex_is_in_file(task->tid, &sleep) || may_get_signal(process, is_try)
                    : kind != CALL_WAIT && kind != CALL_WAITID &&
                          !(is_try && uses_pipe(task->tid, &sleep)))
                return false;
        }
    }
    return has_futex && !session->strays.is_reaping; // which says that some are not traced
}

static double at_time(struct observer *self)
{
    struct hang_watch *watch = CONTAINER_OF(self, struct hang_watch, observer);
    struct recipe_run *run = watch->run;
    struct tracing *session = self->session;
    double now = recipe_run_time(run);
    if (session->request || session->command_ended)
        return INFINITY;
    if (now < watch->next_look)
        return watch->next_look - now;
    uint64_t state = run->holding ? 0 : waiting_state(&session->tree, NULL);
    run->log->is_stuck = state && state == watch->last_state && is_closed_circle(session);
    watch->last_state = state;
    watch->is_overdue =
        run->recipe.timeout > 0 && now - session->excused_time > run->recipe.timeout;
    if (run->log->is_stuck || watch->is_overdue)
        session->request = REQUEST_TIME_UP;
    watch->next_look = now + fmin(first_look + now / 10, longest_interval);
    return watch->next_look - now;
}

// A thread that was running when we asked it to stop may have been in such a call all the same.
static void at_stop(struct observer *self, struct task *task, int stop)
{
    struct live_registers registers;
    if (!task->interrupted || !live_registers_read(task->tid, &registers))
        return;
    const struct arch *arch = registers.arch;
    struct live_sleep call = {.arch = arch};
    for (unsigned i = 0; i < CALL_ARGUMENTS; i++)
        call.arguments[i] = live_argument(&registers, i);
    int64_t count = sign_extend(live_slot(&registers, arch->syscalls.result_slot), arch->word_size);
    if (count > 0 && (uint64_t)count < call.arguments[2] &&
        waits_for_all(task->tid, live_call(&registers), &call))
        CONTAINER_OF(self, struct hang_watch, observer)->run->log->cut_transfer_short = true;
}

static void at_report(struct observer *self, struct report_process *report)
{
    struct hang_watch *watch = CONTAINER_OF(self, struct hang_watch, observer);
    struct recipe_run *run = watch->run;
    if (!report->crash || !message_is(report->crash->summary, "not-ended-in-time"))
        return;
    if (run->log->is_stuck)
        report->crash->summary =
            PHRASE("every-thread-waits", "every thread waits, and none is left to wake another");
    else if (watch->is_overdue)
        report->crash->summary =
            MESSAGE(run->arena, "far-slower-than-usual",
                    "it had not ended after {seconds:real} s, far longer than other tries took",
                    run->recipe.timeout);
}

struct observer *hang_watch_begin(struct recipe_run *run)
{
    struct hang_watch *watch = must(arena_new(&run->scratch, struct hang_watch));
    *watch = (struct hang_watch){
        .observer = {.at_stop = at_stop, .at_time = at_time, .at_report = at_report},
        .run = run,
        .next_look = first_look};
    return &watch->observer;
}
