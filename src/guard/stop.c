#include "guard/stop.h"

#include "guard/kernel.h"
#include "library/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { WAIT_SECONDS = 2 }; // seconds for the first thread that stopped to end the process

static bool is_silent, drops_output;

void stop_silently(void)
{
    is_silent = true;
}

void stop_without_flushing(void)
{
    drops_output = true;
}

static void say(enum guard_misuse misuse)
{
    static const char *const names[] = {
        [MISUSE_OVERFLOW] = "heap overflow",          [MISUSE_UNDERFLOW] = "heap underflow",
        [MISUSE_WRITE_AFTER_FREE] = "use after free", [MISUSE_DOUBLE_FREE] = "double free",
        [MISUSE_INVALID_FREE] = "invalid free",
    };
    const char *const words[] = {"inquest guard: ", names[misuse],
                                 "; 'inquest core' explains the core\n"};
    struct iovec parts[COUNT(words)];
    for (size_t i = 0; i < COUNT(words); i++)
        parts[i] = (struct iovec){(void *)words[i], strlen(words[i])};
    KERNEL_CALL(SYS_writev, STDERR_FILENO, (long)parts, COUNT(parts));
}

void stop_at(const struct guard_finding *finding, enum guard_moment moment)
{
    static int first_thread;
    int earlier = 0;
    if (__atomic_compare_exchange_n(&first_thread, &earlier, thread_id(), false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED)) {
        heap.finding = *finding;
        heap.finding.moment = moment;
        if (moment == MOMENT_EXIT && !drops_output)
            fcloseall(); // in glibc, just the flushing that exit had still to do
        if (!is_silent)
            say(finding->misuse);
    } else if (earlier != thread_id()) {
        sleep(WAIT_SECONDS);
    }
    abort();
}
