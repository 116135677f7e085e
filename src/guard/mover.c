#include "guard/mover.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// Newer than many systems' headers.
struct move {
    uint64_t to, from, size, mode;
    int64_t moved;
};
#define REQUEST_MOVE _IOWR(UFFDIO, 5, struct move)
enum { FEATURE_MOVE = 1 << 16, MOVE_WAKES_NOBODY = 1, USER_MODE_ONLY = 1, WRITE_PROTECTION = 2 };

enum {
    PAGES_BEFORE_OPENING = 1 << 16,
    LEAST_DESCRIPTOR = 1023, // out of the way of those that the program expects to get
};

static int descriptor = -1;
static struct stat identity;
static long owner;
static uint64_t pages_given_up;

// The calls are bare, since another preloaded library may wrap them and allocate.
static bool request(unsigned long number, void *argument)
{
    return syscall(SYS_ioctl, descriptor, number, argument) == 0;
}

static bool is_still_ours(void)
{
    struct stat now;
    return descriptor >= 0 && syscall(SYS_fstat, descriptor, &now) == 0 &&
           now.st_ino == identity.st_ino && now.st_dev == identity.st_dev;
}

static void give_up(void)
{
    if (is_still_ours())
        syscall(SYS_close, descriptor);
    descriptor = -1;
}

static void open_descriptor(void)
{
    if (prctl(PR_GET_SECCOMP) != 0) // a filter may kill for a call as rare as this
        return;
    long first = syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | USER_MODE_ONLY);
    if (first < 0)
        return;
    syscall(SYS_fstat, first, &identity);
    descriptor = (int)syscall(SYS_fcntl, first, F_DUPFD_CLOEXEC, LEAST_DESCRIPTOR);
    syscall(SYS_close, first);
    owner = syscall(SYS_getpid);
    if (!request(UFFDIO_API, &(struct uffdio_api){.api = UFFD_API, .features = FEATURE_MOVE}))
        give_up();
}

bool mover_is_worthwhile(void)
{
    if (++pages_given_up == PAGES_BEFORE_OPENING)
        open_descriptor();
    return descriptor >= 0;
}

static bool move(uintptr_t from, uintptr_t to)
{
    return request(REQUEST_MOVE, &(struct move){to, from, heap.page_size, MOVE_WAKES_NOBODY, 0});
}

// A page can move only into a range that is registered. No page is ever write-protected, so this
// mode changes nothing else.
static bool admit(uintptr_t page)
{
    struct uffdio_register span = {{align_down(page, GRANULE), GRANULE}, WRITE_PROTECTION, 0};
    // A child of a bare clone has its parent's descriptor.
    return owner == syscall(SYS_getpid) && is_still_ours() && request(UFFDIO_REGISTER, &span);
}

bool mover_move(uintptr_t from, uintptr_t to)
{
    if (move(from, to))
        return true;
    if (errno == EBUSY || errno == ENOENT)
        return false;
    if (admit(to))
        return move(from, to);
    give_up();
    return false;
}

void mover_after_fork(void)
{
    give_up();
    pages_given_up = 0;
}
