#include "engine/dwarf/type.h"

enum { MAX_TYPE_STEPS = 64 };

struct die type_resolve(struct die type)
{
    for (int i = 0; i < MAX_TYPE_STEPS; i++) {
        struct die in_type_unit = attribute_die(die_attribute(type, DW_AT_signature));
        switch (die_tag(type)) {
        case DW_TAG_typedef:
        case DW_TAG_const_type:
        case DW_TAG_volatile_type:
        case DW_TAG_restrict_type:
        case DW_TAG_atomic_type:
        case DW_TAG_immutable_type:
        case DW_TAG_packed_type:
        case DW_TAG_subrange_type:
            type = die_type(type);
            break;
        default:
            if (!die_exists(in_type_unit))
                return type;
            type = in_type_unit;
        }
    }
    return (struct die){0};
}

bool type_is_pointer(struct die resolved)
{
    unsigned tag = die_tag(resolved);
    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
           tag == DW_TAG_rvalue_reference_type;
}

bool type_is_record(struct die resolved)
{
    unsigned tag = die_tag(resolved);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

bool type_is_character(struct die type)
{
    type = type_resolve(type);
    uint64_t encoding = die_attribute(type, DW_AT_encoding).number;
    return die_tag(type) == DW_TAG_base_type && die_attribute(type, DW_AT_byte_size).number == 1 &&
           (encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char ||
            encoding == DW_ATE_UTF);
}

bool subrange_count(struct die subrange, uint64_t *out)
{
    if (attribute_constant(die_attribute(subrange, DW_AT_count), out))
        return true;
    struct attribute lower = die_attribute(subrange, DW_AT_lower_bound);
    enum language language = subrange.unit->language;
    uint64_t first = language == LANGUAGE_FORTRAN || language == LANGUAGE_ADA;
    if ((lower.form && !attribute_constant(lower, &first)) ||
        !attribute_constant(die_attribute(subrange, DW_AT_upper_bound), out))
        return false;
    *out = *out - first + 1;
    return true;
}

uint64_t type_size(struct die type)
{
    uint64_t elements = 1, size;
    for (int i = 0; i < MAX_TYPE_STEPS; i++, type = die_type(type)) {
        if (die_tag(type) != DW_TAG_subrange_type)
            type = type_resolve(type);
        if (attribute_constant(die_attribute(type, DW_AT_byte_size), &size))
            return elements * size;
        if (type_is_pointer(type) || die_tag(type) == DW_TAG_unspecified_type)
            return elements * type.unit->encoding.address_size;
        if (!die_exists(type))
            break;
        if (die_tag(type) != DW_TAG_array_type)
            continue;
        die_for_each_child (subrange, type)
            elements *= subrange_count(subrange, &size) ? size : 0;
    }
    return 0;
}
