// Units: their headers, and the ways to find one.
#include "engine/base/text.h"
#include "engine/dwarf/lists.h"

enum { LONGEST_HEADER = 48 };

struct unit_header {
    uint64_t size, abbreviations, id, type_offset;
    uint32_t header_size;
    struct encoding encoding;
    uint8_t type;
};

static bool parse_header(struct dwarf *dwarf, enum dwarf_section section, uint64_t offset,
                         struct cursor c, struct unit_header *out)
{
    const struct content *content = &dwarf->sections[section];
    const uint8_t *start = c.pos;
    struct encoding *encoding = &out->encoding;
    *out = (struct unit_header){.type = section == DEBUG_TYPES ? DW_UT_type : DW_UT_compile};
    uint64_t length = dwarf_read_length(&c, &encoding->offset_size);
    out->size = length + (uint64_t)(c.pos - start);
    uint16_t version = cursor_u16(&c);
    encoding->version = (uint8_t)version;
    if (version >= 5) {
        out->type = cursor_u8(&c);
        encoding->address_size = cursor_u8(&c);
    }
    out->abbreviations = cursor_uint(&c, encoding->offset_size);
    if (version < 5)
        encoding->address_size = cursor_u8(&c);
    if (out->type == DW_UT_split_type)
        out->type = DW_UT_type;
    if (out->type != DW_UT_compile && out->type != DW_UT_partial)
        out->id = cursor_u64(&c);
    if (out->type == DW_UT_type)
        out->type_offset = cursor_uint(&c, encoding->offset_size);
    out->header_size = (uint32_t)(c.pos - start);

    bool fits = !c.failed && length < content->whole.size &&
                out->size <= content->whole.size - offset && out->size >= out->header_size;
    if (!fits || version < 2 || version > 5 ||
        (encoding->address_size != 4 && encoding->address_size != 8))
        return dwarf_damaged(dwarf,
                             PHRASE("dwarf-bad-version", "a unit's header is not DWARF 2 to 5"));
    return true;
}

static bool read_header(struct dwarf *dwarf, enum dwarf_section section, uint64_t offset,
                        struct unit_header *out)
{
    struct cursor c = content_cursor(&dwarf->sections[section], offset, LONGEST_HEADER);
    return parse_header(dwarf, section, offset, c, out);
}

static enum language language_of(struct die root)
{
    switch (die_attribute(root, DW_AT_language).number) {
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case DW_LANG_C_plus_plus_17:
    case DW_LANG_C_plus_plus_20:
    case DW_LANG_ObjC_plus_plus: {
        const char *producer = attribute_string(die_attribute(root, DW_AT_producer));
        return text_starts_with(producer, "Crystal") ? LANGUAGE_CRYSTAL : LANGUAGE_CPP;
    }
    case DW_LANG_Crystal:
        return LANGUAGE_CRYSTAL;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    case DW_LANG_Go:
        return LANGUAGE_GO;
    case DW_LANG_D:
        return LANGUAGE_D;
    case DW_LANG_Fortran77:
    case DW_LANG_Fortran90:
    case DW_LANG_Fortran95:
    case DW_LANG_Fortran03:
    case DW_LANG_Fortran08:
    case DW_LANG_Fortran18:
        return LANGUAGE_FORTRAN;
    case DW_LANG_Ada83:
    case DW_LANG_Ada95:
    case DW_LANG_Ada2005:
    case DW_LANG_Ada2012:
        return LANGUAGE_ADA;
    default:
        return LANGUAGE_C;
    }
}

static void read_root(struct dwarf_unit *unit)
{
    struct die root = die_root(unit);
    if (unit->dwarf->is_split) { // no attribute gives the bases: they follow each table's header
        uint64_t length_size = unit->encoding.offset_size == 8 ? 12 : 4;
        bool has_headers = unit->encoding.version >= 5;
        unit->string_base =
            unit->package_offset[DEBUG_STR_OFFSETS] + (has_headers ? length_size + 4 : 0);
        unit->ranges_base = unit->package_offset[DEBUG_RNGLISTS] + length_size + 8;
        unit->locations_base = unit->package_offset[DEBUG_LOCLISTS] + length_size + 8;
    } else {
        unit->string_base = die_attribute(root, DW_AT_str_offsets_base).number;
        unit->address_base = die_either(root, DW_AT_addr_base, DW_AT_GNU_addr_base).number;
        unit->ranges_base = die_either(root, DW_AT_rnglists_base, DW_AT_GNU_ranges_base).number;
        unit->locations_base = die_attribute(root, DW_AT_loclists_base).number;
        attribute_address(die_attribute(root, DW_AT_low_pc), &unit->base_address);
    }
    if (unit->encoding.version < 5 && unit->type != DW_UT_type)
        unit->id = die_attribute(root, DW_AT_GNU_dwo_id).number;
    unit->language = language_of(root);
}

static struct dwarf_unit *make_unit(struct dwarf *dwarf, struct arena *arena, uint64_t offset,
                                    const struct unit_header *header, struct bytes bytes,
                                    const uint64_t *package_offset)
{
    if (bytes.size < header->size) {
        dwarf_damaged(dwarf, PHRASE("dwarf-not-inflated", "a section cannot be inflated"));
        return NULL;
    }
    struct dwarf_unit *unit = arena_new(arena, struct dwarf_unit);
    if (!unit)
        return NULL;
    *unit = (struct dwarf_unit){
        .dwarf = dwarf,
        .arena = arena,
        .offset = offset,
        .bytes = {bytes.data, header->size},
        .header_size = header->header_size,
        .encoding = header->encoding,
        .type = header->type,
        .id = header->id,
        .type_offset = header->type_offset,
    };
    if (package_offset)
        memcpy(unit->package_offset, package_offset, sizeof unit->package_offset);
    unit->abbreviations = abbreviation_table_at(
        dwarf, arena, header->abbreviations + unit->package_offset[DEBUG_ABBREV], header->encoding);
    if (!unit->abbreviations)
        return NULL;
    read_root(unit);
    return unit;
}

struct dwarf_unit *dwarf_unit_at(struct dwarf *dwarf, enum dwarf_section section, uint64_t offset,
                                 const uint64_t *package_offset)
{
    uint64_t key = offset << 1 | (section == DEBUG_TYPES);
    struct dwarf_unit *unit = map_get(&dwarf->units, key);
    struct unit_header header;
    if (unit || !read_header(dwarf, section, offset, &header))
        return unit;
    struct bytes bytes = content_load(&dwarf->sections[section], offset, header.size);
    unit = make_unit(dwarf, dwarf->arena, offset, &header, bytes, package_offset);
    return unit && map_put(dwarf->arena, &dwarf->units, key, unit) ? unit : NULL;
}

struct dwarf_unit *dwarf_unit_over(struct dwarf *dwarf, struct arena *arena, uint64_t offset,
                                   struct bytes bytes)
{
    struct unit_header header;
    if (!parse_header(dwarf, DEBUG_INFO, offset, cursor_over(bytes), &header))
        return NULL;
    return make_unit(dwarf, arena, offset, &header, bytes, NULL);
}

// Lists the units' starts until one reaches past `offset`.
static void list_units_through(struct dwarf *dwarf, uint64_t offset)
{
    struct unit_header header;
    while (dwarf->next_unit_start <= offset &&
           dwarf->next_unit_start < dwarf->sections[DEBUG_INFO].whole.size &&
           read_header(dwarf, DEBUG_INFO, dwarf->next_unit_start, &header) &&
           vector_push(dwarf->arena, &dwarf->unit_starts, dwarf->next_unit_start))
        dwarf->next_unit_start += header.size;
}

struct dwarf_unit *dwarf_unit_holding(struct dwarf *dwarf, uint64_t info_offset)
{
    list_units_through(dwarf, info_offset);
    const uint64_t *starts = dwarf->unit_starts.items;
    size_t before = count_keys_up_to(starts, dwarf->unit_starts.count, sizeof *starts, info_offset);
    if (before == 0 || info_offset >= dwarf->next_unit_start)
        return NULL;
    return dwarf_unit_at(dwarf, DEBUG_INFO, starts[before - 1], NULL);
}

struct dwarf_unit *dwarf_next_unit(struct dwarf *dwarf, const struct dwarf_unit *previous)
{
    return dwarf_unit_holding(dwarf, previous ? previous->offset + previous->bytes.size : 0);
}

static void index_type_units(struct dwarf *dwarf, enum dwarf_section section)
{
    struct unit_header header;
    for (uint64_t offset = 0; offset < dwarf->sections[section].whole.size &&
                              read_header(dwarf, section, offset, &header);
         offset += header.size) {
        uint64_t place = offset << 1 | (section == DEBUG_TYPES);
        if (header.type == DW_UT_type) // the place stands in for a pointer, so it must not be 0
            map_put(dwarf->arena, &dwarf->type_units, header.id, (void *)(place + 1));
    }
}

struct dwarf_unit *dwarf_type_unit(struct dwarf *dwarf, uint64_t signature)
{
    if (dwarf->sections[DEBUG_TU_INDEX].whole.size)
        return dwarf_package_unit(dwarf, DEBUG_TU_INDEX, signature);
    if (!dwarf->read_type_units) {
        dwarf->read_type_units = true;
        index_type_units(dwarf, DEBUG_TYPES);
        index_type_units(dwarf, DEBUG_INFO);
    }
    uint64_t place = (uint64_t)map_get(&dwarf->type_units, signature);
    if (place-- == 0)
        return NULL;
    return dwarf_unit_at(dwarf, place & 1 ? DEBUG_TYPES : DEBUG_INFO, place >> 1, NULL);
}

static void read_aranges(struct dwarf *dwarf)
{
    struct cursor all = content_cursor(&dwarf->sections[DEBUG_ARANGES], 0, UINT64_MAX);
    while (cursor_left(&all)) {
        const uint8_t *start = all.pos;
        uint8_t offset_size;
        struct cursor set = cursor_slice(&all, dwarf_read_length(&all, &offset_size));
        cursor_u16(&set); // the version
        uint64_t unit = cursor_uint(&set, offset_size);
        unsigned address_size = cursor_u8(&set), segment_size = cursor_u8(&set);
        if (set.failed || (address_size != 4 && address_size != 8) || segment_size)
            continue;
        uint64_t used = (uint64_t)(set.pos - start);
        cursor_take(&set, align_up(used, 2 * address_size) - used);
        while (cursor_left(&set)) {
            uint64_t address = cursor_uint(&set, address_size);
            uint64_t size = cursor_uint(&set, address_size);
            if (dwarf_is_live_code(dwarf, address))
                range_table_add(dwarf->arena, &dwarf->listed_ranges, address, address + size, unit);
        }
    }
    range_table_seal(&dwarf->listed_ranges);
}

const range_table *dwarf_listed_ranges(struct dwarf *dwarf)
{
    if (!dwarf->read_listed)
        read_aranges(dwarf);
    dwarf->read_listed = true;
    return &dwarf->listed_ranges;
}

// Clang writes no .debug_aranges, so one program may have units with it and units without.
static void read_unlisted_units(struct dwarf *dwarf)
{
    SCRATCH_ARENA(scratch);
    struct map listed = {0};
    vector_for_each (range, &dwarf->listed_ranges)
        map_put(&scratch, &listed, range->value, dwarf);
    list_units_through(dwarf, UINT64_MAX);
    for (size_t i = 0; i < dwarf->unit_starts.count; i++) {
        uint64_t offset = dwarf->unit_starts.items[i];
        if (map_get(&listed, offset))
            continue;
        struct range_list list =
            die_ranges(die_root(dwarf_unit_at(dwarf, DEBUG_INFO, offset, NULL)));
        while (range_list_next(&list))
            range_table_add(dwarf->arena, &dwarf->unlisted_ranges, list.start, list.end, offset);
    }
    range_table_seal(&dwarf->unlisted_ranges);
}

static size_t units_in(struct dwarf *dwarf, const range_table *table, uint64_t address,
                       struct dwarf_unit **out, size_t limit)
{
    // The linker keeps the first copy of merged code, so the earliest units are the ones to keep.
    uint64_t after = 0;
    size_t count = 0;
    for (size_t tries = 0; tries < limit; tries++) {
        uint64_t earliest = UINT64_MAX;
        for (const struct range *range = NULL; (range = range_table_find(table, address, range));)
            if (range->value >= after)
                earliest = min_u64(earliest, range->value);
        if (earliest == UINT64_MAX)
            break;
        out[count] = dwarf_unit_at(dwarf, DEBUG_INFO, earliest, NULL);
        count += out[count] != NULL;
        after = earliest + 1;
    }
    return count;
}

size_t dwarf_units_for(struct dwarf *dwarf, uint64_t address, struct dwarf_unit **out, size_t limit)
{
    size_t count = units_in(dwarf, dwarf_listed_ranges(dwarf), address, out, limit);
    if (count)
        return count;
    if (!dwarf->read_unlisted)
        read_unlisted_units(dwarf);
    dwarf->read_unlisted = true;
    return units_in(dwarf, &dwarf->unlisted_ranges, address, out, limit);
}
