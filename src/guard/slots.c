#include "guard/slots.h"

#include "guard/addresses.h"
#include "guard/cell.h"
#include "guard/kernel.h"
#include "guard/locking.h"
#include "guard/page_move.h"
#include "guard/pages.h"
#include "guard/sampling.h"
#include "guard/stacks.h"
#include "guard/stop.h"
#include "guard/tally.h"
#include "library/peek.h"

#include <string.h>

enum {
    CLASS_BITS = 2,
    CLASS_COUNT = 160,
    ADDRESS_BITS = 47,
    CANARY_REACH = 256,
    // Freed slots cost only addresses and page tables.
    SMALL_QUARANTINE = 512 << 20,
    OTHER_QUARANTINE = 64 << 20,
    LEAST_QUARANTINED = 4,
    BATCH_RAMP = 32, // a batch is this much smaller than all that was allocated before it
    LEAST_BATCH = 4,
    MOST_READY = 32 << 20,
    READY_SHARE = 32,        // of the budget
    MAPPED_SIZE = 128 << 10, // from which glibc gives a block a new mapping of its own
    DOUBTFUL_SIZE = 1 << 30,
    // A block counts as creeping after this many growths of less than half, from this size on.
    CREEPING_GROWTHS = 8,
    CREEPING_SIZE = 16 << 10,
};

static struct slot_class {
    struct guard_span *newest;
    struct guard_block *oldest_freed, *newest_freed;
    uint64_t freed_count, quarantine;
} classes[CLASS_COUNT];

// Slots of one page that have been opened ahead of need. The ready ones have their page, and the
// vacant ones wait for that of a freed block. A record's address is then that of the page.
static struct pile {
    struct guard_block *top;
    uint64_t count;
} ready, vacant;

struct request {
    size_t size, alignment;
    uint8_t growths;
};

static uintptr_t open_start(const struct guard_block *block)
{
    return align_down(block->address - (block->size == 0), heap.page_size);
}

static uintptr_t open_end(const struct guard_block *block)
{
    return align_up(block->address + block->size, heap.page_size);
}

// `sign` is 1 for a block that comes, and -1 for one that goes.
static void charge(const struct guard_span *span, const struct guard_block *block, int sign)
{
    uint64_t bytes = open_end(block) - open_start(block) - block->size + 2 * sizeof *block;
    sampling_charge(sign * (int64_t)bytes, sign * (int64_t)span->stride,
                    span->has_markers ? 0 : 2 * sign);
}

static uintptr_t slot_start(const struct guard_span *span, const struct guard_block *block)
{
    return span->first + (uint64_t)(block - span->blocks) * span->stride;
}

static struct guard_block *record_at(const struct guard_span *span, const void *address)
{
    uint64_t offset = (uintptr_t)address - span->first;
    return offset < span->used ? &span->blocks[offset / span->stride] : NULL;
}

// Closed pages cost nothing, so the kernel would let a program have any number.
static bool kernel_would_grant(size_t size)
{
    uintptr_t trial = locking_map(0, size, PROT_READ | PROT_WRITE, 0);
    return trial && kernel_unmap(trial, size);
}

static struct guard_span *new_span(unsigned size_class)
{
    uint64_t page = heap.page_size, stride = (size_class_limit(size_class, CLASS_BITS) + 1) * page;
    uint64_t size = align_up(page + stride, GRANULE), count = (size - page) / stride;
    bool has_markers;
    uintptr_t base = pages_map_closed(size, &has_markers);
    if (!base)
        return NULL;
    struct guard_span draft = {
        .first = base + page,
        .stride = stride,
        .capacity = count * stride,
        .blocks = heap_new_record(count * sizeof(struct guard_block)),
        .size_class = size_class,
        .has_markers = has_markers,
    };
    struct guard_span *span = draft.blocks ? heap_add_span(&draft, base, size) : NULL;
    if (!span)
        addresses_unmap(base, size);
    return span;
}

static uint64_t quarantine_for(const struct guard_span *span)
{
    uint64_t bytes = span->size_class == 0 ? SMALL_QUARANTINE : OTHER_QUARANTINE;
    uint64_t most = addresses_share() / (span->size_class == 0 ? 4 : 64);
    return min_u64(max_u64(bytes / span->stride, LEAST_QUARANTINED), most / span->stride);
}

static struct guard_block *take_unused(unsigned size_class)
{
    struct guard_span *span = classes[size_class].newest;
    if (!span || span->used == span->capacity || !pages_can_change(span)) {
        if (!(span = new_span(size_class)))
            return NULL;
        classes[size_class].newest = span;
        classes[size_class].quarantine = quarantine_for(span);
    }
    struct guard_block *block = &span->blocks[span->used / span->stride];
    block->address = span->first + span->used; // by which its span is found
    span->used += span->stride;
    return block;
}

static struct guard_block *take_closed(unsigned size_class)
{
    struct slot_class *queue = &classes[size_class];
    for (; queue->freed_count && !pages_can_change(heap_span_at(queue->oldest_freed->address));
         queue->freed_count--)
        queue->oldest_freed = queue->oldest_freed->next;
    struct guard_block *block =
        queue->freed_count > queue->quarantine ? NULL : take_unused(size_class);
    if (!block && (block = queue->oldest_freed)) {
        queue->oldest_freed = block->next;
        queue->freed_count--;
        __builtin_prefetch(block->next, 1);
        block->state = BLOCK_NONE;
    }
    return block;
}

static void enqueue(const struct guard_span *span, struct guard_block *block)
{
    struct slot_class *queue = &classes[span->size_class];
    block->next = NULL;
    *(queue->freed_count++ ? &queue->newest_freed->next : &queue->oldest_freed) = block;
    queue->newest_freed = block;
}

static void push(struct pile *pile, struct guard_block *block)
{
    block->next = pile->top;
    pile->top = block;
    pile->count++;
}

static struct guard_block *pop(struct pile *pile)
{
    struct guard_block *block = pile->top;
    if (block) {
        pile->top = block->next;
        pile->count--;
        __builtin_prefetch(pile->top, 1);
    }
    return block;
}

static void open_batch(struct pile *pile)
{
    struct guard_block *blocks[PAGE_BATCH];
    uintptr_t pages[PAGE_BATCH];
    size_t wanted = min_u64(heap.tally.guarded / BATCH_RAMP, PAGE_BATCH), count = 0;
    if (!pages_can_batch() || wanted < LEAST_BATCH)
        return;
    for (; count < wanted && (blocks[count] = take_closed(0)); count++) {
        struct guard_block *block = blocks[count];
        pages[count] = block->address = slot_start(heap_span_at(block->address), block);
    }
    bool is_open = count && pages_open_batch(pages, count, pile == &ready);
    while (count--) {
        if (is_open)
            push(pile, blocks[count]);
        else
            enqueue(heap_span_at(pages[count]), blocks[count]);
    }
}

static struct guard_block *take_ready(void)
{
    if (!ready.top)
        open_batch(&ready);
    return pop(&ready);
}

// Hands the page of a block that is being freed on to a slot that will soon be used.
static void pass_on(uintptr_t page)
{
    if (ready.count * heap.page_size >= min_u64(heap.budget / READY_SHARE, MOST_READY) ||
        !pages_can_batch() || !page_move_is_worthwhile())
        return;
    if (!vacant.top)
        open_batch(&vacant);
    if (vacant.top && page_move(page, vacant.top->address))
        push(&ready, pop(&vacant));
}

// No object needs more alignment than its size.
static size_t alignment_for(struct request request)
{
    size_t natural = request.size == 0 || request.size >= MALLOC_ALIGNMENT
                         ? MALLOC_ALIGNMENT
                         : (size_t)1 << (63 - __builtin_clzl(request.size));
    return max_u64(request.alignment, heap.modes & GUARD_EXACT ? 1 : natural);
}

static bool is_creeping(struct request request)
{
    return request.growths >= CREEPING_GROWTHS && request.size >= CREEPING_SIZE &&
           !(heap.modes & GUARD_EXACT);
}

static uintptr_t place(const struct guard_span *span, uintptr_t start, struct request request)
{
    size_t alignment = alignment_for(request);
    if (request.size && (heap.modes & GUARD_BEFORE || is_creeping(request)))
        return align_up(start, alignment);
    return align_down(start + span->stride - heap.page_size - request.size, alignment);
}

static uintptr_t canaries_start(const struct guard_block *block)
{
    return max_u64(open_start(block), block->address - CANARY_REACH);
}

static uintptr_t canaries_end(const struct guard_block *block)
{
    return min_u64(open_end(block), block->address + block->size + CANARY_REACH);
}

static void fill_canaries(const struct guard_block *block)
{
    uintptr_t start = canaries_start(block), end = block->address + block->size;
    memset((void *)start, GUARD_CANARY, block->address - start);
    memset((void *)end, GUARD_CANARY, canaries_end(block) - end);
}

// So that a read of what was never set does not pass for one of zeros. A block that may come
// untouched from glibc stays so here.
static void fill_unset(const struct guard_block *block, size_t from)
{
    if (block->size >= MAPPED_SIZE)
        return;
    if (block->size - from > 2 * heap.page_size)
        pages_fill(open_start(block), open_end(block) - open_start(block));
    memset((void *)(block->address + from), GUARD_UNSET, block->size - from);
}

static void note_allocation(const struct guard_span *span, struct guard_block *block,
                            const struct captured_stack *stack)
{
    block->allocated = stack_keep(stack);
    block->allocating_thread = heap_thread();
    fill_canaries(block);
    block->state = BLOCK_LIVE;
    charge(span, block, 1);
    tally_guarded_block();
}

static void *allocate(struct request request, const struct captured_stack *stack)
{
    uint64_t room = request.size + (request.alignment > heap.page_size ? request.alignment : 0);
    if (request.size >> ADDRESS_BITS || request.alignment >> ADDRESS_BITS ||
        (room >= DOUBTFUL_SIZE && !kernel_would_grant(room)))
        return NULL;
    uint64_t pages = align_up(max_u64(room, 1), heap.page_size) / heap.page_size;
    bool is_pages = request.alignment >= heap.page_size;
    struct guard_block *block = pages == 1 && !is_pages ? take_ready() : NULL;
    bool is_open = block != NULL;
    if (!block && !(block = take_closed(size_class_of(pages, CLASS_BITS))))
        return NULL;
    struct guard_span *span = heap_span_at(block->address);
    *block = (struct guard_block){.address = place(span, slot_start(span, block), request),
                                  .size = request.size,
                                  .growths = request.growths};
    if (!is_open && !pages_open(span, open_start(block), open_end(block))) {
        enqueue(span, block);
        return NULL;
    }
    if (stack->entry != ENTRY_calloc && !is_pages)
        fill_unset(block, 0);
    else if (is_open)
        memset((void *)block->address, 0, request.size);
    note_allocation(span, block, stack);
    return (void *)block->address;
}

void *slot_allocate(size_t size, size_t alignment, struct entry_call call)
{
    struct captured_stack stack;
    stack_capture(call, &stack);
    heap_lock(LOCK_SLOTS);
    void *block = allocate((struct request){size, alignment}, &stack);
    heap_unlock(LOCK_SLOTS);
    return block;
}

// memcmp is slow this near a closed page.
static bool is_canary(const uint8_t *start, const uint8_t *end)
{
    while (end - start >= (ptrdiff_t)sizeof(uint64_t) && cell_has_canary(start))
        start += sizeof(uint64_t);
    while (start < end && *start == GUARD_CANARY)
        start++;
    return start == end;
}

static _Noreturn void stop_locked(enum guard_misuse misuse, const void *address,
                                  const struct guard_block *block, enum guard_moment moment)
{
    struct guard_finding finding = {.misuse = misuse, .address = (uintptr_t)address};
    if (block)
        finding.block = *block;
    heap_unlock(LOCK_SLOTS);
    stop_at(&finding, moment);
}

// By a call that went unseen, a program may have protected the pages of a block that it has aligned
// to them.
static bool may_be_protected(const struct guard_block *block, enum guard_moment moment)
{
    return block->changes || (moment != MOMENT_FREE && block->address % heap.page_size == 0 &&
                              block->size % heap.page_size);
}

static void check_canaries(const struct guard_block *block, enum guard_moment moment)
{
    const uint8_t *start = (const uint8_t *)block->address, *end = start + block->size;
    if (block->changes & CHANGED_CONTENTS)
        return;
    bool probes = may_be_protected(block, moment);
    if ((!probes || peek_is_readable((uintptr_t)end)) &&
        !is_canary(end, (const uint8_t *)canaries_end(block))) {
        while (*end == GUARD_CANARY)
            end++;
        stop_locked(MISUSE_OVERFLOW, end, block, moment);
    }
    if ((!probes || peek_is_readable(canaries_start(block))) &&
        !is_canary((const uint8_t *)canaries_start(block), start)) {
        while (*--start == GUARD_CANARY) {
        }
        stop_locked(MISUSE_UNDERFLOW, start, block, moment);
    }
}

static struct guard_block *checked_record(const struct guard_span *span, void *address)
{
    struct guard_block *block = record_at(span, address);
    if (!block || block->state == BLOCK_NONE || block->address != (uintptr_t)address)
        stop_locked(MISUSE_INVALID_FREE, address, block, MOMENT_FREE);
    if (block->state == BLOCK_FREED)
        stop_locked(MISUSE_DOUBLE_FREE, address, block, MOMENT_FREE);
    check_canaries(block, MOMENT_FREE);
    return block;
}

static void release(const struct guard_span *span, struct guard_block *block,
                    const struct captured_stack *stack)
{
    block->freed = stack_keep(stack);
    block->freeing_thread = heap_thread();
    block->state = BLOCK_FREED;
    bool renews = block->changes || block->size >= MAPPED_SIZE;
    if (span->size_class == 0 && !renews)
        pass_on(open_start(block));
    // A slot that stays open is given up, and goes on counting against the budget.
    if (!(renews ? pages_renew : pages_close)(span, open_start(block), open_end(block))) {
        sampling_charge((int64_t)block->size, 0, 0);
        return;
    }
    charge(span, block, -1);
    enqueue(span, block);
}

void slot_free(struct guard_span *span, void *block, struct entry_call call)
{
    struct captured_stack stack;
    __builtin_prefetch(record_at(span, block), 1); // both arrive while the stack is walked
    __builtin_prefetch((char *)block - CANARY_REACH);
    stack_capture(call, &stack);
    heap_lock(LOCK_SLOTS);
    release(span, checked_record(span, block), &stack);
    heap_unlock(LOCK_SLOTS);
}

static bool grow_in_place(const struct guard_span *span, struct guard_block *block, size_t size,
                          const struct captured_stack *stack)
{
    uintptr_t slot_end = slot_start(span, block) + span->stride - heap.page_size;
    if (size > slot_end - block->address || block->changes)
        return false;
    uintptr_t end = align_up(block->address + size, heap.page_size);
    if (end > open_end(block) && !pages_open(span, open_end(block), end))
        return false;
    charge(span, block, -1);
    size_t old_size = block->size;
    block->size = size;
    fill_unset(block, old_size);
    note_allocation(span, block, stack);
    return true;
}

void *slot_resize(struct guard_span *span, void *block, size_t size, struct entry_call call)
{
    struct captured_stack stack;
    stack_capture(call, &stack);
    heap_lock(LOCK_SLOTS);
    struct guard_block *old = checked_record(span, block);
    bool creeps = size >= old->size && size - old->size < old->size / 2;
    struct request request = {.size = size,
                              .growths = creeps ? min_u64(old->growths + 1, CREEPING_GROWTHS) : 0};
    void *result = block;
    if (!(is_creeping(request) && grow_in_place(span, old, size, &stack)) &&
        (result = allocate(request, &stack))) {
        memcpy(result, block, min_u64(size, old->size));
        release(span, old, &stack);
    }
    heap_unlock(LOCK_SLOTS);
    return result;
}

bool slot_block_size(const struct guard_span *span, const void *block, size_t *out)
{
    const struct guard_block *record = record_at(span, block);
    bool is_live = record && record->state == BLOCK_LIVE && record->address == (uintptr_t)block;
    *out = is_live ? record->size : 0;
    return is_live;
}

size_t slot_reach(const void *address)
{
    const struct guard_span *span = heap_span_at((uintptr_t)address);
    const struct guard_block *block = span && span->blocks ? record_at(span, address) : NULL;
    if (!block || block->state == BLOCK_NONE)
        return SIZE_MAX;
    uintptr_t at = (uintptr_t)address;
    return block->state == BLOCK_LIVE && at >= open_start(block) && at < open_end(block)
               ? open_end(block) - at
               : 0;
}

void slot_note_change(const void *start, size_t size, enum slot_change change)
{
    const struct guard_span *span = heap_span_at((uintptr_t)start);
    struct guard_block *block = span && span->blocks ? record_at(span, start) : NULL;
    if (!block || block->state != BLOCK_LIVE)
        return;
    bool spares_canaries =
        (uintptr_t)start >= block->address &&
        align_up((uintptr_t)start + size, heap.page_size) <= block->address + block->size;
    __atomic_fetch_or(&block->changes, spares_canaries ? CHANGED_MAPPING : change,
                      __ATOMIC_RELAXED);
}

void slots_check_all(const struct guard_span *span, enum guard_moment moment)
{
    heap_lock(LOCK_SLOTS);
    for (const struct guard_block *block = span->blocks;
         block < span->blocks + span->used / span->stride; block++)
        if (block->state == BLOCK_LIVE)
            check_canaries(block, moment);
    heap_unlock(LOCK_SLOTS);
}
