#include "tool/target/symbols/midway.h"

#include "engine/dwarf/lists.h"
#include "tool/support/must.h"
#include "tool/target/symbols/deflate_entry.h"

enum {
    SMALLEST_INFO = 16 << 20,
    SHORTEST_JUMP = 3 << 19,
    USUAL_LEAD = 896 << 10, // how far before a unit to enter, so that the bytes are true by then
    LONGEST_LEAD = 6 << 20, // after which they are taken never to be
    DRIFT = 20, // a guess is seldom off by more than the distance to an anchor, over this
    LONGEST_SEARCH = 16 << 20,
    FIRST_CREDIT = 12 << 20,
    MAX_ANCHORS = 1024,
    ROOT_SIZE = 4 << 10,
    CHUNK = 2 * CONTENT_BLOCK,
};

struct listed_unit {
    uint64_t offset, size, addresses; // the last is a hash
};

// A place that is known in both the plain bytes and the packed.
struct anchor {
    uint64_t plain, packed;
};

struct midway {
    struct content_entrance entrance;
    struct dwarf *dwarf;
    VECTOR(struct listed_unit) units; // in order
    struct deflate_entry entry;
    uint8_t *chunks, *states; // the last two that were inflated, and the inflater before each
    struct anchor anchors[MAX_ANCHORS]; // in order
    size_t anchor_count;
    int64_t credit; // the bytes that were skipped, less those that were inflated in vain
};

static uint64_t hash_range(uint64_t start, uint64_t end)
{
    uint64_t mixed = (start * UINT64_C(0x9e3779b97f4a7c15) ^ end) * UINT64_C(0xff51afd7ed558ccd);
    return (mixed ^ mixed >> 32) * UINT64_C(0xc4ceb9fe1a85ec53);
}

static void list_units(struct midway *midway)
{
    SCRATCH_ARENA(scratch);
    struct dwarf *dwarf = midway->dwarf;
    struct map numbers = {0};
    const range_table *ranges = dwarf_listed_ranges(dwarf);
    vector_for_each (range, ranges) {
        size_t number = (uintptr_t)map_get(&numbers, range->value);
        if (!number) {
            must_push(dwarf->arena, &midway->units, (struct listed_unit){range->value});
            number = midway->units.count;
            must(map_put(&scratch, &numbers, range->value, (void *)number));
        }
        midway->units.items[number - 1].addresses += hash_range(range->start, range->end);
    }
    must(sort_by_key(midway->units.items, midway->units.count, sizeof *midway->units.items));
    uint64_t next = dwarf->sections[DEBUG_INFO].whole.size;
    for (size_t i = midway->units.count; i-- > 0;) {
        struct listed_unit *unit = &midway->units.items[i];
        unit->size = next - min_u64(unit->offset, next);
        next -= unit->size;
    }
}

// A hash of the addresses that a unit's root covers, from its first bytes.
static uint64_t addresses_of(struct dwarf *dwarf, const uint8_t *start, uint64_t size)
{
    SCRATCH_ARENA(scratch);
    struct dwarf *view = dwarf_view(&scratch, dwarf, NULL); // any damage is none of the file's
    uint8_t *bytes = arena_alloc(&scratch, size);
    if (!view || !bytes)
        return 0;
    memcpy(bytes, start, min_u64(size, ROOT_SIZE));
    struct dwarf_unit *unit = dwarf_unit_over(view, &scratch, 0, (struct bytes){bytes, size});
    uint64_t hash = 0;
    for (struct range_list list = die_ranges(die_root(unit)); range_list_next(&list);)
        hash += list.start < list.end ? hash_range(list.start, list.end) : 0;
    return hash;
}

// The unit that starts at these bytes, if that can be shown; else NULL.
static const struct listed_unit *identify(struct midway *midway, const uint8_t *start)
{
    uint32_t length;
    memcpy(&length, start, sizeof length);
    uint64_t size = length + UINT64_C(4);
    bool fits = false;
    vector_for_each (unit, &midway->units)
        fits |= unit->size == size;
    uint64_t addresses = fits ? addresses_of(midway->dwarf, start, size) : 0;
    const struct listed_unit *found = NULL;
    size_t count = 0;
    vector_for_each (unit, &midway->units) {
        if (addresses && unit->addresses == addresses) {
            found = unit;
            count++;
        }
    }
    return count == 1 && found->size == size ? found : NULL;
}

// The next place before `end` that looks like the header of a unit of DWARF 4 or 5, or `end`.
static const uint8_t *next_header(const uint8_t *from, const uint8_t *end, uint8_t address_size)
{
    for (; from < end; from++) {
        bool is_5 = from[4] == 5 && from[6] == DW_UT_compile && from[7] == address_size;
        bool is_4 = from[4] == 4 && from[10] == address_size;
        if ((is_4 | is_5) && from[5] == 0)
            break;
    }
    return from;
}

// Inflates on to a unit that is known. Leaves the entry's inflater at the start of the block that
// holds its header, and returns that offset; or 0.
static uint64_t find_place(struct midway *midway, uint64_t *inflated)
{
    enum { MAX_HEADERS = 4096 };
    struct inflater *inflater = &midway->entry.inflater;
    uint8_t *chunks = midway->chunks,
            *states[] = {midway->states, midway->states + inflater->state_size};
    const uint8_t *end = chunks + CHUNK + CONTENT_BLOCK; // a whole block lies before any header
    size_t headers = 0;
    for (size_t i = 0; i < LONGEST_SEARCH / CHUNK; i++, *inflated += CHUNK) {
        memcpy(chunks, chunks + CHUNK, CHUNK);
        inflater_save(inflater, states[i % 2]);
        if (!inflater->produce(inflater, chunks + CHUNK, CHUNK))
            return 0;
        for (const uint8_t *at = chunks + CONTENT_BLOCK;
             i > 0 && (at = next_header(at, end, midway->dwarf->elf->word_size)) < end; at++) {
            if (headers++ == MAX_HEADERS)
                return 0;
            *inflated += ROOT_SIZE; // so that a file full of false headers uses up its credit
            const struct listed_unit *unit = identify(midway, at);
            if (!unit)
                continue;
            inflater_resume(inflater, states[(i - 1) % 2]);
            size_t before = (size_t)(at - chunks) - unit->offset % CONTENT_BLOCK;
            return inflater->produce(inflater, chunks, before)
                       ? align_down(unit->offset, CONTENT_BLOCK)
                       : 0;
        }
    }
    return 0;
}

static void add_anchor(struct midway *midway, struct anchor anchor)
{
    struct anchor *anchors = midway->anchors;
    size_t at = count_keys_up_to(anchors, midway->anchor_count, sizeof *anchors, anchor.plain);
    if (midway->anchor_count == MAX_ANCHORS || (at && anchors[at - 1].plain == anchor.plain))
        return;
    memmove(anchors + at + 1, anchors + at, (midway->anchor_count++ - at) * sizeof *anchors);
    anchors[at] = anchor;
}

// Where to enter for a unit, judging by the anchors around it. The further they are, the less that
// says, and it is cheaper to come early than late.
static struct anchor aim_before(const struct midway *midway, uint64_t unit, uint64_t lead)
{
    const struct anchor *anchors = midway->anchors;
    size_t count = midway->anchor_count - 1; // the last is the end
    const struct anchor *near =
        &anchors[count_keys_up_to(anchors, count, sizeof *anchors, unit) - 1];
    lead += min_u64(unit - near[0].plain, near[1].plain - unit) / DRIFT;
    uint64_t plain = unit - min_u64(lead, unit);
    near = &anchors[count_keys_up_to(anchors, count, sizeof *anchors, plain) - 1];
    double share = (double)(plain - near[0].plain) / (double)(near[1].plain - near[0].plain);
    uint64_t span = near[1].packed - min_u64(near[0].packed, near[1].packed);
    return (struct anchor){plain, near[0].packed + (uint64_t)(share * (double)span)};
}

static uint64_t enter(struct content_entrance *self, struct inflater *inflater, uint64_t from,
                      uint64_t to)
{
    struct midway *midway = CONTAINER_OF(self, struct midway, entrance);
    const struct listed_unit *units = midway->units.items;
    size_t before =
        count_keys_up_to(units, midway->units.count, sizeof *units, to + CONTENT_BLOCK - 1);
    if (!before || to - from < SHORTEST_JUMP || !units[before - 1].size)
        return from;
    add_anchor(midway, (struct anchor){from, inflater->consumed});
    for (uint64_t lead = USUAL_LEAD; midway->credit > 0;) {
        struct anchor aim = aim_before(midway, units[before - 1].offset, lead);
        if (aim.plain < from + SHORTEST_JUMP)
            break;
        uint64_t doubled = 0, searched = 0;
        uint64_t place = deflate_enter(&midway->entry, aim.packed, LONGEST_LEAD, &doubled)
                             ? find_place(midway, &searched)
                             : 0;
        midway->credit -= (int64_t)(SHORTEST_JUMP / 4 + 2 * doubled + searched);
        if (place)
            add_anchor(midway, (struct anchor){place, midway->entry.inflater.consumed});
        if (place <= from || place > to) {
            lead *= 2;
            continue;
        }
        inflater_save(&midway->entry.inflater, midway->states);
        inflater_resume(inflater, midway->states);
        midway->credit += (int64_t)(place - from);
        from = place;
    }
    return from;
}

void midway_offer(struct dwarf *dwarf)
{
    struct content *info = &dwarf->sections[DEBUG_INFO];
    struct bytes packed = content_resumable_bytes(info);
    if (!packed.size || info->whole.size < SMALLEST_INFO)
        return;
    struct midway *midway = must(arena_new(dwarf->arena, struct midway));
    midway->entrance.enter = enter;
    midway->dwarf = dwarf;
    midway->credit = FIRST_CREDIT;
    must(deflate_entry_start(&midway->entry, dwarf->arena, packed));
    midway->chunks = must(arena_alloc(dwarf->arena, (size_t)2 * CHUNK));
    midway->states = must(arena_alloc_array(dwarf->arena, 2, midway->entry.inflater.state_size));
    add_anchor(midway, (struct anchor){0});
    add_anchor(midway, (struct anchor){info->whole.size, packed.size});
    list_units(midway);
    content_use_entrance(info, &midway->entrance);
}
