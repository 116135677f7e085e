#include "library/descriptors.h"

#include "library/host.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NEEDED = 4, CALLER_ROOM = 16 << 10 };

struct errand {
    void (*job)(void *);
    void *data;
    int kept;
    stack_t signal_stack;
};

static bool can_open(int count)
{
    int fd = open("/", O_PATH | O_CLOEXEC);
    if (fd < 0)
        return errno != EMFILE;
    bool can = count == 1 || can_open(count - 1);
    close(fd);
    return can;
}

static int run_errand(void *data)
{
    const struct errand *errand = data;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    int fd = (int)min_u64(limit.rlim_cur, INT32_MAX);
    for (int closed = 0; closed < NEEDED && --fd > STDERR_FILENO;)
        if (fd != errand->kept && syscall(SYS_close, fd) <= 0)
            closed++;
    sigaltstack(&errand->signal_stack, NULL);
    errand->job(errand->data);
    return 0;
}

void descriptors_run(void (*job)(void *), void *data, int kept)
{
    struct errand errand = {job, data, kept};
    void *stack = (void *)align_down((uintptr_t)__builtin_frame_address(0) - CALLER_ROOM, 16);
    if (can_open(NEEDED) || sigaltstack(NULL, &errand.signal_stack) != 0 ||
        !thread_clone(run_errand, &errand, stack, CLONE_VFORK, NULL))
        job(data);
}
