#include "guard/state.h"

#include "guard/addresses.h"
#include "guard/kernel.h"
#include "guard/locking.h"
#include "library/host.h"

#include <pthread.h>

enum {
    LEAST_RECORD_CHUNK = 256 << 10,
    FIRST_RECORD_CHUNK = 1 << 20,
    LARGEST_RECORD_CHUNK = 16 << 20,
    RECORD_SHARE = 32, // of all that the guard may map, for one chunk
};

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
static THREAD_LOCAL unsigned holds_all;
static THREAD_LOCAL volatile unsigned held; // a bit for each lock, from just before it is taken

void heap_lock(enum heap_lock lock)
{
    if (holds_all)
        return;
    held |= 1U << lock;
    pthread_mutex_lock(&locks[lock].mutex);
}

void heap_unlock(enum heap_lock lock)
{
    if (holds_all)
        return;
    pthread_mutex_unlock(&locks[lock].mutex);
    held &= ~(1U << lock);
}

bool heap_is_interrupted(void)
{
    return held && !holds_all;
}

// A signal handler cannot have the locks, and does without.
static THREAD_LOCAL unsigned went_without;

void heap_lock_all(void)
{
    if (heap_is_interrupted()) {
        went_without++;
        return;
    }
    for (int lock = 0; lock < LOCK_COUNT; lock++)
        heap_lock(lock);
    holds_all++;
}

void heap_unlock_all(void)
{
    if (went_without) {
        went_without--;
        return;
    }
    holds_all--;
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

// A chunk lies between two closed pages, so that nothing runs into it.
static void *take_record(size_t size)
{
    static uintptr_t next, end;
    static size_t chunk = FIRST_RECORD_CHUNK;
    size = align_up(size, MALLOC_ALIGNMENT);
    if (size > end - next) {
        chunk = max_u64(min_u64(chunk, align_down(addresses_share() / RECORD_SHARE, GRANULE / 4)),
                        LEAST_RECORD_CHUNK);
        size_t whole = chunk + 2 * heap.page_size;
        uintptr_t start = addresses_map(0, whole, PROT_NONE);
        if (!start)
            return NULL;
        if (!kernel_protect(start + heap.page_size, chunk, PROT_READ | PROT_WRITE)) {
            addresses_unmap(start, whole);
            return NULL;
        }
        locking_exempt(start, whole);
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
    uintptr_t start = addresses_map(hint, size, protection);
    if (start % GRANULE == 0)
        return start;
    addresses_unmap(start, size);
    if (!(start = addresses_map(0, size + GRANULE, protection)))
        return 0;
    uintptr_t base = align_down(start + GRANULE, GRANULE);
    addresses_unmap(start, base - start);
    addresses_unmap(base + size, start + GRANULE - base);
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
