#include "library/handler.h"

#include "engine/base/writer.h"
#include "library/actions.h"
#include "library/callers.h"
#include "library/claim.h"
#include "library/crash_report.h"
#include "library/exit_gate.h"
#include "library/host.h"
#include "library/interpose.h"
#include "library/options.h"
#include "library/own_handler.h"
#include "library/peek.h"
#include "library/runtime.h"
#include "library/side_stack.h"
#include "library/stop_threads.h"
#include "library/watchdog.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DEFAULT_TIMEOUT_MS = 30000, GRACE_MS = 2000 };
enum { ALL_FLAGS = INQUEST_JSON | INQUEST_ALL_THREADS | INQUEST_FULL | INQUEST_SUSPEND };

static pthread_mutex_t installing = PTHREAD_MUTEX_INITIALIZER;
static struct crash_settings both_settings[2]; // a new install leaves the one in use alone
static _Atomic(const struct crash_settings *) settings;

// These are pids, since a child may inherit them from a parent that is reporting.
static atomic_int reporting, released;
static THREAD_LOCAL int reporting_here;
static volatile int fatal_signal; // only while its report is written

// Not 0, even where a filter denies the call.
static int process_id(void)
{
    int pid = getpid();
    return pid > 0 ? pid : -1;
}

static bool is_reporter(void)
{
    return reporting_here && reporting_here == process_id();
}

// The process should die of the signal that is reported, and its core show that thread.
static void wait_for_reporter(const void *context)
{
    if (!reporting || reporting != process_id() || is_reporter())
        return;
    while (released != reporting) {
        stop_threads_wait(context);
        nap();
    }
}

// A handler that is ending the process gets to choose the status.
static void let_handler_finish(void)
{
    if (!released || released != process_id() || is_reporter())
        return;
    for (uint64_t since = clock_ms(); clock_ms() - since < GRACE_MS;)
        nap();
}

enum ending {
    BY_SIGNAL,
    BY_EXIT_CALL,  // of the program's handler
    BY_OTHER_MEANS // of that handler, which may need the other threads
};

// Other threads run on until they are stopped, so nothing slow may come before that.
static void report_once(struct fault_context fault, enum ending ending)
{
    int pid = process_id(), seen = reporting, cancel_state;
    if (seen == pid || !atomic_compare_exchange_strong(&reporting, &seen, pid)) {
        wait_for_reporter(fault.context);
        return;
    }
    reporting_here = pid;
    signal_mask mask = signals_mask(SIG_SETMASK, ALL_BUT_SIGSYS);
    bool others_run_on = runtime_has_locking_hooks();
    if (!others_run_on)
        stop_threads_begin();
    peek_beware_of_filter();
    if (ending == BY_SIGNAL)
        exit_gate_close(others_run_on);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    fatal_signal = fault.info->si_signo;
    crash_report(settings, fault.info, fault.context);
    fatal_signal = 0;
    if (ending == BY_OTHER_MEANS) {
        released = pid;
        stop_threads_resume();
        signals_mask(SIG_SETMASK, mask | MASK_OF(SIGPIPE)); // writing may have left one pending
    }
}

// A handler that raises its signal again, aborts or crashes has only failed to mend its fault.
static void die(struct fault_context fault)
{
    struct fault_context first = fault;
    if (!own_handler_has_seen(fault.context))
        own_handler_fault(fault.context, &first);
    if (fatal_signal && is_reporter()) // a fault that the watchdog has missed
        signal_die_now(fatal_signal);
    report_once(first, BY_SIGNAL);
    signal_die(fault.info, fault.context, actions_is_reset_on_delivery(fault.info->si_signo));
}

static bool take_pending(int signal)
{
    signal_mask only = MASK_OF(signal);
    return syscall(SYS_rt_sigtimedwait, &only, NULL, &(struct timespec){0}, sizeof only) == signal;
}

// For a handler that has returned. Where it has only reset the action, the fault comes again.
static bool is_doomed(struct fault_context fault)
{
    KEEP_ERRNO;
    int signal = fault.info->si_signo;
    actions_reclaim(signal);
    if (action_is(actions_get(signal), SIG_DFL) && take_pending(signal))
        return true;
    // abort() would now reset the action and raise again, past every handler.
    return signal == SIGABRT && fault.info->si_code == SI_TKILL &&
           callers_include_abort(fault.context);
}

static void die_if_doomed(struct fault_context fault)
{
    if (!is_doomed(fault))
        return;
    watchdog_abandon_call();
    die(fault);
}

static bool is_survived(const struct kernel_action *action, struct fault_context fault)
{
    signal_mask found = own_handler_call(action, fault);
    if (is_doomed(fault))
        return false;
    KEEP_ERRNO;
    if (!(found & MASK_OF(TIMER_SIGNAL))) // then our caller may be another handler
        signals_mask(SIG_SETMASK, found);
    return true;
}

// The kernel spares a namespace's first process a signal that it does not handle.
static bool is_ignored(const struct kernel_action *action, const siginfo_t *info)
{
    bool is_abort = info->si_signo == SIGABRT && info->si_code == SI_TKILL;
    return info->si_code <= 0 && (action_is(*action, SIG_IGN) ||
                                  (action_is(*action, SIG_DFL) && !is_abort && process_id() == 1));
}

static void handle(int signal, siginfo_t *info, void *context)
{
    const struct inquest_options *options = &settings->options;
    struct fault_context fault = {.info = info, .context = context};
    struct caller caller = {.pc = __builtin_return_address(0), .sp = __builtin_dwarf_cfa()};
    if (refuse_trapped_call(info, context, reporting_here) ||
        (is_reporter() && signal_is_from_outside(info)))
        return;
    if (own_handler_has_seen(context)) {
        die(fault);
        return;
    }
    if (options->claim && claim_ask(options, info, context))
        return;
    struct kernel_action action = actions_take(signal);
    if (is_ignored(&action, info))
        return;
    if (action_has_handler(action) && own_handler_move(&action, fault, caller, die_if_doomed) &&
        is_survived(&action, fault))
        return;
    watchdog_abandon_call();
    die(fault);
}

void handler_before_change(void)
{
    KEEP_ERRNO;
    wait_for_reporter(NULL);
}

static void before_ending(enum ending ending)
{
    KEEP_ERRNO;
    struct fault_context fault;
    if (is_reporter())
        watchdog_abandon_call();
    wait_for_reporter(NULL);
    let_handler_finish();
    claim_abandon(NULL);
    if (own_handler_fault(NULL, &fault))
        report_once(fault, ending);
}

void handler_before_exit(void)
{
    before_ending(BY_EXIT_CALL);
}

// Any thread may get that signal, and would know nothing of the fault.
void handler_before_kill(pid_t pid, int signal)
{
    if ((signal == SIGKILL || action_is(actions_get(signal), SIG_DFL)) && pid == process_id())
        before_ending(BY_OTHER_MEANS);
}

__attribute__((destructor)) static void before_exit(void)
{
    before_ending(BY_OTHER_MEANS);
}

static int fill_settings(struct crash_settings *out, const struct inquest_options *given)
{
    struct inquest_options *options = &out->options;
    int error = options_copy(options, sizeof *options,
                             given ? given : &(struct inquest_options){sizeof *options});
    if (error || options->flags & ~ALL_FLAGS)
        return error ? error : ENOTSUP;
    if (options->fd < 0 || (options->path && !options->path[0]))
        return EINVAL;
    options->fd = options->fd ? options->fd : STDERR_FILENO;
    options->timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS;

    char folder[PATH_LIMIT];
    struct writer path = writer_to_buffer(out->path, sizeof out->path);
    if (options->path && options->path[0] != '/' && current_folder(folder, sizeof folder)) {
        for (const char *at = folder; *at; at++)
            writer_repeat(&path, *at, *at == '%' ? 2 : 1);
        writer_puts(&path, "/");
    }
    writer_puts(&path, options->path ? options->path : "");
    writer_text(&path);
    return path.error ? ENAMETOOLONG : 0;
}

int inquest_install(const struct inquest_options *options)
{
    KEEP_ERRNO;
    pthread_mutex_lock(&installing);
    struct crash_settings *next = &both_settings[settings == both_settings];
    int error = fill_settings(next, options);
    if (!error)
        error = side_stack_reserve() ? inquest_thread_init() : ENOMEM;
    if (!error) {
        settings = next;
        if (next->options.claim)
            interpose_on((uintptr_t)next->options.claim, true);
        actions_install(handle, next->options.claim != NULL);
    }
    pthread_mutex_unlock(&installing);
    return error;
}

void inquest_uninstall(void)
{
    KEEP_ERRNO;
    pthread_mutex_lock(&installing);
    actions_uninstall();
    pthread_mutex_unlock(&installing);
}
