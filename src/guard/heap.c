#include "guard/heap.h"

#include "library/host.h"

#include <pthread.h>
#include <sys/mman.h>

enum { FIRST_RECORD_CHUNK = 1 << 20, LARGEST_RECORD_CHUNK = 16 << 20 };

struct guard_span **heap_map[1 << GUARD_MAP_BITS];
uintptr_t heap_callers[1 << GUARD_CALLER_BITS];

__attribute__((aligned(GUARD_HEAP_ALIGNMENT))) struct guard_heap heap = {
    .magic = GUARD_MAGIC,
    .version = GUARD_VERSION,
    .map = heap_map,
    .callers = heap_callers,
};

static struct {
    _Alignas(64) pthread_mutex_t mutex;
} locks[LOCK_COUNT];
static THREAD_LOCAL bool is_forking;
static THREAD_LOCAL volatile unsigned held; // a bit for each lock, from just before it is taken

void heap_lock(enum heap_lock lock)
{
    if (is_forking)
        return;
    held |= 1U << lock;
    pthread_mutex_lock(&locks[lock].mutex);
}

void heap_unlock(enum heap_lock lock)
{
    if (is_forking)
        return;
    pthread_mutex_unlock(&locks[lock].mutex);
    held &= ~(1U << lock);
}

bool heap_is_interrupted(void)
{
    return held && !is_forking;
}

void heap_lock_for_fork(void)
{
    for (int lock = 0; lock < LOCK_COUNT; lock++)
        heap_lock(lock);
    is_forking = true;
}

void heap_unlock_after_fork(void)
{
    is_forking = false;
    for (int lock = 0; lock < LOCK_COUNT; lock++)
        heap_unlock(lock);
}

static THREAD_LOCAL int known_thread;

int heap_thread(void)
{
    return known_thread ? known_thread : (known_thread = thread_id());
}

void heap_forget_thread(void)
{
    known_thread = 0;
}

static uintptr_t map(uintptr_t hint, size_t size, int protection)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (protection == PROT_NONE ? 0 : MAP_NORESERVE);
    void *start = mmap((void *)hint, size, protection, flags, -1, 0);
    return start == MAP_FAILED ? 0 : (uintptr_t)start;
}

// A chunk lies between two closed pages, so that nothing runs into it.
static void *take_record(size_t size)
{
    static uintptr_t next, end;
    static size_t chunk = FIRST_RECORD_CHUNK;
    size = align_up(size, MALLOC_ALIGNMENT);
    if (size > end - next) {
        uintptr_t start = map(0, chunk + 2 * heap.page_size, PROT_NONE);
        if (!start || mprotect((void *)(start + heap.page_size), chunk, PROT_READ | PROT_WRITE))
            return NULL;
        next = start + heap.page_size;
        end = next + chunk;
        chunk = min_u64(2 * chunk, LARGEST_RECORD_CHUNK);
    }
    next += size;
    return (void *)(next - size);
}

void *heap_new_record(size_t size)
{
    heap_lock(LOCK_SPACE);
    void *record = take_record(size);
    heap_unlock(LOCK_SPACE);
    return record;
}

static uintptr_t map_aligned(uintptr_t hint, size_t size, int protection)
{
    uintptr_t start = map(hint, size, protection);
    if (start % GRANULE == 0)
        return start;
    munmap((void *)start, size);
    if (!(start = map(0, size + GRANULE, protection)))
        return 0;
    uintptr_t base = align_down(start + GRANULE, GRANULE);
    munmap((void *)start, base - start);
    if (base < start + GRANULE)
        munmap((void *)(base + size), start + GRANULE - base);
    return base;
}

// Spans that touch share a mapping and its page tables, which the kernel then finds sooner.
uintptr_t heap_map_granules(size_t size, int protection)
{
    static uintptr_t newest;
    uintptr_t last = __atomic_load_n(&newest, __ATOMIC_RELAXED);
    uintptr_t base = map_aligned(last > size ? last - size : 0, size, protection);
    __atomic_store_n(&newest, base, __ATOMIC_RELAXED);
    return base;
}

static bool make_leaves(uintptr_t base, size_t size)
{
    for (uint64_t i = guard_map_root_index(base); i <= guard_map_root_index(base + size - 1); i++)
        if (i >= COUNT(heap_map) ||
            (!heap_map[i] && !(heap_map[i] = take_record(sizeof(void *) << GUARD_MAP_BITS))))
            return false;
    return true;
}

struct guard_span *heap_add_span(const struct guard_span *span, uintptr_t base, size_t size)
{
    heap_lock(LOCK_SPACE);
    struct guard_span *kept = make_leaves(base, size) ? take_record(sizeof *kept) : NULL;
    if (kept) {
        *kept = *span;
        kept->next = heap.spans;
        __atomic_store_n(&heap.spans, kept, __ATOMIC_RELEASE);
        for (uintptr_t at = base; at < base + size; at += GRANULE)
            heap_map[guard_map_root_index(at)][guard_map_leaf_index(at)] = kept;
    }
    heap_unlock(LOCK_SPACE);
    return kept;
}
