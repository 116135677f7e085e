// The functions that take the place of glibc's. C++'s operators call them.
#include "guard/addresses.h"
#include "guard/bindings.h"
#include "guard/cells.h"
#include "guard/glibc.h"
#include "guard/init.h"
#include "guard/namespaces.h"
#include "guard/slots.h"
#include "guard/stop.h"
#include "guard/tally.h"

#include <unistd.h>

// libc's headers declare them with other names for the parameters.
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define CALLER ((uintptr_t)__builtin_return_address(0))
#define THIS_CALL(name) ((struct entry_call){CALLER, ENTRY_##name})
#define THIS_SITE site_of(CALLER, (uintptr_t)__builtin_dwarf_cfa())

// For a block that no cell can hold.
static void *allocate_outsized(size_t size, size_t alignment, struct entry_call call)
{
    void *block = sampling_has_no_room() ? NULL : slot_allocate(size, alignment, call);
    return block ? block : glibc_allocate(size, alignment, call.entry);
}

static void *allocate_somewhere(size_t size, size_t alignment, struct entry_call call,
                                unsigned site)
{
    if (heap_is_interrupted()) {
        tally_note(EVENT_WAS_INTERRUPTED);
        return glibc_allocate(size, alignment, call.entry);
    }
    if (!cell_fits(size, alignment))
        return allocate_outsized(size, alignment, call);
    void *block = sampling_is_on ? NULL : slot_allocate(size, alignment, call);
    if (block)
        return block;
    struct cell_cache *cache = cell_cache_borrow();
    if (cache && sampling_is_on && sampling_chooses(&cache->sites, site))
        block = slot_allocate(size, alignment, call);
    if (cache && !block && (block = cell_allocate(cache, size, alignment, call.caller)) &&
        call.entry == ENTRY_calloc)
        memset(block, 0, size);
    cell_cache_return(cache);
    return block ? block : glibc_allocate(size, alignment, call.entry);
}

__attribute__((noinline)) static void *allocate(size_t size, size_t alignment,
                                                struct entry_call call, unsigned site)
{
    int callers_errno = errno;
    if (!guard_has_started)
        guard_start();
    void *block = allocate_somewhere(size, alignment, call, site);
    // A request for more than the whole limit would have failed in any case.
    if (!block && addresses_share() != UINT64_MAX && size < addresses_limit_now())
        tally_note(EVENT_RAN_OUT);
    errno = block ? callers_errno : ENOMEM;
    return block;
}

// NULL for a block of glibc's.
static struct guard_span *span_to_free(void *block)
{
    struct guard_span *span = heap_span_at((uintptr_t)block);
    if (!span && !glibc_may_own(block))
        stop_at(&(struct guard_finding){.misuse = MISUSE_INVALID_FREE, .address = (uintptr_t)block},
                MOMENT_FREE);
    return span;
}

__attribute__((noinline)) static void release(void *block, struct entry_call call)
{
    KEEP_ERRNO;
    struct guard_span *span = span_to_free(block);
    if (!span)
        glibc_free(block);
    else if (heap_is_interrupted())
        return; // the block is lost
    else if (span->blocks)
        slot_free(span, block, call);
    else
        cell_free(span, block, call.caller);
}

// While sampling, a small block need not keep its guard.
static void *resize_slot(struct guard_span *span, void *block, size_t size, struct entry_call call)
{
    KEEP_ERRNO;
    size_t old_size;
    bool stays = !sampling_is_on || !cell_fits(size, 0) || !slot_block_size(span, block, &old_size);
    return stays && !heap_is_interrupted() ? slot_resize(span, block, size, call) : NULL;
}

static void *resize(void *block, size_t size, struct entry_call call, unsigned site)
{
    if (block && size == 0) {
        release(block, call);
        return NULL;
    }
    struct guard_span *span = block ? span_to_free(block) : NULL;
    size_t old_size = 0;
    void *result;
    if (block && !span)
        return glibc_resize(block, size);
    if (span && span->blocks) {
        if ((result = resize_slot(span, block, size, call)))
            return result;
        slot_block_size(span, block, &old_size);
    } else if (span) {
        old_size = cell_checked_size(span, block);
        if (sampling_is_on && cell_resize(span, block, size, call.caller))
            return block;
    }
    if (!(result = cell_allocate_quickly(size, call.caller, site)))
        result = allocate(size, 0, call, site);
    if (result && block) {
        memcpy(result, block, min_u64(size, old_size));
        if (!cell_free_quickly(block, call.caller))
            release(block, call);
    }
    return result;
}

// SIZE_MAX, which no heap grants, if it overflows.
static size_t product(size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

EXPORTED void *malloc(size_t size)
{
    void *block = cell_allocate_quickly(size, CALLER, THIS_SITE);
    return LIKELY(block) ? block : allocate(size, 0, THIS_CALL(malloc), THIS_SITE);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    size_t total = product(count, size);
    if (!LIKELY(!namespaces_exist()))
        namespaces_adopt(CALLER);
    void *block = cell_allocate_quickly(total, CALLER, THIS_SITE);
    return block ? memset(block, 0, total) : allocate(total, 0, THIS_CALL(calloc), THIS_SITE);
}

EXPORTED void free(void *block)
{
    if (block && !cell_free_quickly(block, CALLER))
        release(block, THIS_CALL(free));
}

EXPORTED void *realloc(void *block, size_t size)
{
    return resize(block, size, THIS_CALL(realloc), THIS_SITE);
}

EXPORTED void *reallocarray(void *block, size_t count, size_t size)
{
    return resize(block, product(count, size), THIS_CALL(reallocarray), THIS_SITE);
}

// As glibc does, it rounds an alignment up to a power of two.
static void *allocate_aligned(size_t alignment, size_t size, struct entry_call call, unsigned site)
{
    if (alignment > SIZE_MAX / 2 + 1) {
        errno = EINVAL;
        return NULL;
    }
    size_t power = 1;
    while (power < alignment)
        power *= 2;
    return allocate(size, power, call, site);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return allocate_aligned(alignment, size, THIS_CALL(memalign), THIS_SITE);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return allocate_aligned(alignment, size, THIS_CALL(aligned_alloc), THIS_SITE);
}

EXPORTED int posix_memalign(void **out, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || alignment & (alignment - 1))
        return EINVAL;
    void *block = allocate(size, alignment, THIS_CALL(posix_memalign), THIS_SITE);
    if (block)
        *out = block;
    return block ? 0 : ENOMEM;
}

EXPORTED void *valloc(size_t size)
{
    return allocate(size, (size_t)getpagesize(), THIS_CALL(valloc), THIS_SITE);
}

EXPORTED void *pvalloc(size_t size)
{
    size_t page = (size_t)getpagesize();
    return allocate(max_u64(align_up(size, page), size), page, THIS_CALL(pvalloc), THIS_SITE);
}

EXPORTED size_t malloc_usable_size(void *block)
{
    const struct guard_span *span = heap_span_at((uintptr_t)block);
    size_t size = 0;
    if (span && span->blocks)
        slot_block_size(span, block, &size);
    else if (span)
        size = cell_usable_size(span, block);
    else if (block && glibc_may_own(block))
        size = libc_usable_size(block);
    return size;
}
