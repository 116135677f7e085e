#include "guard/pages.h"

#include "guard/settings.h"
#include "guard/tally.h"
#include "library/peek.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

// Newer than many systems' headers.
enum {
    POPULATE_WRITE = 23,
    GUARD_INSTALL = 102,
    GUARD_REMOVE = 103,
    CALL_PROCESS_MADVISE = 440,
    THIS_THREAD = -10000, // in the stead of a pidfd, from Linux 6.15
};
enum { USUAL_MAP_LIMIT = 65530, OPEN = PROT_READ | PROT_WRITE };

static bool has_markers_at_all, can_batch;
static uint64_t mapping_limit;

// An emulator may accept advice that it does not know.
static bool markers_work(void)
{
    void *page = mmap(NULL, heap.page_size, OPEN, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return false;
    bool works =
        madvise(page, heap.page_size, GUARD_INSTALL) == 0 && !peek_is_readable((uintptr_t)page);
    munmap(page, heap.page_size);
    return works;
}

static uint64_t map_limit(void)
{
    char text[16] = "";
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        syscall(SYS_read, fd, text, sizeof text - 1);
        syscall(SYS_close, fd);
    }
    uint64_t limit = guard_take_number(&(const char *){text});
    return limit ? limit : USUAL_MAP_LIMIT;
}

static void do_without_markers(void)
{
    has_markers_at_all = can_batch = false;
    tally_note(EVENT_USED_MPROTECT);
}

void pages_start(void)
{
    mapping_limit = max_u64(map_limit() * 3 / 4, 1);
    has_markers_at_all = can_batch = !(heap.modes & GUARD_MPROTECT) && markers_work();
    if (!has_markers_at_all)
        do_without_markers();
}

uint64_t pages_mapping_limit(void)
{
    return mapping_limit;
}

uintptr_t pages_map_closed(size_t size, bool *has_markers)
{
    *has_markers = has_markers_at_all && size == GRANULE; // a large one would need many
    uintptr_t base = heap_map_granules(size, *has_markers ? OPEN : PROT_NONE);
    if (!base || !*has_markers || madvise((void *)base, size, GUARD_INSTALL) == 0)
        return base;
    munmap((void *)base, size); // as after mlockall
    do_without_markers();
    return pages_map_closed(size, has_markers);
}

void pages_mark(uintptr_t page)
{
    if (has_markers_at_all)
        madvise((void *)page, heap.page_size, GUARD_INSTALL);
}

void pages_fill(uintptr_t start, size_t size)
{
    madvise((void *)start, size, POPULATE_WRITE);
}

bool pages_open(const struct guard_span *span, uintptr_t start, uintptr_t end)
{
    return (span->has_markers ? madvise((void *)start, end - start, GUARD_REMOVE)
                              : mprotect((void *)start, end - start, OPEN)) == 0;
}

static bool try_to_close(const struct guard_span *span, void *start, size_t size)
{
    if (!span->has_markers) // unlike mprotect, this drops the pages too, and always merges
        return mmap(start, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
               start;
    return madvise(start, size, GUARD_INSTALL) == 0 ||
           (munlock(start, size) == 0 && madvise(start, size, GUARD_INSTALL) == 0);
}

void pages_close(const struct guard_span *span, uintptr_t start, uintptr_t end)
{
    if (!try_to_close(span, (void *)start, end - start))
        memset((void *)start, 0, end - start);
}

bool pages_can_batch(void)
{
    return can_batch;
}

bool pages_open_batch(const uintptr_t *pages, size_t count, bool fills)
{
    struct iovec ranges[PAGE_BATCH];
    for (size_t i = 0; i < count; i++)
        ranges[i] = (struct iovec){(void *)pages[i], heap.page_size};
    can_batch = syscall(CALL_PROCESS_MADVISE, THIS_THREAD, ranges, count, GUARD_REMOVE, 0) ==
                (long)(count * heap.page_size);
    if (can_batch && fills)
        syscall(CALL_PROCESS_MADVISE, THIS_THREAD, ranges, count, POPULATE_WRITE, 0);
    return can_batch;
}
