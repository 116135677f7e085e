#include "engine/dwarf/record.h"

#include "engine/base/text.h"
#include "engine/dwarf/type.h"

enum { MAX_MEMBERS = 16384, MAX_BASE_VISITS = 32 };

static void place_bit_field(struct dwarf_member *member, uint64_t bits)
{
    struct attribute from_top = die_attribute(member->die, DW_AT_bit_offset); // before DWARF 4
    uint64_t first = die_attribute(member->die, DW_AT_data_bit_offset).number;
    if (from_top.form)
        first = die_attribute(member->die, DW_AT_byte_size).number * 8 - from_top.number - bits;
    member->offset += (uint64_t)((int64_t)first >> 3);
    member->bit_offset = first % 8;
    member->bit_size = (uint8_t)min_u64(bits, UINT8_MAX);
}

bool dwarf_member_of(struct die die, struct dwarf_member *out)
{
    unsigned tag = die_tag(die);
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
        die_attribute(die, DW_AT_declaration).form)
        return false;
    struct attribute location = die_attribute(die, DW_AT_data_member_location);
    *out = (struct dwarf_member){.name = die_name(die),
                                 .die = die,
                                 .type = die_type(die),
                                 .offset = location.number,
                                 .is_base = tag == DW_TAG_inheritance};
    if (location.block.data) { // DWARF 2 spells the constant as an addition
        struct cursor c = cursor_over(location.block);
        bool is_addition = cursor_u8(&c) == DW_OP_plus_uconst;
        out->offset = cursor_uleb(&c);
        out->is_virtual = !is_addition || c.failed || cursor_left(&c);
    }
    uint64_t bits = die_attribute(die, DW_AT_bit_size).number;
    if (bits)
        place_bit_field(out, bits);
    return true;
}

static void note_method(struct dwarf_record *record, struct die method)
{
    const char *name = attribute_string(die_attribute(method, DW_AT_name));
    record->has_call_operator |= text_starts_with(name, "operator()");
    record->has_destructor |= text_starts_with(name, "~") &&
                              !die_attribute(method, DW_AT_artificial).form &&
                              !die_attribute(method, DW_AT_defaulted).number;
}

static void read_record(struct dwarf_record *record, struct die type)
{
    struct arena *arena = type.unit->arena;
    die_for_each_child (child, type) {
        struct dwarf_member member;
        unsigned tag = die_tag(child);
        if (tag == DW_TAG_subprogram) {
            note_method(record, child);
        } else if (tag == DW_TAG_template_type_parameter ||
                   tag == DW_TAG_template_value_parameter) {
            vector_push(arena, &record->arguments, child);
        } else if (tag == DW_TAG_GNU_template_parameter_pack) {
            die_for_each_child (argument, child)
                vector_push(arena, &record->arguments, argument);
        } else if (tag == DW_TAG_variant_part) {
            record->variant_part = child;
        } else if (dwarf_member_of(child, &member)) {
            if (text_starts_with(member.name, "_vptr") &&
                die_attribute(child, DW_AT_artificial).form)
                record->has_vtable_pointer = true;
            else if (record->members.count < MAX_MEMBERS)
                vector_push(arena, &record->members, member);
        }
    }
}

struct dwarf_record *dwarf_record_of(struct die resolved)
{
    static struct dwarf_record none = {.sought_presenter = true};
    if (!type_is_record(resolved))
        return &none;
    struct dwarf_unit *unit = resolved.unit;
    struct dwarf_record *record = map_get(&unit->records, (uintptr_t)resolved.start);
    if (record)
        return record;
    record = arena_new(unit->arena, struct dwarf_record);
    if (!record || !map_put(unit->arena, &unit->records, (uintptr_t)resolved.start, record))
        return &none;
    read_record(record, resolved);
    return record;
}

static struct die argument_at(struct die resolved, size_t index)
{
    const dies *arguments = &dwarf_record_of(resolved)->arguments;
    return index < arguments->count ? arguments->items[index] : (struct die){0};
}

struct die record_type_argument(struct die resolved, size_t index)
{
    return die_type(argument_at(resolved, index));
}

bool record_value_argument(struct die resolved, size_t index, uint64_t *out)
{
    return attribute_constant(die_attribute(argument_at(resolved, index), DW_AT_const_value), out);
}

static struct die inner_type(struct die resolved, const char *name, int *budget)
{
    if (!type_is_record(resolved) || --*budget < 0)
        return (struct die){0};
    die_for_each_child (child, resolved)
        if ((die_tag(child) == DW_TAG_typedef || type_is_record(child)) &&
            text_equal(die_name(child), name))
            return child;
    struct die found = {0};
    vector_for_each (member, &dwarf_record_of(resolved)->members)
        if (member->is_base && !die_exists(found))
            found = inner_type(type_resolve(member->type), name, budget);
    return found;
}

struct die record_inner_type(struct die resolved, const char *name)
{
    return inner_type(resolved, name, &(int){MAX_BASE_VISITS});
}
