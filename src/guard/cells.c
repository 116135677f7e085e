#include "guard/cells.h"

#include "guard/addresses.h"
#include "guard/kernel.h"
#include "guard/pages.h"
#include "guard/stop.h"
#include "guard/tally.h"

#include <pthread.h>

// Before glibc 2.34, a program without threads does not have these.
#pragma weak pthread_key_create
#pragma weak pthread_setspecific

enum {
    BATCH_BYTES = 16 << 10,
    TALLY_LAG = 1024,
    CONFIRMATIONS = 64, // that a cell is damaged, and not just changing in another thread's hands
};

struct cell_batch {
    struct cell_batch *next;
    uint8_t *blocks[CELL_BATCH];
};

THREAD_LOCAL struct cell_cache *thread_cache;
static THREAD_LOCAL bool thread_is_ending;
static pthread_key_t ending_key;
static bool has_ending_key;

// Under LOCK_CELLS.
static struct {
    struct guard_span *newest;
    struct cell_batch *batches;
} classes[CELL_CLASS_COUNT];
static struct cell_batch *empty_batches;
static struct cell_cache *idle_caches, *all_caches;

static void tally_cache(struct cell_cache *cache)
{
    tally_unguarded_blocks(cache->untallied);
    cache->untallied = 0;
}

void cell_cache_return(struct cell_cache *cache)
{
    // The quick path only counts, and comes here at the latest when a site falls due.
    if (cache && cache->untallied >= (heap.tally.unguarded < TALLY_LAG ? 1 : TALLY_LAG))
        tally_cache(cache);
    if (!cache || cache == thread_cache)
        return;
    tally_cache(cache);
    heap_lock(LOCK_CELLS);
    cache->next_idle = idle_caches;
    idle_caches = cache;
    heap_unlock(LOCK_CELLS);
}

static void at_thread_end(void *cache)
{
    thread_is_ending = true;
    thread_cache = NULL;
    cell_cache_return(cache);
}

void cells_start(void)
{
    has_ending_key = pthread_key_create && pthread_key_create(&ending_key, at_thread_end) == 0;
}

struct cell_cache *cell_cache_borrow(void)
{
    if (thread_cache)
        return thread_cache;
    heap_lock(LOCK_CELLS);
    struct cell_cache *cache = idle_caches;
    if (cache) {
        idle_caches = cache->next_idle;
    } else if ((cache = heap_new_record(sizeof *cache))) {
        cache->next = all_caches;
        all_caches = cache;
    }
    heap_unlock(LOCK_CELLS);
    if (cache && !thread_is_ending) {
        thread_cache = cache;
        if (has_ending_key)
            pthread_setspecific(ending_key, cache);
    }
    return cache;
}

// At most CELL_BATCH.
static uint32_t batch_size(unsigned size_class)
{
    uint64_t stride = max_u64(cell_stride_of(size_class), BATCH_BYTES / CELL_BATCH);
    return (uint32_t)max_u64(BATCH_BYTES / stride, 1);
}

// The first block starts a page, so that each is as aligned as the stride is. The last page stops
// an overflow that runs on.
static struct guard_span *new_span(unsigned size_class)
{
    uint64_t page = heap.page_size, stride = cell_stride_of(size_class);
    uintptr_t base = heap_map_granules(GRANULE, PROT_READ | PROT_WRITE);
    if (!base)
        return NULL;
    if (classes[size_class].newest && stride < page) // a size that has filled one will fill more
        pages_fill(base, GRANULE - page);
    pages_mark(base + GRANULE - page);
    struct guard_span draft = {.first = base + page,
                               .stride = stride,
                               .capacity = (GRANULE - 2 * page) / stride * stride,
                               .size_class = size_class};
    struct guard_span *span = heap_add_span(&draft, base, GRANULE);
    if (!span)
        addresses_unmap(base, GRANULE);
    return span;
}

static void carve(struct cell_bin *bin, unsigned size_class)
{
    struct guard_span *span = classes[size_class].newest;
    if ((!span || span->used == span->capacity) && !(span = new_span(size_class)))
        return;
    classes[size_class].newest = span;
    bin->count = min_u64(batch_size(size_class), (span->capacity - span->used) / span->stride);
    for (uint32_t i = 0; i < bin->count; i++) {
        uint8_t *block = (uint8_t *)(span->first + span->used + i * span->stride);
        cell_mark_freed(block, (union cell_header){0}, 0);
        bin->blocks[bin->count - 1 - i] = block;
    }
    __atomic_store_n(&span->used, span->used + bin->count * span->stride, __ATOMIC_RELEASE);
}

static void refill(struct cell_bin *bin, unsigned size_class)
{
    heap_lock(LOCK_CELLS);
    struct cell_batch *batch = classes[size_class].batches;
    if (batch) {
        bin->count = batch_size(size_class);
        memcpy(bin->blocks, batch->blocks, bin->count * sizeof *bin->blocks);
        classes[size_class].batches = batch->next;
        batch->next = empty_batches;
        empty_batches = batch;
    } else {
        carve(bin, size_class);
    }
    heap_unlock(LOCK_CELLS);
}

// Out of memory, the cells are lost.
static void drain(struct cell_bin *bin, unsigned size_class)
{
    uint32_t count = batch_size(size_class);
    bin->count -= count;
    heap_lock(LOCK_CELLS);
    struct cell_batch *batch = empty_batches ? empty_batches : heap_new_record(sizeof *batch);
    if (batch) {
        empty_batches = batch->next;
        memcpy(batch->blocks, bin->blocks + bin->count, count * sizeof *bin->blocks);
        batch->next = classes[size_class].batches;
        classes[size_class].batches = batch;
    }
    heap_unlock(LOCK_CELLS);
}

static struct guard_finding diagnose(const struct guard_span *span, uint64_t offset)
{
    return cell_diagnose(span, (const uint8_t *)span->first, offset);
}

// A program may protect the pages of a block that it has aligned to them.
bool cell_fits(size_t size, size_t alignment)
{
    return alignment < heap.page_size && size <= LARGEST_CELL - CELL_OVERHEAD;
}

void *cell_allocate(struct cell_cache *cache, size_t size, size_t alignment, uintptr_t caller)
{
    unsigned size_class =
        cell_class_of(align_up(size + CELL_OVERHEAD, max_u64(alignment, 1)) - CELL_OVERHEAD);
    struct cell_bin *bin = &cache->bins[size_class];
    if (bin->count == 0)
        refill(bin, size_class);
    if (bin->count == 0)
        return NULL;
    uint8_t *block = bin->blocks[--bin->count];
    if (!cell_is_fit_for_reuse(block)) {
        const struct guard_span *span = heap_span_at((uintptr_t)block);
        struct guard_finding finding = diagnose(span, (uintptr_t)block - span->first);
        if (!finding.misuse) // it is in use, because two threads freed it at once
            finding.misuse = MISUSE_DOUBLE_FREE;
        stop_at(&finding, MOMENT_REUSE);
    }
    cell_mark_live(block, size, cell_stride_of(size_class), caller_index(caller));
    cache->untallied++;
    return block;
}

static _Noreturn void refuse_to_free(const struct guard_span *span, const uint8_t *block)
{
    uint64_t offset = (uintptr_t)block - span->first, start = offset - offset % span->stride;
    struct guard_finding finding = {0};
    if (offset < span->used)
        finding = cell_describe(span, (const uint8_t *)span->first, start);
    if (finding.block.state == BLOCK_FREED && !finding.allocated_by && !finding.freed_by)
        finding = (struct guard_finding){0}; // it was never given out
    finding.address = (uintptr_t)block;
    if (finding.block.state == BLOCK_NONE || offset != start)
        finding.misuse = MISUSE_INVALID_FREE;
    else if (finding.block.state == BLOCK_FREED || !diagnose(span, offset).misuse)
        finding.misuse = MISUSE_DOUBLE_FREE;
    else
        finding = diagnose(span, offset);
    stop_at(&finding, MOMENT_FREE);
}

size_t cell_checked_size(const struct guard_span *span, const uint8_t *block)
{
    if (!cell_is_fit_for_free(span, block))
        refuse_to_free(span, block);
    return cell_block_size(cell_header_of(block), span->stride);
}

void cell_free(const struct guard_span *span, uint8_t *block, uintptr_t caller)
{
    cell_checked_size(span, block);
    cell_mark_freed(block, cell_header_of(block), caller_index(caller));
    struct cell_cache *cache = cell_cache_borrow();
    if (!cache)
        return;
    struct cell_bin *bin = &cache->bins[span->size_class];
    bin->limit = 2 * batch_size(span->size_class);
    if (bin->count >= bin->limit)
        drain(bin, span->size_class);
    bin->blocks[bin->count++] = block;
    cell_cache_return(cache);
}

bool cell_resize(const struct guard_span *span, uint8_t *block, size_t size, uintptr_t caller)
{
    uint64_t room = span->stride - CELL_OVERHEAD;
    if (size > room || room - size > min_u64(span->stride / 2, UINT16_MAX) || !thread_cache)
        return false;
    cell_mark_live(block, size, span->stride, caller_index(caller));
    thread_cache->untallied++;
    return true;
}

size_t cell_usable_size(const struct guard_span *span, const uint8_t *block)
{
    return cell_is_fit_for_free(span, block) ? cell_checked_size(span, block) : 0;
}

void cells_after_fork(void)
{
    for (struct cell_cache *cache = all_caches; cache; cache = cache->next)
        cache->untallied = 0;
}

void cells_tally_at_exit(void)
{
    heap_lock(LOCK_CELLS);
    for (struct cell_cache *cache = all_caches; cache; cache = cache->next)
        tally_cache(cache);
    heap_unlock(LOCK_CELLS);
}

void cells_check_all(const struct guard_span *span, enum guard_moment moment)
{
    uint64_t used = __atomic_load_n(&span->used, __ATOMIC_ACQUIRE);
    for (uint64_t offset = 0; offset < used; offset += span->stride) {
        for (int i = 0; !cell_is_sound((const uint8_t *)span->first + offset, span->stride); i++) {
            struct guard_finding finding = diagnose(span, offset);
            if (i >= CONFIRMATIONS && finding.misuse)
                stop_at(&finding, moment);
            KERNEL_CALL(SYS_sched_yield, 0);
        }
    }
}
