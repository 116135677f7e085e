/* cells.h: blocks with canaries alone, from an allocator that is quicker than glibc's.
 *
 * Each thread keeps a few free cells of each size, and trades them in batches with a common store.
 * No list runs through the cells, so a write after free cannot derail it. A cell's memory is used
 * again only for its own size. */
#pragma once

#include "guard/cell.h"
#include "guard/sampling.h"
#include "guard/stacks.h"
#include "library/host.h"

enum {
    CELL_CLASS_BITS = 3,
    CELL_CLASS_COUNT = 96,
    LARGEST_CELL = 256 << 10,
    CELL_BATCH = 31,
};

struct cell_bin {
    uint32_t count, limit;
    uint8_t *blocks[2 * CELL_BATCH + 1];
};

struct cell_cache {
    uint64_t untallied; // blocks that it has given out
    struct cell_cache *next_idle, *next;
    struct cell_bin bins[CELL_CLASS_COUNT];
    struct sites sites;
};

// NULL until the thread first needs one, and once it is ending.
extern HIDDEN_SYMBOL THREAD_LOCAL struct cell_cache *thread_cache;

// Brackets any use of a cache but the thread's own. NULL when out of memory.
struct cell_cache *cell_cache_borrow(void);
void cell_cache_return(struct cell_cache *cache);

// Whether a cell can hold such a block.
bool cell_fits(size_t size, size_t alignment);

// NULL when out of memory.
void *cell_allocate(struct cell_cache *cache, size_t size, size_t alignment, uintptr_t caller);

// These stop the process unless `block` is live and its canaries are whole.
void cell_free(const struct guard_span *span, uint8_t *block, uintptr_t caller);
size_t cell_checked_size(const struct guard_span *span, const uint8_t *block);

// Changes a checked block's size where it is, if that suits its cell.
bool cell_resize(const struct guard_span *span, uint8_t *block, size_t size, uintptr_t caller);

// 0 if no live block starts there.
size_t cell_usable_size(const struct guard_span *span, const uint8_t *block);

void cells_start(void);
void cells_after_fork(void);
void cells_tally_at_exit(void);
void cells_check_all(const struct guard_span *span, enum guard_moment moment);

// The rest is the quick path, which declines whatever is not routine.

ALWAYS_INLINE unsigned cell_class_of(size_t size)
{
    return size_class_of((size + CELL_OVERHEAD + MALLOC_ALIGNMENT - 1) / MALLOC_ALIGNMENT,
                         CELL_CLASS_BITS);
}

ALWAYS_INLINE uint64_t cell_stride_of(unsigned size_class)
{
    return size_class_limit(size_class, CELL_CLASS_BITS) * MALLOC_ALIGNMENT;
}

// The header goes last, so that a cell is sound at every moment to a check from another thread.
ALWAYS_INLINE void cell_write(uint8_t *block, size_t canary_at, uint64_t header)
{
    memcpy(block + canary_at, &(uint64_t){CELL_CANARY}, sizeof(uint64_t));
    __atomic_store_n((uint64_t *)(block - CELL_HEADER), header, __ATOMIC_RELEASE);
}

ALWAYS_INLINE void cell_mark_live(uint8_t *block, size_t size, uint64_t stride, unsigned caller)
{
    uint64_t slack = stride - CELL_OVERHEAD - size;
    cell_write(block, size, slack | (uint64_t)caller << 16 | (uint64_t)CELL_LIVE << 32);
}

ALWAYS_INLINE void cell_mark_freed(uint8_t *block, union cell_header header, unsigned caller)
{
    cell_write(block, 0,
               (uint32_t)header.word | (uint64_t)caller << 32 | (uint64_t)CELL_FREED << 48);
}

ALWAYS_INLINE bool cell_is_fit_for_reuse(const uint8_t *block)
{
    return cell_header_of(block).freedom == CELL_FREED && cell_has_canary(block);
}

ALWAYS_INLINE bool cell_is_fit_for_free(const struct guard_span *span, const uint8_t *block)
{
    if ((uintptr_t)block - span->first >= span->used || (uintptr_t)block % MALLOC_ALIGNMENT)
        return false;
    union cell_header header = cell_header_of(block);
    return header.liveness == CELL_LIVE && cell_slack_fits(header, span->stride) &&
           cell_has_canary(block + cell_block_size(header, span->stride));
}

ALWAYS_INLINE void *cell_allocate_quickly(size_t size, uintptr_t caller, unsigned site)
{
    struct cell_cache *cache = thread_cache;
    if (!LIKELY(sampling_is_on && cache && size <= LARGEST_CELL - CELL_OVERHEAD))
        return NULL;
    unsigned size_class = cell_class_of(size), index = caller_hash(caller);
    struct cell_bin *bin = &cache->bins[size_class];
    if (!LIKELY(bin->count && cache->sites.countdown[site] && heap_callers[index] == caller))
        return NULL;
    uint8_t *block = bin->blocks[bin->count - 1];
    if (!LIKELY(cell_is_fit_for_reuse(block)))
        return NULL;
    bin->count--;
    cache->sites.countdown[site]--;
    cache->untallied++;
    cell_mark_live(block, size, cell_stride_of(size_class), index);
    return block;
}

ALWAYS_INLINE bool cell_free_quickly(uint8_t *block, uintptr_t caller)
{
    const struct guard_span *span = heap_span_at((uintptr_t)block);
    struct cell_cache *cache = thread_cache;
    if (!LIKELY(span && !span->blocks && cache && cell_is_fit_for_free(span, block)))
        return false;
    struct cell_bin *bin = &cache->bins[span->size_class];
    unsigned index = caller_hash(caller);
    if (!LIKELY(bin->count < bin->limit && heap_callers[index] == caller))
        return false;
    cell_mark_freed(block, cell_header_of(block), index);
    bin->blocks[bin->count++] = block;
    return true;
}
