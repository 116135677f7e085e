#include "guard/pages.h"

#include "guard/addresses.h"
#include "guard/kernel.h"
#include "guard/locking.h"
#include "guard/settings.h"
#include "guard/tally.h"
#include "library/peek.h"

#include <sys/uio.h>

// Newer than many systems' headers.
enum {
    POPULATE_WRITE = 23,
    GUARD_INSTALL = 102,
    GUARD_REMOVE = 103,
    CALL_PROCESS_MADVISE = 440,
    THIS_THREAD = -10000, // in the stead of a pidfd, from Linux 6.15
};
enum { USUAL_MAP_LIMIT = 65530, FIRST_COUNT = 256, OPEN = PROT_READ | PROT_WRITE };

static bool has_markers_at_all, can_batch;

// An emulator may accept advice that it does not know.
static bool markers_work(void)
{
    uintptr_t page = kernel_map(0, heap.page_size, OPEN, 0);
    if (!page)
        return false;
    bool works = kernel_advise(page, heap.page_size, GUARD_INSTALL) && !peek_is_readable(page);
    kernel_unmap(page, heap.page_size);
    return works;
}

static void do_without_markers(void)
{
    has_markers_at_all = can_batch = false;
    tally_note(EVENT_USED_MPROTECT);
}

void pages_start(void)
{
    has_markers_at_all = can_batch = !(heap.modes & GUARD_MPROTECT) && markers_work();
    if (!has_markers_at_all)
        do_without_markers();
}

static bool read_number(const char *line, void *number)
{
    *(uint64_t *)number = guard_take_number(&line);
    return false;
}

static bool count_line(const char *line, void *count)
{
    ++*(uint64_t *)count;
    return true;
}

// The program's own mappings are counted whenever the guard's have doubled.
uint64_t pages_mapping_limit(uint64_t spent)
{
    static uint64_t limit = USUAL_MAP_LIMIT, next_count = FIRST_COUNT;
    if (spent >= next_count) {
        uint64_t most = USUAL_MAP_LIMIT, count = 0;
        kernel_read_lines("/proc/sys/vm/max_map_count", read_number, &most);
        kernel_read_lines("/proc/self/maps", count_line, &count);
        limit = max_u64((most - min_u64(most, count - min_u64(count, spent))) * 3 / 4, 1);
        next_count = 2 * spent;
    }
    return limit;
}

// A locked page takes no marker. Any other refusal, but for want of memory, will last.
static bool advise_on_markers(uintptr_t start, size_t size, int advice, bool is_new)
{
    if (kernel_advise(start, size, advice))
        return true;
    if (errno == EINVAL && kernel_unlock(start, size) && kernel_advise(start, size, advice)) {
        if (is_new)
            locking_note_on();
        return true;
    }
    if (errno != ENOMEM)
        do_without_markers();
    return false;
}

uintptr_t pages_map_closed(size_t size, bool *has_markers)
{
    *has_markers = has_markers_at_all && size == GRANULE; // a large one would need many
    uintptr_t base = heap_map_granules(size, *has_markers ? OPEN : PROT_NONE);
    if (!base || !*has_markers || advise_on_markers(base, size, GUARD_INSTALL, true))
        return base;
    addresses_unmap(base, size);
    return has_markers_at_all ? 0 : pages_map_closed(size, has_markers);
}

void pages_mark(uintptr_t page)
{
    if (has_markers_at_all)
        kernel_advise(page, heap.page_size, GUARD_INSTALL);
}

void pages_fill(uintptr_t start, size_t size)
{
    kernel_advise(start, size, POPULATE_WRITE);
}

bool pages_can_change(const struct guard_span *span)
{
    return has_markers_at_all || !span->has_markers;
}

bool pages_open(const struct guard_span *span, uintptr_t start, uintptr_t end)
{
    return span->has_markers ? advise_on_markers(start, end - start, GUARD_REMOVE, false)
                             : kernel_protect(start, end - start, OPEN);
}

// Unlike mprotect, this drops the pages too, and always merges.
static bool map_afresh(uintptr_t start, size_t size, int protection, int flags)
{
    bool is_mapped = kernel_map(start, size, protection, MAP_FIXED | flags);
    if (is_mapped && locking_is_on())
        kernel_unlock(start, size);
    // It may have been too large to be locked, even for a moment.
    return is_mapped ||
           (kernel_protect(start, size, protection) && kernel_advise(start, size, MADV_DONTNEED));
}

bool pages_close(const struct guard_span *span, uintptr_t start, uintptr_t end)
{
    return span->has_markers ? advise_on_markers(start, end - start, GUARD_INSTALL, false)
                             : map_afresh(start, end - start, PROT_NONE, 0);
}

bool pages_renew(const struct guard_span *span, uintptr_t start, uintptr_t end)
{
    return (!span->has_markers || map_afresh(start, end - start, OPEN, MAP_NORESERVE)) &&
           pages_close(span, start, end);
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
    can_batch = KERNEL_CALL(CALL_PROCESS_MADVISE, THIS_THREAD, (long)ranges, count, GUARD_REMOVE,
                            0) == (long)(count * heap.page_size);
    if (can_batch && fills)
        KERNEL_CALL(CALL_PROCESS_MADVISE, THIS_THREAD, (long)ranges, count, POPULATE_WRITE, 0);
    return can_batch;
}
