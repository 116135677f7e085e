#include "library/handler.h"

#include "engine/base/writer.h"
#include "library/crash_report.h"
#include "library/host.h"
#include "library/loaded.h"
#include "library/options.h"
#include "library/peek.h"
#include "library/side_stack.h"
#include "library/signals.h"
#include "library/watchdog.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <ucontext.h>
#include <unistd.h>

enum { DEFAULT_TIMEOUT_MS = 30000, GRACE_MS = 2000, NEAR_STACK = 64 << 10 };
enum { ALL_FLAGS = INQUEST_JSON | INQUEST_ALL_THREADS | INQUEST_FULL | INQUEST_SUSPEND };

static pthread_mutex_t installing = PTHREAD_MUTEX_INITIALIZER;
static struct crash_settings both_settings[2]; // a new install leaves the one in use alone
static _Atomic(const struct crash_settings *) settings;
static struct sigaction earlier[NSIG];
static bool is_installed;

// The pid is in it, since a child may inherit it from a parent that is reporting.
static _Atomic uint64_t reporter;
static atomic_bool is_reported, is_ending;

static THREAD_LOCAL sigjmp_buf *claim_way_out;

static uint64_t stack_pointer_of(const void *context)
{
    struct thread_state thread;
    thread_from_context(context, &thread, NULL);
    return thread.registers.value[arch_of_host()->sp];
}

// A hook may leave by longjmp, so only the stack can tell whether it is still running.
static bool interrupts_claim(const ucontext_t *context)
{
    uint64_t sp = stack_pointer_of(context), bottom = (uintptr_t)context->uc_stack.ss_sp;
    return claim_way_out && sp - bottom < context->uc_stack.ss_size &&
           sp < (uintptr_t)claim_way_out &&
           (uintptr_t)claim_way_out - bottom < context->uc_stack.ss_size;
}

static bool is_claimed(const struct inquest_options *options, siginfo_t *info, void *context)
{
    sigjmp_buf way_out;
    if (interrupts_claim(context))
        siglongjmp(*claim_way_out, 1);
    volatile bool claimed = false;
    if (sigsetjmp(way_out, 0) == 0) {
        claim_way_out = &way_out;
        claimed = options->claim(info->si_signo, info, context, options->data);
    }
    claim_way_out = NULL;
    return claimed;
}

// A stack's guard and a file's read-only data are protected too, but by no collector.
static bool may_be_barrier(const siginfo_t *info, const void *context)
{
    uint64_t address = (uintptr_t)info->si_addr;
    struct loaded_object object;
    return signal_is_protection_fault(info) && signal_has_handler(&earlier[SIGSEGV]) &&
           !(earlier[SIGSEGV].sa_flags & SA_RESETHAND) &&
           address - stack_pointer_of(context) + NEAR_STACK > 2 * NEAR_STACK &&
           !loaded_object_at(address, &object);
}

// A collector's handler lifts the protection, or sends the thread elsewhere.
static bool earlier_handler_resolves(siginfo_t *info, ucontext_t *context)
{
    uint64_t address = (uintptr_t)info->si_addr;
    bool was_readable = peek_is_readable(address);
    struct thread_state before, after;
    thread_from_context(context, &before, NULL);
    signal_call_handler(&earlier[SIGSEGV], info, context);
    thread_from_context(context, &after, NULL);
    uint64_t pc = before.registers.value[arch_of_host()->pc];
    if (memcmp(&before.registers, &after.registers, sizeof before.registers) != 0)
        return true;
    return address != pc && (was_readable ? peek_is_writable(address) : peek_is_readable(address));
}

static bool become_reporter(void)
{
    uint64_t pid = (uint64_t)getpid(), self = pid << 32 | (uint64_t)thread_id(), seen = reporter;
    for (;; seen = reporter) {
        if (seen >> 32 != pid && atomic_compare_exchange_strong(&reporter, &seen, self)) {
            is_reported = false;
            return true;
        }
        if (seen == self)
            return false;
        if (seen >> 32 == pid && is_reported)
            break;
        nap();
    }
    // The process should die of the signal that was reported, and its core show that thread.
    for (uint64_t since = clock_ms(); is_ending && clock_ms() - since < GRACE_MS;)
        nap();
    return false;
}

static void handle(int signal, siginfo_t *info, void *context)
{
    KEEP_ERRNO;
    const struct crash_settings *now = settings;
    struct sigaction next = earlier[signal];
    if (now->options.claim && is_claimed(&now->options, info, context))
        return;
    if (may_be_barrier(info, context)) {
        if (earlier_handler_resolves(info, context))
            return;
        next.sa_handler = SIG_DFL; // it has had its turn
    }
    watchdog_abandon_call();
    if (next.sa_handler == SIG_IGN && info->si_code <= 0)
        return;
    if (become_reporter()) {
        signals_block_others(NULL); // until the handler returns: a broken pipe must not kill first
        is_ending = !signal_has_handler(&next);
        crash_report(now, info, context, !is_ending);
        // A program that handles a trap or a forbidden call mostly lives on, and may yet crash.
        // After any other signal, a second one is taken to be how its handler ends the process.
        if (!is_ending && (signal == SIGTRAP || signal == SIGSYS))
            reporter = 0;
        else
            is_reported = true;
    }
    signal_resend(&next, info);
}

bool handler_set_earlier(int signal, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction now, before = earlier[signal];
    if (sigaction(signal, NULL, &now) != 0 || now.sa_sigaction != handle)
        return false;
    if (action && action->sa_sigaction != handle)
        earlier[signal] = *action;
    if (old)
        *old = before;
    return true;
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

static void install_handlers(void)
{
    const struct sigaction ours = {.sa_sigaction = handle,
                                   .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};
    for (size_t i = 0; i < COUNT(fault_signals); i++) {
        struct sigaction now;
        int signal = fault_signals[i];
        sigaction(signal, NULL, &now);
        // A handler that came after ours may hand its signals on to it; that must not be a loop.
        if (now.sa_sigaction == handle || (is_installed && signal_has_handler(&now)))
            continue;
        earlier[signal] = now;
        sigaction(signal, &ours, NULL);
    }
    is_installed = true;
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
        if (is_reported && !is_ending) { // the program has survived a crash, and wants the next
            is_installed = false;
            reporter = 0;
        }
        install_handlers();
    }
    pthread_mutex_unlock(&installing);
    return error;
}

void inquest_uninstall(void)
{
    KEEP_ERRNO;
    pthread_mutex_lock(&installing);
    for (size_t i = 0; i < COUNT(fault_signals); i++) {
        struct sigaction now;
        if (sigaction(fault_signals[i], NULL, &now) == 0 && now.sa_sigaction == handle)
            sigaction(fault_signals[i], &earlier[fault_signals[i]], NULL);
    }
    is_installed = false;
    pthread_mutex_unlock(&installing);
}
