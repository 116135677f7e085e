#include "engine/dwarf/form.h"

enum { MAX_ATTRIBUTES = 255, LONGEST_ABBREVIATION = MAX_ATTRIBUTES * 16 };

static inline int form_size(unsigned form, struct encoding encoding)
{
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sig8:
    case DW_FORM_ref_sup8:
        return 8;
    case DW_FORM_addr:
        return encoding.address_size;
    case DW_FORM_ref_addr:
        return encoding.version == 2 ? encoding.address_size : encoding.offset_size;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return encoding.offset_size;
    default:
        return VARIABLE_SIZE;
    }
}

struct attribute form_read(struct cursor *c, unsigned form, struct encoding encoding)
{
    if (form == DW_FORM_indirect)
        form = (unsigned)cursor_uleb(c);
    struct attribute value = {.form = (uint16_t)form};
    switch (form) {
    case DW_FORM_flag_present:
        value.number = 1;
        break;
    case DW_FORM_sdata:
        value.number = (uint64_t)cursor_sleb(c);
        break;
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        value.number = cursor_uleb(c);
        break;
    case DW_FORM_string:
        value.block.data = (const uint8_t *)cursor_string(c);
        value.block.size = strlen((const char *)value.block.data) + 1;
        break;
    case DW_FORM_block:
    case DW_FORM_exprloc:
        value.block = cursor_bytes(c, cursor_uleb(c));
        break;
    case DW_FORM_block1:
        value.block = cursor_bytes(c, cursor_u8(c));
        break;
    case DW_FORM_block2:
        value.block = cursor_bytes(c, cursor_u16(c));
        break;
    case DW_FORM_block4:
        value.block = cursor_bytes(c, cursor_u32(c));
        break;
    case DW_FORM_data16:
        value.block = cursor_bytes(c, 16);
        break;
    default: // an unknown form has no size that a cursor will take
        value.number = cursor_uint(c, (unsigned)form_size(form, encoding));
    }
    return value;
}

struct abbreviation_table *abbreviation_table_at(struct dwarf *dwarf, struct arena *arena,
                                                 uint64_t offset, struct encoding encoding)
{
    uint64_t key = offset << 3 | (encoding.version == 2) << 2 | (encoding.address_size == 8) << 1 |
                   (encoding.offset_size == 8);
    struct abbreviation_table *table = map_get(&dwarf->abbreviations, key);
    if (table || !(table = arena_new(arena, struct abbreviation_table)))
        return table;
    *table = (struct abbreviation_table){
        .dwarf = dwarf, .arena = arena, .encoding = encoding, .unread = offset};
    return arena != dwarf->arena || map_put(arena, &dwarf->abbreviations, key, table) ? table
                                                                                      : NULL;
}

static const struct abbreviation *parse_abbreviation(struct abbreviation_table *table,
                                                     struct cursor *c)
{
    struct abbreviation head = {.tag = (uint32_t)cursor_uleb(c)};
    struct attribute_spec specs[MAX_ATTRIBUTES];
    struct varying_value varying[MAX_ATTRIBUTES];
    head.has_children = cursor_u8(c);
    for (;; head.count++) {
        struct attribute_spec spec = {.name = (uint16_t)cursor_uleb(c), .place = head.end};
        spec.form = (uint16_t)cursor_uleb(c);
        if (spec.name == 0 && spec.form == 0)
            break;
        if (head.count == MAX_ATTRIBUTES)
            return NULL;
        int size = form_size(spec.form, table->encoding);
        spec.size = (int8_t)size;
        if (size == VARIABLE_SIZE)
            varying[head.end.varying_values++] =
                (struct varying_value){head.end.fixed_bytes, spec.form};
        head.end.fixed_bytes = size == VARIABLE_SIZE ? 0 : head.end.fixed_bytes + size;
        spec.constant = spec.form == DW_FORM_implicit_const ? cursor_sleb(c) : 0;
        head.has_vendor_attributes |= spec.name >= STANDARD_ATTRIBUTES;
        head.has_sibling |= spec.name == DW_AT_sibling;
        head.has_addresses |= spec.name == DW_AT_low_pc || spec.name == DW_AT_ranges;
        specs[head.count] = spec;
    }
    head.is_call = head.tag == DW_TAG_inlined_subroutine ||
                   (head.tag == DW_TAG_subprogram && head.has_addresses);

    size_t specs_size = head.count * sizeof *specs;
    size_t varying_size = head.end.varying_values * sizeof *varying;
    struct abbreviation *kept = arena_alloc(table->arena, sizeof head + specs_size + varying_size);
    if (c->failed || !kept)
        return NULL;
    *kept = head;
    for (unsigned i = head.count; i-- > 0;) {
        kept->specs[i] = specs[i];
        if (specs[i].name < STANDARD_ATTRIBUTES)
            kept->spec_numbers[specs[i].name] = (uint8_t)(i + 1);
    }
    kept->varying = memcpy(kept->specs + head.count, varying, varying_size);
    return kept;
}

static bool read_abbreviation(struct abbreviation_table *table)
{
    struct cursor c =
        content_cursor(&table->dwarf->sections[DEBUG_ABBREV], table->unread, LONGEST_ABBREVIATION);
    const uint8_t *start = c.pos;
    uint64_t code = cursor_uleb(&c);
    const struct abbreviation *abbreviation = code ? parse_abbreviation(table, &c) : NULL;
    if (!abbreviation)
        return false;
    table->unread += (uint64_t)(c.pos - start);
    return code == table->numbered.count + 1
               ? vector_push(table->arena, &table->numbered, abbreviation)
               : map_put(table->arena, &table->others, code, (void *)abbreviation);
}

const struct abbreviation *abbreviation_seek(struct abbreviation_table *table, uint64_t code)
{
    for (;;) {
        if (code - 1 < table->numbered.count)
            return table->numbered.items[code - 1];
        const struct abbreviation *found = map_get(&table->others, code);
        if (found || table->finished)
            return found;
        table->finished = !read_abbreviation(table);
    }
}
