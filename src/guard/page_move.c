#include "guard/page_move.h"

#include "guard/filters.h"
#include "guard/init.h"
#include "library/host.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

// Newer than many systems' headers.
struct uffd_move {
    uint64_t to, from, size, mode;
    int64_t moved;
};
#define REQUEST_MOVE _IOWR(UFFDIO, 5, struct uffd_move)
enum { FEATURE_MOVE = 1 << 16, MOVE_WAKES_NOBODY = 1, USER_MODE_ONLY = 1, WRITE_PROTECTION = 2 };

enum {
    PAGES_BEFORE_OPENING = 1 << 16,
    LEAST_SPARE_DESCRIPTOR = 4095,
    HIGHEST_DESCRIPTOR = 1 << 15, // the kernel keeps a table of all numbers up to it
};

static int descriptor = -1;
static struct stat identity;
static long owner;
static uint64_t pages_given_up;
static bool is_stopped;

static bool request(unsigned long number, void *argument)
{
    return KERNEL_CALL(SYS_ioctl, descriptor, number, (long)argument) == 0;
}

static bool is_still_ours(void)
{
    struct stat now;
    return descriptor >= 0 && KERNEL_CALL(SYS_fstat, descriptor, (long)&now) == 0 &&
           now.st_ino == identity.st_ino && now.st_dev == identity.st_dev;
}

static void give_up(void)
{
    if (is_still_ours())
        KERNEL_CALL(SYS_close, descriptor);
    descriptor = -1;
}

// Beyond the limit if that can be lifted for a moment, and else the last of very many.
static int copy_out_of_the_way(long fd)
{
    struct rlimit limit;
    if (KERNEL_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, 0, (long)&limit) != 0)
        return -1;
    if (limit.rlim_cur >= min_u64(limit.rlim_max, HIGHEST_DESCRIPTOR)) {
        long last = (long)min_u64(limit.rlim_cur, HIGHEST_DESCRIPTOR) - 1;
        return last < LEAST_SPARE_DESCRIPTOR
                   ? -1
                   : (int)KERNEL_CALL(SYS_fcntl, fd, F_DUPFD_CLOEXEC, last);
    }
    struct rlimit wider = {limit.rlim_cur + 1, limit.rlim_max};
    KERNEL_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, (long)&wider);
    long copy = KERNEL_CALL(SYS_fcntl, fd, F_DUPFD_CLOEXEC, limit.rlim_cur);
    KERNEL_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, (long)&limit);
    return (int)copy;
}

static void open_descriptor(void)
{
    // A filter may kill for a call as rare as this.
    if (is_stopped || filters_exist() || KERNEL_CALL(SYS_prctl, PR_GET_SECCOMP) != 0)
        return;
    long first = KERNEL_CALL(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | USER_MODE_ONLY);
    if (first < 0)
        return;
    KERNEL_CALL(SYS_fstat, first, (long)&identity);
    descriptor = copy_out_of_the_way(first);
    KERNEL_CALL(SYS_close, first);
    owner = KERNEL_CALL(SYS_getpid, 0);
    if (!request(UFFDIO_API, &(struct uffdio_api){.api = UFFD_API, .features = FEATURE_MOVE}))
        give_up();
}

bool page_move_is_worthwhile(void)
{
    if (++pages_given_up == PAGES_BEFORE_OPENING)
        open_descriptor();
    return descriptor >= 0;
}

static bool move(uintptr_t from, uintptr_t to)
{
    return request(REQUEST_MOVE,
                   &(struct uffd_move){
                       .to = to, .from = from, .size = heap.page_size, .mode = MOVE_WAKES_NOBODY});
}

// A page can move only into a range that is registered. No page is ever write-protected, so this
// mode changes nothing else.
static bool admit(uintptr_t page)
{
    struct uffdio_register span = {.range = {align_down(page, GRANULE), GRANULE},
                                   .mode = WRITE_PROTECTION};
    // A child of a bare clone has its parent's descriptor.
    return owner == KERNEL_CALL(SYS_getpid, 0) && is_still_ours() &&
           request(UFFDIO_REGISTER, &span);
}

bool page_move(uintptr_t from, uintptr_t to)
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

void page_move_hide(void)
{
    if (descriptor < 0 || !guard_owns_heap() || heap_is_interrupted())
        return;
    KEEP_ERRNO;
    heap_lock(LOCK_SLOTS);
    page_move_after_fork();
    heap_unlock(LOCK_SLOTS);
}

void page_move_hide_from(int fd)
{
    if (fd == descriptor)
        page_move_hide();
}

void page_move_stop(void)
{
    is_stopped = true;
    page_move_hide();
}

void page_move_after_fork(void)
{
    give_up();
    pages_given_up = 0;
}
