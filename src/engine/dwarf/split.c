// Split DWARF: from a skeleton unit to its entries in a .dwo file or a .dwp package.
#include "engine/dwarf/die.h"

// A package's index names its columns by numbers that changed between GNU's version 2 and 5.
static int section_of_column(uint32_t version, uint32_t column)
{
    switch (column) {
    case 1:
        return DEBUG_INFO;
    case 2:
        return DEBUG_TYPES;
    case 3:
        return DEBUG_ABBREV;
    case 5:
        return version == 2 ? DEBUG_LOC : DEBUG_LOCLISTS;
    case 6:
        return DEBUG_STR_OFFSETS;
    case 8:
        return version == 2 ? -1 : DEBUG_RNGLISTS;
    default:
        return -1;
    }
}

static uint64_t table_entry(struct bytes table, uint64_t index, unsigned size)
{
    struct cursor c = cursor_at(table, index * size);
    return cursor_uint(&c, size);
}

struct dwarf_unit *dwarf_package_unit(struct dwarf *package, enum dwarf_section index, uint64_t id)
{
    struct cursor c = content_cursor(&package->sections[index], 0, UINT64_MAX);
    uint32_t version = cursor_u32(&c);
    uint64_t column_count = cursor_u32(&c), row_count = cursor_u32(&c), slots = cursor_u32(&c);
    struct bytes ids = cursor_bytes(&c, slots * 8), rows = cursor_bytes(&c, slots * 4);
    struct bytes columns = cursor_bytes(&c, column_count * 4);
    struct bytes offsets = cursor_bytes(&c, column_count * row_count * 4);
    if (c.failed || (version != 2 && version != 5))
        return NULL;

    uint64_t mask = slots - 1, slot = id & mask, row = 0;
    for (uint64_t probes = 0; probes < slots && !row; probes++) {
        if (table_entry(rows, slot, 4) == 0)
            return NULL;
        row = table_entry(ids, slot, 8) == id ? table_entry(rows, slot, 4) : 0;
        slot = (slot + ((id >> 32 & mask) | 1)) & mask;
    }
    if (row == 0 || row > row_count)
        return NULL;

    uint64_t package_offset[DEBUG_SECTION_COUNT] = {0};
    for (uint64_t i = 0; i < column_count; i++) {
        int section = section_of_column(version, (uint32_t)table_entry(columns, i, 4));
        if (section >= 0)
            package_offset[section] = table_entry(offsets, (row - 1) * column_count + i, 4);
    }
    enum dwarf_section home = index == DEBUG_TU_INDEX && version == 2 ? DEBUG_TYPES : DEBUG_INFO;
    return dwarf_unit_at(package, home, package_offset[home], package_offset);
}

struct dwarf *dwarf_package(struct dwarf *dwarf)
{
    if (!dwarf->sought_package && dwarf->files)
        dwarf->package =
            dwarf_open_companion(dwarf, dwarf->files->open_package(dwarf->files), true);
    dwarf->sought_package = true;
    return dwarf->package;
}

static struct dwarf_unit *find_split(struct dwarf_unit *skeleton, const char *name)
{
    struct dwarf *dwarf = skeleton->dwarf, *package = dwarf_package(dwarf);
    struct dwarf_unit *unit =
        package ? dwarf_package_unit(package, DEBUG_CU_INDEX, skeleton->id) : NULL;
    if (unit)
        return unit;

    const char *folder = attribute_string(die_attribute(die_root(skeleton), DW_AT_comp_dir));
    struct dwarf *file =
        dwarf_open_companion(dwarf, dwarf->files->open_split(dwarf->files, folder, name), true);
    // A file from another build has another ID, and would give wrong names.
    while (file && (unit = dwarf_next_unit(file, unit)))
        if (unit->type != DW_UT_type && unit->id == skeleton->id)
            return unit;
    return NULL;
}

struct dwarf_unit *dwarf_full_unit(struct dwarf_unit *unit)
{
    if (!unit->sought_split && unit->dwarf->files) {
        unit->sought_split = true;
        const char *name =
            attribute_string(die_either(die_root(unit), DW_AT_dwo_name, DW_AT_GNU_dwo_name));
        unit->split = name ? find_split(unit, name) : NULL;
        if (unit->split) {
            unit->split->skeleton = unit;
            unit->split->base_address = unit->base_address;
        } else if (name && !unit->dwarf->missing_file) {
            unit->dwarf->missing_file = name;
        }
    }
    return unit->split ? unit->split : unit;
}
