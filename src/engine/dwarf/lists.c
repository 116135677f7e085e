#include "engine/dwarf/lists.h"

enum { LONGEST_ENTRY_HEAD = 40 };

// DWARF 5's range entries. Location entries have DEFAULT_LOCATION squeezed in as number 5.
enum entry_kind {
    END_OF_LIST,
    BASE_ADDRESSX,
    STARTX_ENDX,
    STARTX_LENGTH,
    OFFSET_PAIR,
    BASE_ADDRESS,
    START_END,
    START_LENGTH,
    VIEW_PAIR,
    DEFAULT_LOCATION,
};

enum list_entry_kind { ENTRY_END, ENTRY_OTHER, ENTRY_RANGE, ENTRY_DEFAULT };

static struct range_list open_list(struct attribute attribute, bool has_expressions)
{
    struct dwarf_unit *unit = attribute.unit;
    struct range_list list = {
        .unit = unit,
        .has_expressions = has_expressions,
        .offset = attribute.number,
        .base = unit->base_address,
    };
    if (unit->encoding.version >= 5) {
        enum dwarf_section section = has_expressions ? DEBUG_LOCLISTS : DEBUG_RNGLISTS;
        uint64_t base = has_expressions ? unit->locations_base : unit->ranges_base;
        unsigned size = unit->encoding.offset_size;
        list.shape = LIST_TAGGED;
        list.content = &unit->dwarf->sections[section];
        list.offset += unit->package_offset[section];
        if (attribute.form == DW_FORM_rnglistx || attribute.form == DW_FORM_loclistx) {
            struct cursor c = content_cursor(list.content, base + attribute.number * size, size);
            list.offset = base + cursor_uint(&c, size);
            list.shape = c.failed ? LIST_ENDED : LIST_TAGGED;
        }
    } else if (has_expressions) {
        list.shape = unit->dwarf->is_split ? LIST_GNU_SPLIT : LIST_PAIRS;
        list.content = &unit->dwarf->sections[DEBUG_LOC];
        list.offset += unit->package_offset[DEBUG_LOC];
    } else {
        list.shape = LIST_PAIRS;
        list.content = &dwarf_linked_unit(unit)->dwarf->sections[DEBUG_RANGES];
        list.offset += unit->skeleton ? unit->skeleton->ranges_base : 0;
    }
    return list;
}

struct range_list die_ranges(struct die die)
{
    if (!die_exists(die) || !die.abbreviation->has_addresses)
        return (struct range_list){0};
    struct attribute ranges = die_attribute(die, DW_AT_ranges);
    if (ranges.form)
        return open_list(ranges, false);

    struct range_list list = {.unit = die.unit, .shape = LIST_SINGLE};
    struct attribute high = die_attribute(die, DW_AT_high_pc);
    if (!attribute_address(die_attribute(die, DW_AT_low_pc), &list.start))
        return (struct range_list){0};
    if (!attribute_address(high, &list.end))
        list.end = list.start + high.number;
    return list;
}

static uint64_t indexed(const struct range_list *list, struct cursor *c)
{
    uint64_t address;
    if (!dwarf_indexed_address(list->unit, cursor_uleb(c), &address))
        cursor_fail(c);
    return address;
}

// Offsets from a discarded function's base, which the linker set to 0, may land in live code.
static void set_relative(struct range_list *list, uint64_t start, uint64_t end)
{
    bool base_is_live = dwarf_is_live_code(list->unit->dwarf, list->base) ||
                        (list->base == list->unit->base_address && list->shape == LIST_PAIRS);
    list->start = base_is_live ? list->base + start : 0;
    list->end = base_is_live ? list->base + end : 0;
}

static enum list_entry_kind read_pair(struct range_list *list, struct cursor *c)
{
    unsigned size = list->unit->encoding.address_size;
    uint64_t first = cursor_uint(c, size), second = cursor_uint(c, size);
    if (first == 0 && second == 0)
        return ENTRY_END;
    if (first == zero_extend(UINT64_MAX, size)) {
        list->base = dwarf_is_live_code(list->unit->dwarf, second) || second == 0 ? second : 1;
        return ENTRY_OTHER;
    }
    set_relative(list, first, second);
    return ENTRY_RANGE;
}

static enum list_entry_kind read_tagged(struct range_list *list, struct cursor *c)
{
    unsigned size = list->unit->encoding.address_size, kind = cursor_u8(c);
    if (list->has_expressions && kind >= BASE_ADDRESS)
        kind = kind == BASE_ADDRESS ? DEFAULT_LOCATION : kind - 1;
    uint64_t first;
    switch (kind) {
    case BASE_ADDRESSX:
        list->base = indexed(list, c);
        return ENTRY_OTHER;
    case BASE_ADDRESS:
        list->base = cursor_uint(c, size);
        return ENTRY_OTHER;
    case VIEW_PAIR:
        cursor_uleb(c);
        cursor_uleb(c);
        return ENTRY_OTHER;
    case STARTX_ENDX:
        list->start = indexed(list, c);
        list->end = indexed(list, c);
        return ENTRY_RANGE;
    case STARTX_LENGTH:
        list->start = indexed(list, c);
        list->end = list->start + (list->shape == LIST_GNU_SPLIT ? cursor_u32(c) : cursor_uleb(c));
        return ENTRY_RANGE;
    case OFFSET_PAIR:
        first = cursor_uleb(c);
        set_relative(list, first, cursor_uleb(c));
        return ENTRY_RANGE;
    case START_END:
        list->start = cursor_uint(c, size);
        list->end = cursor_uint(c, size);
        return ENTRY_RANGE;
    case START_LENGTH:
        list->start = cursor_uint(c, size);
        list->end = list->start + cursor_uleb(c);
        return ENTRY_RANGE;
    case DEFAULT_LOCATION:
        return ENTRY_DEFAULT;
    default:
        return ENTRY_END;
    }
}

static enum list_entry_kind read_entry(struct range_list *list)
{
    struct cursor c = content_cursor(list->content, list->offset, LONGEST_ENTRY_HEAD);
    const uint8_t *start = c.pos;
    enum list_entry_kind entry =
        list->shape == LIST_PAIRS ? read_pair(list, &c) : read_tagged(list, &c);
    uint64_t size = 0;
    if ((entry == ENTRY_RANGE || entry == ENTRY_DEFAULT) && list->has_expressions)
        size = list->shape == LIST_TAGGED ? cursor_uleb(&c) : cursor_u16(&c);
    list->offset += (uint64_t)(c.pos - start);
    list->expression = content_load(list->content, list->offset, size);
    list->offset += size;
    if (c.failed || list->expression.size < size) {
        dwarf_damaged(list->unit->dwarf,
                      PHRASE("dwarf-list-cut", "a list of addresses is cut short"));
        return ENTRY_END;
    }
    if (entry == ENTRY_DEFAULT)
        list->default_expression = list->expression;
    return entry;
}

bool range_list_next(struct range_list *list)
{
    while (list->shape != LIST_ENDED) {
        enum list_entry_kind entry = list->shape == LIST_SINGLE ? ENTRY_RANGE : read_entry(list);
        if (entry == ENTRY_END || list->shape == LIST_SINGLE)
            list->shape = LIST_ENDED;
        if (entry == ENTRY_RANGE && list->start < list->end &&
            dwarf_is_live_code(list->unit->dwarf, list->start))
            return true;
        list->has_discarded |= entry == ENTRY_RANGE;
    }
    return false;
}

bool die_covers(struct die die, uint64_t address)
{
    for (struct range_list list = die_ranges(die); range_list_next(&list);)
        if (address >= list.start && address < list.end)
            return true;
    return false;
}

bool die_entry_address(struct die function, uint64_t *out)
{
    struct range_list list = die_ranges(function); // compilers put the hot part first
    bool found = range_list_next(&list);
    if (found)
        *out = list.start;
    return found;
}

struct bytes attribute_location(struct attribute attribute, uint64_t address, uint64_t *valid_until)
{
    *valid_until = 0;
    if (!attribute.form || attribute.block.data)
        return attribute.block;
    struct range_list list = open_list(attribute, true);
    while (range_list_next(&list)) {
        if (address >= list.start && address < list.end) {
            *valid_until = list.end;
            return list.expression;
        }
    }
    return list.default_expression;
}
