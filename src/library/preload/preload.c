// libinquest-preload.so: installs the crash handler in a program that knows nothing of it.
#include "inquest.h"
#include "library/interpose.h"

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

bool interpose_is_preloaded(void)
{
    return true;
}

// A jump leaves no frame, and needs no prototype.
#if defined(__x86_64__)
#define JUMP "endbr64; jmp"
#else
#define JUMP "hint 34; b" // bti c
#endif
#define EXPORT(name)                                                                               \
    __asm__(".pushsection .text; .globl " #name "; .type " #name ", %function; " #name             \
            ": .cfi_startproc; " JUMP " interposed_" #name "; .cfi_endproc; .size " #name          \
            ", . - " #name "; .popsection");
INTERPOSED_FUNCTIONS(EXPORT)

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
    static void *_Atomic found;
    if (!found)
        found = dlsym(RTLD_NEXT, "pthread_create");
    __typeof__(pthread_create) *next = found;
    struct start *start = malloc(sizeof *start);
    if (!start)
        return next(thread, attributes, routine, argument);
    *start = (struct start){routine, argument};
    int error = next(thread, attributes, start_thread, start);
    if (error)
        free(start);
    return error;
}
