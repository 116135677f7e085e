#include "guard/init.h"

#include "guard/addresses.h"
#include "guard/bindings.h"
#include "guard/cells.h"
#include "guard/filters.h"
#include "guard/locking.h"
#include "guard/page_move.h"
#include "guard/pages.h"
#include "guard/settings.h"
#include "guard/slots.h"
#include "guard/stop.h"
#include "guard/tally.h"

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TALLY_PATH_LIMIT = 64 };

// What pthread_atfork calls, which itself is not in the shared libc.
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                      void *owner);
int __cxa_at_quick_exit(void (*function)(void), void *owner);
extern HIDDEN_SYMBOL const char __ehdr_start[], _end[];
extern const char GC_malloc[] __attribute__((weak, visibility("default")));

bool guard_has_started;
static bool is_configured, is_supervised;
static pid_t owner; // of the heap

static const char *value_of(const char *entry, const char *name)
{
    return strncmp(entry, name, strlen(name)) == 0 ? entry + strlen(name) : NULL;
}

// Returns the words that follow the row and the path.
static const char *meet_supervisor(const char *value)
{
    char path[TALLY_PATH_LIMIT] = "";
    uint64_t row = guard_take_number(&value);
    value += *value == ':';
    filters_start(min_u64(guard_take_number(&value), FILTER_UNKNOWN));
    value += *value == ':';
    is_supervised = true;
    size_t length = strcspn(value, ":");
    memcpy(path, value, min_u64(length, sizeof path - 1));
    addresses_start();
    tally_share(path, row);
    stop_silently();
    return value + length + (value[length] == ':');
}

static const char *take_words(char **environment)
{
    const char *words = "";
    for (char **entry = environment; *entry; entry++) {
        const char *value = value_of(*entry, GUARD_SUPERVISED_VARIABLE);
        if (value && entry > environment && !entry[1]) {
            // Go finds the auxiliary vector by walking on past the end, and skips this pair.
            entry[-1] = NULL;
            entry[0] = (char *)AT_IGNORE;
            return meet_supervisor(value);
        }
        if ((value = value_of(*entry, GUARD_VARIABLE)))
            words = value;
    }
    return words;
}

// Like secure_getenv, it ignores the environment of a privileged program. getenv itself would not
// do: a shell may have its own.
static void configure(char **environment)
{
    struct guard_settings settings;
    is_configured = environment != NULL;
    if (!environment || getauxval(AT_SECURE) ||
        !guard_parse_settings(take_words(environment), &settings))
        guard_parse_settings("", &settings);
    if (!is_supervised) {
        filters_start(filters_find_inherited());
        addresses_start();
    }
    heap.modes = settings.modes;
    heap.budget = settings.budget;
    sampling_is_on = settings.modes & GUARD_SAMPLE;
    pages_start();
    tally_note(GC_malloc ? EVENT_STARTED | EVENT_SAW_BOEHM : EVENT_STARTED);
}

static void after_fork_in_child(void)
{
    kernel_note_process();
    owner = getpid();
    heap_forget_thread();
    cells_after_fork();
    page_move_after_fork();
    tally_after_fork();
    heap_unlock_all();
}

bool guard_owns_heap(void)
{
    KEEP_ERRNO;
    return getpid() == owner;
}

static void check_all(enum guard_moment moment)
{
    if (heap_is_interrupted())
        return;
    cells_tally_at_exit();
    for (const struct guard_span *span = __atomic_load_n(&heap.spans, __ATOMIC_ACQUIRE); span;
         span = span->next)
        (span->blocks ? slots_check_all : cells_check_all)(span, moment);
}

// Forked children and some shells end with _exit. So may a handler of our own abort.
static void check_at_quick_exit(void)
{
    if (!heap.finding.misuse && guard_owns_heap()) {
        stop_without_flushing();
        check_all(MOMENT_EXIT);
    }
}

void guard_before_exec(void)
{
    if (!heap.finding.misuse && guard_owns_heap())
        check_all(MOMENT_EXEC);
    addresses_before_exec();
}

// No second thread exists yet, since making one allocates.
void guard_start(void)
{
    guard_has_started = true;
    heap.page_size = getauxval(AT_PAGESZ);
    bindings_find();
    locking_exempt((uintptr_t)__ehdr_start, (size_t)(_end - __ehdr_start));
    configure(__environ);
    kernel_note_process();
    owner = getpid();
    bindings_redirect_libc();
    cells_start();
    __register_atfork(heap_lock_all, heap_unlock_all, after_fork_in_child, NULL);
}

__attribute__((constructor)) static void at_load(void)
{
    KEEP_ERRNO;
    if (!guard_has_started)
        guard_start();
    else if (!is_configured) // the first call came even before libc had the environment
        configure(__environ);
    __cxa_at_quick_exit(check_at_quick_exit, NULL);
}

__attribute__((destructor)) static void check_at_exit(void)
{
    check_all(MOMENT_EXIT);
}

static _Noreturn void leave(int status)
{
    long (*real)(long, ...) = (long (*)(long, ...))next_definition(WRAPPED_syscall);
    check_at_quick_exit();
    real(SYS_exit_group, (long)status);
    for (;;)
        real(SYS_exit, (long)status);
}

EXPORTED void _exit(int status)
{
    leave(status);
}

EXPORTED void _Exit(int status)
{
    leave(status);
}
