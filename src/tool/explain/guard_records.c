#include "tool/explain/guard_records.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "guard/cell.h"
#include "tool/support/must.h"

enum {
    SEARCHED_DATA = 64 << 10,
    GRANULE = 1 << GUARD_GRANULE_BITS,
    CELL_ALIGNMENT = 16,
    NEAR = 128, // bytes, by which a string function may round an address
    VISITED_SPANS = 1 << 16,
    SCANNED_SPANS = 1 << 10,
};
static const uint64_t address_limit = UINT64_C(1) << (GUARD_GRANULE_BITS + 2 * GUARD_MAP_BITS);

// `array` is the target's.
#define READ_ITEM(memory, array, index, out)                                                       \
    memory_read(memory, (uintptr_t)(array) + (index) * sizeof *(out), out, sizeof *(out))

enum guard_presence guard_find_heap(const struct snapshot *snapshot, struct guard_heap *out)
{
    enum guard_presence presence = GUARD_ABSENT;
    vector_for_each (mapping, &snapshot->mappings) {
        if (!mapping->path || !text_starts_with(path_base_name(mapping->path), GUARD_LIBRARY) ||
            !(mapping->access & (MAY_WRITE | ACCESS_UNKNOWN)))
            continue;
        presence = GUARD_UNREADABLE;
        uint64_t size = min_u64(mapping->end - mapping->start, SEARCHED_DATA);
        for (uint64_t at = 0; at < size; at += GUARD_HEAP_ALIGNMENT)
            if (memory_read(snapshot->memory, mapping->start + at, out, sizeof *out) &&
                out->magic == GUARD_MAGIC && out->version == GUARD_VERSION)
                return GUARD_FOUND;
    }
    return presence;
}

static bool read_span_at(struct memory *memory, const struct guard_span *at, struct guard_span *out)
{
    return at && READ_ITEM(memory, at, 0, out) && out->first < address_limit &&
           out->stride >= CELL_OVERHEAD && out->stride % CELL_ALIGNMENT == 0 &&
           out->stride < address_limit && out->used <= out->capacity &&
           out->used % out->stride == 0 && out->capacity < (out->blocks ? address_limit : GRANULE);
}

bool guard_read_span(struct memory *memory, const struct guard_heap *heap, uint64_t address,
                     struct guard_span *out)
{
    struct guard_span **leaf, *span;
    return address < address_limit &&
           READ_ITEM(memory, heap->map, guard_map_root_index(address), &leaf) && leaf &&
           READ_ITEM(memory, leaf, guard_map_leaf_index(address), &span) &&
           read_span_at(memory, span, out);
}

static bool read_block(struct memory *memory, const struct guard_span *span, uint64_t index,
                       struct guard_block *out)
{
    return index < span->used / span->stride && READ_ITEM(memory, span->blocks, index, out) &&
           (out->state == BLOCK_LIVE || out->state == BLOCK_FREED) && out->size < span->stride &&
           out->address - (span->first + index * span->stride) < span->stride;
}

static uint64_t gap_to(const struct guard_block *block, uint64_t address)
{
    uint64_t end = block->address + block->size;
    return address < block->address ? block->address - address : address - min_u64(address, end);
}

bool guard_read_nearest_block(struct memory *memory, const struct guard_span *span,
                              uint64_t address, uint64_t pointer, struct guard_block *out)
{
    uint64_t middle = address < span->first ? 0 : (address - span->first) / span->stride;
    uint64_t least = UINT64_MAX;
    for (uint64_t i = middle - 1; i != middle + 2; i++) {
        struct guard_block block;
        if (!read_block(memory, span, i, &block))
            continue;
        uint64_t gap = gap_to(&block, address) + 1;
        if (gap_to(&block, pointer) == 0)
            gap = 0;
        else if (block.state == BLOCK_FREED && gap > NEAR) // to miss it as well takes two bugs
            gap += 2 * span->stride;
        if (gap < least) {
            least = gap;
            *out = block;
        }
    }
    return least != UINT64_MAX;
}

bool guard_block_is_plainly_meant(const struct guard_heap *heap, const struct guard_block *block,
                                  uint64_t address, uint64_t pointer)
{
    uint64_t page = max_u64(heap->page_size, 1), start = align_down(block->address, page);
    struct guard_block pages = {start, align_up(block->address + block->size, page) - start};
    return gap_to(block, pointer) == 0 ||
           gap_to(block->state == BLOCK_LIVE ? &pages : block, address) <= NEAR;
}

// As cell.h wants it, in room for a granule. NULL if it cannot be read.
static const uint8_t *read_cells(struct memory *memory, const struct guard_span *span,
                                 uint64_t *room)
{
    bool is_read = !span->blocks && span->used &&
                   memory_read(memory, span->first - CELL_HEADER, room, span->used);
    return is_read ? (const uint8_t *)room + CELL_HEADER : NULL;
}

static uint64_t *new_room(struct arena *arena)
{
    return must(arena_array(arena, uint64_t, GRANULE / sizeof(uint64_t)));
}

bool guard_diagnose_last_cell(struct memory *memory, const struct guard_span *span,
                              struct guard_finding *out)
{
    SCRATCH_ARENA(scratch);
    const uint8_t *image = read_cells(memory, span, new_room(&scratch));
    return image && (*out = cell_diagnose(span, image, span->used - span->stride)).misuse;
}

bool guard_find_damaged_cell(struct memory *memory, const struct guard_heap *heap,
                             struct guard_finding *out)
{
    SCRATCH_ARENA(scratch);
    uint64_t *room = new_room(&scratch);
    struct guard_span span = {.next = heap->spans};
    for (size_t visited = 0, scanned = 0; visited < VISITED_SPANS && scanned < SCANNED_SPANS &&
                                          read_span_at(memory, span.next, &span);
         visited++) {
        const uint8_t *image = read_cells(memory, &span, room);
        scanned += !span.blocks;
        for (uint64_t offset = 0; image && offset < span.used; offset += span.stride)
            if (!cell_is_sound(image + offset, span.stride))
                return (*out = cell_diagnose(&span, image, offset)).misuse;
    }
    return false;
}

struct guard_call guard_read_stack(struct memory *memory, const struct guard_stack *stack)
{
    static const char *const functions[] = {NULL,
#define X(name) #name,
                                            GUARD_ENTRIES(X)
#undef X
    };
    struct guard_stack head;
    struct guard_call call = {0};
    if (stack && READ_ITEM(memory, stack, 0, &head) && head.depth <= GUARD_STACK_DEPTH &&
        head.entry < COUNT(functions) &&
        memory_read(memory, (uintptr_t)stack + sizeof head, call.addresses,
                    head.depth * sizeof *call.addresses) &&
        memory_read(memory, (uintptr_t)stack + sizeof head + head.depth * sizeof *call.addresses,
                    call.stamps, head.depth * sizeof *call.stamps)) {
        call.function = functions[head.entry];
        call.depth = head.depth;
    }
    return call;
}

struct guard_call guard_read_caller(struct memory *memory, const struct guard_heap *heap,
                                    unsigned index)
{
    struct guard_call call = {0};
    call.depth = index < 1U << GUARD_CALLER_BITS &&
                 READ_ITEM(memory, heap->callers, index, call.addresses) &&
                 call.addresses[0] > GUARD_UNLOADED;
    return call;
}

static const struct message *why_not_all(struct arena *arena, const struct guard_tally *tally,
                                         const struct guard_settings *settings)
{
    if (tally->events & EVENT_MET_FILTER)
        return PHRASE("guard-forbidden-by-seccomp",
                      "its seccomp filter forbids the calls that make a guard");
    if (tally->events & EVENT_PASSED_SHARE)
        return PHRASE("guard-share-reached",
                      "the guard takes only a small part of ulimit -v or ulimit -d");
    if (settings->modes & GUARD_SAMPLE)
        return PHRASE("guard-sampled", "a sample was asked for");
    if (tally->events & EVENT_PASSED_BUDGET)
        return MESSAGE(arena, "guard-budget-reached",
                       "it reached the budget of {mebibytes:count} MiB (--guard=budget=SIZE)",
                       settings->budget >> 20);
    if (tally->events & EVENT_PASSED_MAP_LIMIT)
        return PHRASE("guard-map-count-reached",
                      "with mprotect, vm.max_map_count limits the guards");
    if (tally->events & EVENT_WAS_INTERRUPTED)
        return PHRASE("guard-reentered", "a signal handler interrupted malloc and called it again");
    return PHRASE("guard-refused-by-kernel", "the kernel refused more guards");
}

struct report_coverage guard_coverage(struct arena *arena, const struct guard_tally *tally,
                                      const struct guard_settings *settings)
{
    uint64_t guarded = min_u64(tally->guarded, INT64_MAX / 2);
    return (struct report_coverage){
        .allocator = "malloc",
        .method = tally->events & EVENT_USED_MPROTECT ? "mprotect" : "madvise",
        .blocks = guarded + min_u64(tally->unguarded, INT64_MAX / 2),
        .guarded_blocks = guarded,
        .reason = tally->unguarded ? why_not_all(arena, tally, settings) : NULL,
    };
}
