#include "library/descriptors.h"

#include "library/host.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NEEDED = 4, CALLER_ROOM = 16 << 10 };

struct lent_job {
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

static int run_lent_job(void *data)
{
    const struct lent_job *lent = data;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    int fd = (int)min_u64(limit.rlim_cur, INT32_MAX);
    for (int closed = 0; closed < NEEDED && --fd > STDERR_FILENO;)
        if (fd != lent->kept && syscall(SYS_close, fd) <= 0)
            closed++;
    sigaltstack(&lent->signal_stack, NULL);
    lent->job(lent->data);
    return 0;
}

void descriptors_run(void (*job)(void *), void *data, int kept)
{
    struct lent_job lent = {.job = job, .data = data, .kept = kept};
    void *stack = (void *)align_down((uintptr_t)__builtin_frame_address(0) - CALLER_ROOM, 16);
    if (can_open(NEEDED) || sigaltstack(NULL, &lent.signal_stack) != 0 ||
        !thread_clone(run_lent_job, &lent, stack, CLONE_VFORK, NULL))
        job(data);
}
