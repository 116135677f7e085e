#include "engine/dwarf/die.h"

enum { MAX_INHERITANCE = 16 };

static struct cursor cursor_from(const struct dwarf_unit *unit, const uint8_t *position)
{
    return (struct cursor){.pos = position, .end = unit->bytes.data + unit->bytes.size};
}

// The null die also stands for the zero that ends a list of siblings; only that has a `start`.
static struct die read_die(struct dwarf_unit *unit, const uint8_t *start)
{
    if (!start)
        return (struct die){0};
    struct cursor c = cursor_from(unit, start);
    uint64_t code = cursor_uleb(&c);
    if (c.failed)
        return (struct die){0};
    struct die die = {.unit = unit, .start = start, .attributes = c.pos};
    if (code && !(die.abbreviation = abbreviation_find(unit->abbreviations, code))) {
        dwarf_damaged(unit->dwarf, PHRASE("dwarf-no-abbreviation", "an entry has no abbreviation"));
        return (struct die){0};
    }
    return die;
}

struct die die_at(struct dwarf_unit *unit, uint64_t offset_in_unit)
{
    if (!unit || offset_in_unit < unit->header_size || offset_in_unit >= unit->bytes.size)
        return (struct die){0};
    return read_die(unit, unit->bytes.data + offset_in_unit);
}

struct die die_root(struct dwarf_unit *unit)
{
    return die_at(unit, unit ? unit->header_size : 0);
}

// NULL if the attributes run past the unit.
static const uint8_t *after_attributes(struct die die)
{
    struct cursor c = cursor_from(die.unit, die.attributes);
    abbreviation_skip(die.abbreviation, die.abbreviation->end, die.unit->encoding, &c);
    if (c.failed)
        dwarf_damaged(die.unit->dwarf,
                      PHRASE("dwarf-entry-overruns", "an entry runs past its unit"));
    return c.failed ? NULL : c.pos;
}

static bool is_unit_reference(unsigned form)
{
    return form >= DW_FORM_ref1 && form <= DW_FORM_ref_udata;
}

// Where DW_AT_sibling points, if it points onward.
static const uint8_t *stated_sibling(struct die die)
{
    if (!die.abbreviation->has_sibling)
        return NULL;
    struct attribute sibling = die_attribute(die, DW_AT_sibling);
    struct bytes unit = die.unit->bytes;
    bool onward = sibling.number < unit.size && unit.data + sibling.number > die.start;
    return is_unit_reference(sibling.form) && onward ? unit.data + sibling.number : NULL;
}

static const uint8_t *after_children(struct die die)
{
    for (size_t depth = 0;;) {
        const uint8_t *next = die_exists(die) ? stated_sibling(die) : die.attributes;
        if (!die_exists(die)) {
            depth--;
        } else if (!next) {
            next = after_attributes(die);
            depth += die.abbreviation->has_children;
        }
        if (depth == 0 || !(die = read_die(die.unit, next)).start)
            return depth ? NULL : next;
    }
}

struct die die_first_child(struct die die)
{
    if (!die_exists(die) || !die.abbreviation->has_children)
        return (struct die){0};
    return read_die(die.unit, after_attributes(die));
}

struct die die_next_sibling(struct die die)
{
    return die_exists(die) ? read_die(die.unit, after_children(die)) : die;
}

bool die_walk_next(struct die_walk *walk, bool enter_children)
{
    if (enter_children && die_exists(walk->at) && walk->at.abbreviation->has_children) {
        walk->at = die_first_child(walk->at);
        walk->depth++;
    } else if (walk->depth > 0) {
        walk->at = die_next_sibling(walk->at);
    }
    while (!die_exists(walk->at) && walk->at.start && --walk->depth > 0)
        walk->at = read_die(walk->at.unit, walk->at.attributes);
    return walk->depth > 0 && die_exists(walk->at);
}

bool die_scan_next(struct die_scan *scan)
{
    struct dwarf_unit *unit = scan->unit;
    struct cursor c = cursor_from(unit, scan->next ? scan->next : die_root(unit).start);
    size_t depth = scan->next_depth;
    const uint8_t *sibling = scan->skims && scan->next ? stated_sibling(scan->at) : NULL;
    if (sibling) {
        c.pos = sibling;
        depth = scan->depth;
    }
    size_t shallowest = depth;
    while (c.pos && cursor_left(&c)) {
        const uint8_t *start = c.pos;
        uint64_t code = cursor_uleb(&c);
        if (code == 0) {
            if (depth-- <= 1)
                return false;
            shallowest = min_u64(shallowest, depth);
            continue;
        }
        const struct abbreviation *abbreviation = abbreviation_find(unit->abbreviations, code);
        if (!abbreviation)
            return dwarf_damaged(unit->dwarf,
                                 PHRASE("dwarf-no-abbreviation", "an entry has no abbreviation"));
        const uint8_t *attributes = c.pos;
        if (scan->skims && abbreviation->has_sibling && !abbreviation->is_call && depth > 0 &&
            abbreviation->tag != DW_TAG_namespace &&
            (sibling = stated_sibling((struct die){unit, start, attributes, abbreviation}))) {
            c.pos = sibling;
            continue;
        }
        abbreviation_skip(abbreviation, abbreviation->end, unit->encoding, &c);
        if (abbreviation->is_call && !c.failed) {
            *scan = (struct die_scan){
                .unit = unit,
                .skims = scan->skims,
                .at = {unit, start, attributes, abbreviation},
                .depth = depth,
                .shallowest = shallowest,
                .next = c.pos,
                .next_depth = depth + abbreviation->has_children,
            };
            return true;
        }
        depth += abbreviation->has_children;
    }
    return c.failed && dwarf_damaged(unit->dwarf,
                                     PHRASE("dwarf-entry-overruns", "an entry runs past its unit"));
}

typedef VECTOR(uint64_t) entry_offsets;

// The last child that starts at or before `offset`. The list is kept, since a unit's root may have
// a great many children and be asked about each of them.
static struct die child_before(struct die parent, uint64_t offset)
{
    struct dwarf_unit *unit = parent.unit;
    entry_offsets *children = map_get(&unit->children, (uintptr_t)parent.start);
    if (!children) {
        children = arena_new(unit->arena, entry_offsets);
        if (!children || !map_put(unit->arena, &unit->children, (uintptr_t)parent.start, children))
            return (struct die){0};
        die_for_each_child (child, parent)
            vector_push(unit->arena, children, die_offset(child));
    }
    size_t before = count_keys_up_to(children->items, children->count, sizeof(uint64_t), offset);
    return before ? die_at(unit, children->items[before - 1]) : (struct die){0};
}

size_t die_ancestors(struct die die, struct die *out, size_t limit)
{
    struct die candidate = die_root(die.unit);
    for (size_t count = 0; die_exists(candidate); count++) {
        candidate = child_before(candidate, die_offset(die));
        if (die_same(candidate, die))
            return count;
        if (count == limit)
            break;
        out[count] = candidate;
    }
    return 0;
}

struct attribute die_attribute_by_spec(const struct die *die, const struct attribute_spec *spec)
{
    struct dwarf_unit *unit = die->unit;
    struct cursor c = cursor_from(unit, die->attributes);
    abbreviation_skip(die->abbreviation, spec->place, unit->encoding, &c);
    if (spec->size > 0 && cursor_left(&c) >= 8) // the usual case, in one load
        return (struct attribute){
            .unit = unit, .form = spec->form, .number = zero_extend(cursor_u64(&c), spec->size)};
    struct cursor rest = c;
    struct attribute value = form_read(&rest, spec->form, unit->encoding);
    if (value.form == DW_FORM_implicit_const)
        value.number = (uint64_t)spec->constant;
    value.unit = unit;
    return rest.failed ? (struct attribute){0} : value;
}

struct die die_inherits_from(struct die die)
{
    return attribute_die(die_either(die, DW_AT_abstract_origin, DW_AT_specification));
}

struct attribute die_inherited(struct die die, unsigned name)
{
    struct attribute value = die_attribute(die, name);
    for (int i = 0; !value.form && i < MAX_INHERITANCE && die_exists(die = die_inherits_from(die));
         i++)
        value = die_attribute(die, name);
    return value;
}

struct die die_origin(struct die die)
{
    for (int i = 0; i < MAX_INHERITANCE; i++) {
        struct die origin = attribute_die(die_attribute(die, DW_AT_abstract_origin));
        if (!die_exists(origin))
            break;
        die = origin;
    }
    return die;
}

struct die die_declaration(struct die die)
{
    struct die earlier;
    for (int i = 0; i < MAX_INHERITANCE && die_exists(earlier = die_inherits_from(die)); i++)
        die = earlier;
    return die;
}

const char *die_name(struct die die)
{
    return attribute_string(die_inherited(die, DW_AT_name));
}

const char *die_linkage_name(struct die die)
{
    const char *name = attribute_string(die_inherited(die, DW_AT_linkage_name));
    return name ? name : attribute_string(die_inherited(die, DW_AT_MIPS_linkage_name));
}

struct die die_type(struct die die)
{
    return attribute_die(die_inherited(die, DW_AT_type));
}

// One entry of a table of offsets or addresses.
static bool read_indexed(struct content *table, uint64_t base, uint64_t index, unsigned size,
                         uint64_t *out)
{
    struct cursor c = content_cursor(table, base + index * size, size);
    *out = cursor_uint(&c, size);
    return !c.failed;
}

static const char *string_in(struct dwarf *dwarf, enum dwarf_section section, uint64_t offset)
{
    const char *text = dwarf ? content_string(&dwarf->sections[section], offset) : NULL;
    if (dwarf && !text)
        dwarf_damaged(dwarf, PHRASE("dwarf-bad-name", "a name lies outside its section"));
    return text;
}

const char *attribute_string(struct attribute attribute)
{
    struct dwarf_unit *unit = attribute.unit;
    uint64_t offset;
    switch (attribute.form) {
    case DW_FORM_string:
        return (const char *)attribute.block.data;
    case DW_FORM_strp:
        return string_in(unit->dwarf, DEBUG_STR, attribute.number);
    case DW_FORM_line_strp:
        return string_in(unit->dwarf, DEBUG_LINE_STR, attribute.number);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return string_in(dwarf_supplement(unit->dwarf), DEBUG_STR, attribute.number);
    case DW_FORM_strx:
    case DW_FORM_strx1 ... DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        if (!read_indexed(&unit->dwarf->sections[DEBUG_STR_OFFSETS], unit->string_base,
                          attribute.number, unit->encoding.offset_size, &offset))
            return NULL;
        return string_in(unit->dwarf, DEBUG_STR, offset);
    default:
        return NULL;
    }
}

bool dwarf_indexed_address(struct dwarf_unit *unit, uint64_t index, uint64_t *out)
{
    struct dwarf_unit *linked = dwarf_linked_unit(unit);
    return read_indexed(&linked->dwarf->sections[DEBUG_ADDR], linked->address_base, index,
                        linked->encoding.address_size, out);
}

bool attribute_address(struct attribute attribute, uint64_t *out)
{
    *out = attribute.number;
    switch (attribute.form) {
    case DW_FORM_addr:
        return true;
    case DW_FORM_addrx:
    case DW_FORM_addrx1 ... DW_FORM_addrx4:
    case DW_FORM_GNU_addr_index:
        return dwarf_indexed_address(attribute.unit, attribute.number, out);
    default:
        return false;
    }
}

bool attribute_constant(struct attribute attribute, uint64_t *out)
{
    *out = attribute.number;
    switch (attribute.form) {
    case DW_FORM_data1:
    case DW_FORM_data2:
    case DW_FORM_data4:
    case DW_FORM_data8:
    case DW_FORM_sdata:
    case DW_FORM_udata:
    case DW_FORM_implicit_const:
        return true;
    default:
        return false;
    }
}

static struct die die_in_file(struct dwarf *dwarf, uint64_t offset)
{
    struct dwarf_unit *unit = dwarf ? dwarf_unit_holding(dwarf, offset) : NULL;
    return die_at(unit, unit ? offset - unit->offset : 0);
}

struct die attribute_die(struct attribute attribute)
{
    struct dwarf_unit *unit = attribute.unit;
    if (is_unit_reference(attribute.form))
        return die_at(unit, attribute.number);
    switch (attribute.form) {
    case DW_FORM_ref_addr:
        if (attribute.number - unit->offset < unit->bytes.size && unit->type != DW_UT_type)
            return die_at(unit, attribute.number - unit->offset);
        return die_in_file(unit->dwarf, attribute.number);
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
    case DW_FORM_GNU_ref_alt:
        return die_in_file(dwarf_supplement(unit->dwarf), attribute.number);
    case DW_FORM_ref_sig8:
        unit = dwarf_type_unit(unit->dwarf, attribute.number);
        return die_at(unit, unit ? unit->type_offset : 0);
    default:
        return (struct die){0};
    }
}
