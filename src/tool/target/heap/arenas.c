// Finds malloc's arenas and the regions that hold their chunks, by their shape alone.
//
// An arena is: a lock, flags, the fastbins if this glibc has them, top, the last remainder, 127
// bins of two links, a bitmap, the next arena, the next free one, perhaps a count of threads, and
// the bytes that it has from the system. An empty bin links to itself, and the last is never used.
#include "tool/support/must.h"
#include "tool/target/heap/chunk_map.h"

enum {
    MAX_DATA_BYTES = 64 << 20,
    MAX_ARENAS = 4096,
    MAX_REGIONS = 16384,
    MAX_SEARCHED_PAGES = 1 << 20,
    BITMAP_SIZE = 16,
    NON_CONTIGUOUS = 2,
    LEAST_HEAP_ALIGNMENT = 1 << 20,
};
#define MAX_REGION_BYTES (UINT64_C(1) << 38)

static const struct layout {
    uint8_t word, top_offset, fastbin_count, alignment;
} layouts[] = {
    {8, 96, 10, 16}, {4, 56, 11, 16}, // 2.27 to 2.42
    {8, 8, 0, 16},   {4, 8, 0, 16},   // later
    {8, 88, 10, 16}, {4, 52, 11, 16}, // 2.26, and earlier for 64 bits
    {4, 48, 10, 8},
};

struct arena_finder {
    struct chunk_map *s;
    uint64_t top_offset, next_offset, memory_offset;
    uint64_t region_bytes;
};

static uint64_t data_limit(const struct chunk_map *s)
{
    return min_u64(s->question->data_end, s->question->data_start + MAX_DATA_BYTES);
}

static bool is_empty_bin(const struct chunk_map *s, uint64_t bin)
{
    return chunks_peek(s, bin) == chunk_of(s, bin) &&
           chunks_peek(s, bin + s->word) == chunk_of(s, bin);
}

// Only the right layout makes `next` lead to the start of an arena.
static uint64_t try_last_bin(struct arena_finder *f, uint64_t bin)
{
    struct chunk_map *s = f->s;
    uint64_t next_at = bin + 2 * s->word + BITMAP_SIZE, next = chunks_peek(s, next_at);
    for (const struct layout *layout = layouts; layout < layouts + COUNT(layouts); layout++) {
        uint64_t bin_offset = layout->top_offset + 2 * s->word * BIN_COUNT;
        uint64_t arena = bin - bin_offset;
        bool heads_a_heap = next % PAGE && chunks_peek(s, align_down(next, PAGE)) == next;
        if (layout->word != s->word || (next != arena && !heads_a_heap) ||
            !is_empty_bin(s, next + bin_offset) || is_empty_bin(s, next + bin_offset + 2 * s->word))
            continue;
        f->top_offset = layout->top_offset;
        f->next_offset = next_at - arena;
        bool counts_threads = chunks_peek(s, next_at + 2 * s->word) < PAGE;
        f->memory_offset = f->next_offset + (2 + counts_threads) * s->word;
        s->alignment = layout->alignment;
        s->fastbin_count = layout->fastbin_count;
        s->fastbins_offset = layout->top_offset - layout->fastbin_count * s->word;
        return arena;
    }
    return 0;
}

static uint64_t find_main_arena(struct arena_finder *f)
{
    struct chunk_map *s = f->s;
    uint64_t value, arena = 0;
    for (uint64_t at = align_up(s->question->data_start, s->word);
         !arena && at < data_limit(s) && chunks_scan(s, at, &value); at += s->word)
        if (value == chunk_of(s, at) && is_empty_bin(s, at))
            arena = try_last_bin(f, at);
    return arena;
}

static void lose_region(struct chunk_map *s)
{
    s->lacks_regions = true;
    chunks_note_gap(s, PHRASE("heap-part-not-found", "part of it could not be found"));
}

static void add_region(struct arena_finder *f, struct malloc_arena *arena, uint64_t start,
                       uint64_t end, uint64_t former_end)
{
    struct chunk_map *s = f->s;
    struct heap_region region = {.start = chunk_of(s, align_up(block_of(s, start), s->alignment)),
                                 .end = end,
                                 .former_end = former_end,
                                 .arena = arena};
    bool is_sane = region.start >= PAGE && region.start < end &&
                   end - region.start >= s->least_size &&
                   end - region.start <= MAX_REGION_BYTES - f->region_bytes &&
                   s->regions.count < MAX_REGIONS &&
                   snapshot_mapping_at(s->question->snapshot, region.start) &&
                   snapshot_mapping_at(s->question->snapshot, end - 1);
    for (int i = 0; is_sane && i < MARK_COUNT; i++)
        is_sane = (region.marks[i] = arena_array(s->arena, uint64_t,
                                                 mark_index(s, &region, end) / 64 + 1)) != NULL;
    if (is_sane)
        region.link_spans =
            arena_array(s->arena, struct link_span, mark_index(s, &region, end) / LINK_SPAN + 1);
    if (!region.link_spans) {
        lose_region(s);
        return;
    }
    f->region_bytes += end - region.start;
    must_push(s->arena, &s->regions, region);
}

// Each heap of a thread's arena is aligned to its greatest size, and begins with its arena, the
// heap before it, its size and the greatest that it has had. The arena itself follows that header
// in the first.
static void add_heaps(struct arena_finder *f, struct malloc_arena *arena)
{
    struct chunk_map *s = f->s;
    uint64_t first = align_down(arena->address, PAGE), heap = 0;
    for (uint64_t size = LEAST_HEAP_ALIGNMENT; !heap && size <= UINT64_C(1) << 32; size *= 2) {
        uint64_t at = align_down(arena->top, size);
        if (chunks_peek(s, at) == arena->address &&
            arena->top - at < chunks_peek(s, at + 2 * s->word))
            heap = at;
    }
    for (uint64_t left = MAX_REGIONS - s->regions.count;
         left && s->steps_left && chunks_peek(s, heap) == arena->address; left--) {
        uint64_t start = heap == first ? arena->address + f->memory_offset + 2 * s->word
                                       : heap + (arena->address - first);
        s->steps_left -= min_u64(s->steps_left, PAGE);
        add_region(f, arena, start, heap + chunks_peek(s, heap + 2 * s->word),
                   heap + chunks_peek(s, heap + 3 * s->word));
        if (heap == first)
            return;
        heap = chunks_peek(s, heap + s->word);
    }
    lose_region(s);
}

// Where the main arena began. malloc's parameters keep it, after two counts of mapped bytes.
static uint64_t find_base(struct chunk_map *s, const struct malloc_arena *arena, uint64_t total)
{
    uint64_t by_top = arena->top + size_in(size_field(s, arena->top)) - total, found = 0, value;
    for (uint64_t at = align_up(s->question->data_start, s->word);
         at < data_limit(s) && chunks_scan(s, at, &value); at += s->word) {
        if (value > arena->top || arena->top - value >= total || (value + total) % PAGE)
            continue;
        if (value - by_top < s->alignment)
            return value;
        if (chunks_peek(s, at - s->word) % PAGE == 0 &&
            chunks_peek(s, at - 2 * s->word) % PAGE == 0 && (!found || value < found))
            found = value;
    }
    return found;
}

static bool ends_with_fenceposts(const struct chunk_map *s, uint64_t end)
{
    uint64_t last = chunk_of(s, align_down(end - 2 * s->word, s->alignment));
    return size_in(size_field(s, last)) == 2 * s->word &&
           size_field(s, last + 2 * s->word) == (2 * s->word | PREV_IN_USE);
}

// The first chunk of a page, or of what is left of it after a static program's own use of sbrk.
static uint64_t find_first_chunk(struct chunk_map *s, uint64_t page, const addresses *bases)
{
    uint64_t start = page;
    vector_for_each (base, bases)
        if (*base - page < PAGE && *base % PAGE)
            start = *base;
    uint64_t chunk = chunk_of(s, align_up(block_of(s, start), s->alignment));
    uint64_t field = size_field(s, chunk);
    if (chunk == s->arenas.items[0]->top)
        return start;
    return chunks_peek(s, chunk) == 0 && (field & (s->alignment - 1)) == PREV_IN_USE &&
                   field > s->least_size &&
                   snapshot_mapping_at(s->question->snapshot, chunk + size_in(field) - 1)
               ? start
               : 0;
}

static addresses list_possible_bases(struct chunk_map *s)
{
    addresses bases = {0};
    uint64_t value;
    for (uint64_t at = align_up(s->question->data_start, s->word);
         at < data_limit(s) && bases.count < 64 && chunks_scan(s, at, &value); at += s->word) {
        const struct mapping *mapping = snapshot_mapping_at(s->question->snapshot, value);
        if (mapping && value % PAGE && value - mapping->start < 4 * PAGE &&
            (!mapping->path || mapping->path[0] == '[') &&
            chunks_peek(s, at - s->word) % PAGE == 0 &&
            chunks_peek(s, at - 2 * s->word) % PAGE == 0 &&
            chunks_peek(s, at + s->word) - 1 < 128) // the count of tcache bins comes next
            must_push(s->arena, &bases, value);
    }
    return bases;
}

// When sbrk fails, the main arena goes on in mappings of which it keeps no list. What looks like
// them is believed only if it adds up to the bytes that the arena has.
static void search_main_regions(struct arena_finder *f, struct malloc_arena *arena, uint64_t total)
{
    struct chunk_map *s = f->s;
    range_table found = {0};
    addresses bases = list_possible_bases(s);
    uint64_t pages_left = MAX_SEARCHED_PAGES, sum = 0, top_start = 0, top_limit = 0;
    vector_for_each (mapping, &s->question->snapshot->mappings) {
        if (!(mapping->access & MAY_WRITE) || (mapping->path && mapping->path[0] != '['))
            continue;
        uint64_t start = 0, length;
        for (uint64_t page = mapping->start; page < mapping->end && pages_left;
             page += PAGE, pages_left--) {
            if (!start && (length = chunks_mmapped_length(s, page))) {
                page += length - PAGE;
                continue;
            }
            start = start ? start : find_first_chunk(s, page, &bases);
            if (start && arena->top - page < PAGE) {
                uint64_t end = arena->top + size_in(size_field(s, arena->top));
                top_start = start;
                top_limit = mapping->end;
                start = 0;
                if (end > page && end <= mapping->end && -end % PAGE < s->alignment)
                    page = (top_limit = align_up(end, PAGE)) - PAGE;
            } else if (start && ends_with_fenceposts(s, page + PAGE)) {
                must(range_table_add(s->arena, &found, start, page + PAGE, 0));
                sum += page + PAGE - start;
                start = 0;
            }
        }
    }
    uint64_t top_end = top_start + (total - sum);
    bool top_is_sound = top_end == top_limit;
    bool top_is_ruined =
        -(arena->top + size_in(size_field(s, arena->top))) % PAGE >= s->alignment &&
        top_end % PAGE == 0 && top_end > arena->top && top_end < top_limit;
    if (!top_start || sum >= total || (!top_is_sound && !top_is_ruined)) {
        lose_region(s);
        return;
    }
    vector_for_each (range, &found)
        add_region(f, arena, range->start, range->end, 0);
    add_region(f, arena, top_start, top_end, 0);
}

static void add_main_regions(struct arena_finder *f, struct malloc_arena *arena)
{
    struct chunk_map *s = f->s;
    uint64_t total = chunks_peek(s, arena->address + f->memory_offset), base;
    if (total == 0 && chunks_can_read(s, arena->address + f->memory_offset))
        return;
    if (chunks_peek(s, arena->address + 4) & NON_CONTIGUOUS)
        search_main_regions(f, arena, total);
    else if ((base = find_base(s, arena, total)))
        add_region(f, arena, base, base + total,
                   base + chunks_peek(s, arena->address + f->memory_offset + s->word));
    else
        lose_region(s);
}

static void sort_regions(struct chunk_map *s)
{
    struct heap_region *all = s->regions.items;
    must(sort_by_key(all, s->regions.count, sizeof *all));
    size_t kept = 0;
    for (size_t i = 0; i < s->regions.count; i++)
        if (kept == 0 || all[i].start >= all[kept - 1].end)
            all[kept++] = all[i];
        else
            lose_region(s);
    s->regions.count = kept;
}

static bool is_listed(const struct chunk_map *s, uint64_t address)
{
    vector_for_each (arena, &s->arenas)
        if ((*arena)->address == address)
            return true;
    return false;
}

void chunks_find_arenas(struct chunk_map *s)
{
    struct arena_finder f = {s};
    uint64_t main_arena = find_main_arena(&f), address = main_arena;
    if (!main_arena)
        return;
    do {
        struct malloc_arena *arena = must(arena_new(s->arena, struct malloc_arena));
        *arena = (struct malloc_arena){
            .address = address,
            .top = chunks_peek(s, address + f.top_offset),
            .bins = address + f.top_offset + 2 * s->word,
            .is_main = address == main_arena,
            .is_locked = (uint32_t)chunks_peek(s, address) != 0,
        };
        if (!is_empty_bin(s, arena->bins + 2 * s->word * (BIN_COUNT - 1)))
            break;
        must_push(s->arena, &s->arenas, arena);
        (arena->is_main ? add_main_regions : add_heaps)(&f, arena);
        address = chunks_peek(s, address + f.next_offset);
    } while (s->arenas.count < MAX_ARENAS && !is_listed(s, address));
    if (address != main_arena)
        lose_region(s);
    sort_regions(s);
}
