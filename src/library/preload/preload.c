// libinquest-preload.so: installs the crash handler in a program that knows nothing of it.
#include "inquest.h"
#include "library/handler.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A set-uid program must not write where its user says.
static const char *setting(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static unsigned flag(const char *name, unsigned bit)
{
    const char *value = setting(name);
    return value && strcmp(value, "0") != 0 ? bit : 0;
}

__attribute__((constructor)) static void install(void)
{
    const char *format = setting("INQUEST_FORMAT");
    struct inquest_options options = {
        .size = sizeof options,
        .path = setting("INQUEST_OUTPUT"),
        .flags = flag("INQUEST_ALL_THREADS", INQUEST_ALL_THREADS) |
                 flag("INQUEST_FULL", INQUEST_FULL) | flag("INQUEST_SUSPEND", INQUEST_SUSPEND),
    };
    if (format && strcmp(format, "json") == 0)
        options.flags |= INQUEST_JSON;
    else if (format && strcmp(format, "text") != 0)
        fputs("inquest: INQUEST_FORMAT must be text or json; a crash will be reported as text\n",
              stderr);
    int error = inquest_install(&options);
    if (error)
        fprintf(stderr, "inquest: a crash will not be reported: %s\n", strerror(error));
}

static void *next_function(void **found, const char *name)
{
    if (!__atomic_load_n(found, __ATOMIC_RELAXED))
        __atomic_store_n(found, dlsym(RTLD_NEXT, name), __ATOMIC_RELAXED);
    return __atomic_load_n(found, __ATOMIC_RELAXED);
}

// The link sends the library's own calls to sigaction here, past the one below.
int __wrap_sigaction(int signal, const struct sigaction *action, struct sigaction *old);
int __wrap_sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    static void *found; // by the install, before any crash
    __typeof__(sigaction) *next = next_function(&found, "sigaction");
    return next(signal, action, old);
}

// When a program's own handler returns, as LLVM's does, abort() kills it past any earlier one. So
// ours stays in front for that signal. The others may be a runtime's daily business.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int sigaction(int signal, const struct sigaction *action,
                                                     struct sigaction *old)
{
    bool is_ignored = action && action->sa_handler == SIG_IGN; // which exec must pass on
    if (signal == SIGABRT && !is_ignored && handler_set_earlier(signal, action, old))
        return 0;
    return __wrap_sigaction(signal, action, old);
}

struct start {
    void *(*routine)(void *);
    void *argument;
};

// Not inlined, so that its caller can end in a jump and leave no frame on the thread's stack.
__attribute__((noinline)) static struct start begin_thread(void *data)
{
    struct start start = *(struct start *)data;
    free(data);
    inquest_thread_init();
    return start;
}

static void *start_thread(void *data)
{
    struct start start = begin_thread(data);
    return start.routine(start.argument);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) int pthread_create(pthread_t *thread,
                                                          const pthread_attr_t *attributes,
                                                          void *(*routine)(void *), void *argument)
{
    static void *found;
    __typeof__(pthread_create) *next = next_function(&found, "pthread_create");
    struct start *start = malloc(sizeof *start);
    if (!start)
        return next(thread, attributes, routine, argument);
    *start = (struct start){routine, argument};
    int error = next(thread, attributes, start_thread, start);
    if (error)
        free(start);
    return error;
}
