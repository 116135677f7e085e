#include "guard/locking.h"

#include "guard/kernel.h"
#include "guard/tally.h"
#include "library/host.h"

#include <sys/resource.h>

enum { MOST_EXEMPT = 64, LOCK_ON_FAULT = 1, ALL_ON_FAULT = 4 };

static struct range {
    uintptr_t start;
    size_t size;
} exempt[MOST_EXEMPT];
static size_t exempt_count;
static bool locks_future;

void locking_exempt(uintptr_t start, size_t size)
{
    size_t i = 0;
    while (i < exempt_count && exempt[i].start != start)
        i++;
    if (i < MOST_EXEMPT) {
        exempt[i] = (struct range){start, size};
        exempt_count += i == exempt_count;
    }
}

bool locking_is_on(void)
{
    return locks_future;
}

void locking_note_on(void)
{
    locks_future = true;
    tally_note(EVENT_LEFT_UNLOCKED);
}

// A mapping that has been unlocked stays so as it grows.
uintptr_t locking_map(uintptr_t hint, size_t size, int protection, int flags)
{
    if (!locks_future)
        return kernel_map(hint, size, protection, flags);
    uintptr_t seed = kernel_map(0, heap.page_size, protection, flags);
    long start = seed && kernel_unlock(seed, heap.page_size)
                     ? KERNEL_CALL(SYS_mremap, seed, heap.page_size, size, MREMAP_MAYMOVE)
                     : -1;
    if (seed && start == -1)
        kernel_unmap(seed, heap.page_size);
    return start == -1 ? 0 : (uintptr_t)start;
}

static bool is_the_guards(uintptr_t page)
{
    for (size_t i = 0; i < exempt_count; i++)
        if (page - exempt[i].start < exempt[i].size)
            return true;
    return heap_span_at(page);
}

struct lock_sweep {
    uint64_t size, limit; // of the program's own mappings
    bool locks;
    int flags;
};

static const char *take_hex(const char *text, uintptr_t *out)
{
    for (*out = 0; *text && *text != '-' && *text != ' '; text++)
        *out = *out * 16 + (uintptr_t)(*text <= '9' ? *text - '0' : *text - 'a' + 10);
    return text + (*text != '\0');
}

// mlock complains of a page that it cannot fill, but has locked the range by then.
static bool sweep_mapping(const char *line, void *data)
{
    struct lock_sweep *sweep = data;
    uintptr_t at, end;
    take_hex(take_hex(line, &at), &end);
    while (at < end && (intptr_t)at > 0 && sweep->size <= sweep->limit) {
        uintptr_t start = at;
        for (; at < end && !is_the_guards(at) && sweep->size <= sweep->limit; at += heap.page_size)
            sweep->size += heap.page_size;
        if (at == start)
            at += heap.page_size;
        else if (sweep->locks && sweep->flags & ALL_ON_FAULT)
            KERNEL_CALL(SYS_mlock2, start, at - start, LOCK_ON_FAULT);
        else if (sweep->locks)
            KERNEL_CALL(SYS_mlock, start, at - start);
    }
    return true;
}

// The kernel holds the whole address space against the limit, the guard's part too.
static bool lock_piecemeal(int flags, int (*real)(int flags))
{
    KEEP_ERRNO;
    struct rlimit limit;
    if (KERNEL_CALL(SYS_prlimit64, 0, RLIMIT_MEMLOCK, 0, (long)&limit) != 0)
        return false;
    struct lock_sweep sweep = {.limit = limit.rlim_cur};
    if (!kernel_read_lines("/proc/self/maps", sweep_mapping, &sweep) || sweep.size > sweep.limit)
        return false;
    KERNEL_CALL(SYS_munlockall, 0);
    sweep = (struct lock_sweep){.limit = limit.rlim_cur, .locks = true, .flags = flags};
    return kernel_read_lines("/proc/self/maps", sweep_mapping, &sweep) &&
           (!(flags & MCL_FUTURE) || real(flags & ~MCL_CURRENT) == 0);
}

static void unlock_own(void)
{
    KEEP_ERRNO;
    for (size_t i = 0; i < exempt_count; i++)
        kernel_unlock(exempt[i].start, exempt[i].size);
    for (const struct guard_span *span = heap.spans; span; span = span->next)
        kernel_unlock(span->first - heap.page_size,
                      align_up(heap.page_size + span->capacity, GRANULE));
}

int locking_lock_all(int flags, int (*real)(int flags))
{
    heap_lock_all();
    int result = real(flags);
    if (result == 0 && flags & MCL_CURRENT)
        unlock_own();
    else if (result != 0 && errno == ENOMEM && lock_piecemeal(flags, real))
        result = 0;
    if (result == 0) {
        locks_future = flags & MCL_FUTURE;
        tally_note(EVENT_LEFT_UNLOCKED);
    }
    heap_unlock_all();
    return result;
}
