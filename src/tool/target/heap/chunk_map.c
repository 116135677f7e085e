#include "tool/target/heap/chunk_map.h"

#include "tool/support/must.h"

enum { MAX_STEPS = 400 << 20, MAX_REFERENCE_BYTES = 1 << 30, MAX_SLOTS_BACK = 1 << 22 };

struct chunk_map *chunks_new(struct arena *arena, const struct heap_question *question)
{
    struct chunk_map *s = must(arena_new(arena, struct chunk_map));
    s->arena = arena;
    s->question = question;
    s->word = question->snapshot->arch->word_size;
    s->word_mask = zero_extend(UINT64_MAX, (unsigned)s->word);
    s->alignment = 16;
    s->least_size = 4 * s->word;
    s->steps_left = MAX_STEPS;
    return s;
}

uint64_t chunks_peek(const struct chunk_map *s, uint64_t address)
{
    uint64_t value;
    return memory_read_uint(s->question->memory, address, s->word, &value) ? value : 0;
}

bool chunks_can_read(const struct chunk_map *s, uint64_t address)
{
    return memory_read_uint(s->question->memory, address, s->word, &(uint64_t){0});
}

bool chunks_fill_window(struct chunk_map *s, uint64_t address)
{
    struct memory *memory = s->question->snapshot->memory;
    s->window_start = address;
    s->window_size = memory->read(memory, address, s->window, WINDOW_SIZE);
    s->steps_left -= min_u64(s->steps_left, WINDOW_SIZE / 256);
    return s->window_size >= s->word;
}

bool addresses_within(const addresses *all, uint64_t start, uint64_t end)
{
    vector_for_each (address, all)
        if (*address >= start && *address < end)
            return true;
    return false;
}

bool chunks_has_mark(const struct chunk_map *s, enum mark mark, uint64_t chunk)
{
    const struct heap_region *region = chunks_region_of(s, chunk);
    return region && mark_is_set(s, region, mark, chunk);
}

uint64_t chunks_before(const struct chunk_map *s, uint64_t address)
{
    const struct heap_region *region = chunks_region_at(s, address);
    if (!region || address == region->start)
        return 0;
    uint64_t index = mark_index(s, region, address - 1), slot = index / 64;
    uint64_t bits = region->marks[MARK_START][slot] & UINT64_MAX >> (63 - index % 64);
    for (size_t left = MAX_SLOTS_BACK; !bits && slot > 0 && left > 0; left--)
        bits = region->marks[MARK_START][--slot];
    return bits ? region->start + (slot * 64 + 63 - __builtin_clzll(bits)) * s->alignment : 0;
}

const struct kept_link *chunks_kept_link(const struct chunk_map *s,
                                         const struct heap_region *region, uint64_t chunk)
{
    uint64_t index = mark_index(s, region, chunk);
    struct link_span span = region->link_spans[index / LINK_SPAN];
    for (int i = span.first; i < span.first + span.count; i++)
        if (s->kept_links.items[i].place == index % LINK_SPAN)
            return &s->kept_links.items[i];
    return NULL;
}

uint64_t chunks_mmapped_length(const struct chunk_map *s, uint64_t page)
{
    uint64_t padding = s->alignment - 2 * s->word, field = size_field(s, page + padding);
    uint64_t length = align_up(size_in(field) + padding, PAGE);
    // From 2.43 on, the size leaves out a header's worth at the end.
    bool is_whole = length - (size_in(field) + padding) <= 2 * s->word;
    return (field & SIZE_FLAGS) == IS_MMAPPED && is_whole &&
                   chunks_peek(s, page + padding) == padding &&
                   snapshot_mapping_at(s->question->snapshot, page + length - 1)
               ? length
               : 0;
}

bool chunks_was_a_chunk(const struct chunk_map *s, uint64_t chunk)
{
    const struct heap_region *region = chunks_region_of(s, chunk);
    uint64_t field = size_field(s, chunk), size = size_in(field);
    return region && !(field & IS_MMAPPED) && size >= s->least_size && size % s->word == 0 &&
           size <= UINT32_MAX;
}

bool chunks_is_in_gap(const struct chunk_map *s, uint64_t address)
{
    vector_for_each (gap, &s->gaps)
        if (address >= gap->start && address < gap->end)
            return true;
    return false;
}

static void mark_reference(struct chunk_map *s, uint64_t block)
{
    const struct heap_region *region = chunks_region_of(s, chunk_of(s, block));
    if (region)
        mark_set(s, region, MARK_REFERENCED, chunk_of(s, block));
}

static void mark_references(struct chunk_map *s)
{
    const struct snapshot *snapshot = s->question->snapshot;
    uint64_t low = s->regions.items[0].start;
    uint64_t span = s->regions.items[s->regions.count - 1].end - low;
    uint64_t left = MAX_REFERENCE_BYTES / s->word, value;
    vector_for_each (thread, &snapshot->threads)
        for (unsigned i = 0; i < snapshot->arch->register_count; i++)
            mark_reference(s, thread->registers.value[i]);
    // From the top, so that a huge heap does not use up the limit before the stacks are read.
    for (size_t i = snapshot->mappings.count; i-- > 0;) {
        const struct mapping *mapping = &snapshot->mappings.items[i];
        if (!(mapping->access & (MAY_WRITE | ACCESS_UNKNOWN)))
            continue;
        for (uint64_t at = mapping->start; at < mapping->end && left && chunks_scan(s, at, &value);
             at += s->word, left--)
            if (value - low < span)
                mark_reference(s, value);
    }
}

bool chunks_is_referenced(struct chunk_map *s, uint64_t chunk)
{
    if (!s->has_references)
        mark_references(s);
    s->has_references = true;
    return chunks_has_mark(s, MARK_REFERENCED, chunk);
}

struct heap_block chunks_block(const struct chunk_map *s, uint64_t chunk)
{
    const struct heap_region *region = chunks_region_of(s, chunk);
    struct heap_block block = {.address = block_of(s, chunk), .state = CHUNK_IN_USE};
    if (!region)
        return (struct heap_block){0};
    uint64_t field = size_field(s, chunk);
    if (chunk == region->arena->top)
        block.state = CHUNK_TOP;
    else if (chunks_has_mark(s, MARK_CACHED, chunk) || chunks_has_mark(s, MARK_LINKED, chunk) ||
             chunks_is_binned(s, chunk))
        block.state = CHUNK_FREED;
    else if (addresses_within(&s->tcaches, chunk, chunk + 1))
        block.state = CHUNK_TCACHE;
    if (size_fits(s, region, chunk, field) && !chunks_size_is_blamed(s, chunk))
        block.size = size_in(field) - s->word;
    return block;
}

void chunks_add_damage(struct chunk_map *s, struct heap_damage damage)
{
    if (s->findings.damage.count < MAX_DAMAGE)
        must_push(s->arena, &s->findings.damage, damage);
}

bool chunks_size_is_blamed(const struct chunk_map *s, uint64_t chunk)
{
    vector_for_each (damage, &s->findings.damage)
        if (damage->at == chunk + s->word)
            return true;
    return false;
}

void chunks_note_gap(struct chunk_map *s, const struct message *why)
{
    if (!s->findings.incomplete)
        s->findings.incomplete = why;
}
