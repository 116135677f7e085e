/* dwarf.h: one file's debug info, and the units that it is made of.
 *
 * Nothing is read until an address or a reference leads to it. Damage ends the one question that
 * met it and is noted in `damage`; other units still answer. Addresses are the file's own.
 *
 * Memory: all from the arena given to dwarf_open. Signals: safe. Threads: one at a time. */
#pragma once

#include "engine/base/map.h"
#include "engine/base/sorted.h"
#include "engine/dwarf/constants.h"
#include "engine/elf/content.h"

enum dwarf_section {
    DEBUG_INFO,
    DEBUG_TYPES,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_LINE_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_ADDR,
    DEBUG_LINE,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_LOC,
    DEBUG_LOCLISTS,
    DEBUG_ARANGES,
    DEBUG_CU_INDEX,
    DEBUG_TU_INDEX,
    DEBUG_SECTION_COUNT,
};

// Finds the other files that debug info refers to. Each returns NULL if there is none.
struct dwarf_files {
    // dwz's file of shared entries. The build ID may be empty.
    const struct elf *(*open_supplement)(struct dwarf_files *self, const char *path,
                                         struct bytes build_id);
    const struct elf *(*open_package)(struct dwarf_files *self); // the .dwp
    const struct elf *(*open_split)(struct dwarf_files *self, const char *folder, const char *name);
};

struct dwarf {
    struct arena *arena;
    const struct elf *elf;
    struct dwarf_files *files; // or NULL
    struct content sections[DEBUG_SECTION_COUNT];
    uint64_t code_start, code_end; // a range that starts elsewhere was discarded by the linker
    bool is_split;

    const struct message *damage; // the first that was met
    const char *missing_file;     // the first that was needed and not found

    struct map units, abbreviations, type_units;
    VECTOR(uint64_t) unit_starts; // of .debug_info's first units, in order
    uint64_t next_unit_start;
    range_table listed_ranges, unlisted_ranges; // from .debug_aranges; from the units themselves
    struct dwarf *supplement, *package;
    bool read_listed, read_unlisted, read_type_units, sought_supplement, sought_package;
};

// The sizes by which attribute values are read.
struct encoding {
    uint8_t version, address_size, offset_size;
};

enum language {
    LANGUAGE_C, // and any other that needs nothing special
    LANGUAGE_CPP,
    LANGUAGE_RUST,
    LANGUAGE_GO,
    LANGUAGE_FORTRAN,
    LANGUAGE_ADA,
    LANGUAGE_D,
    LANGUAGE_CRYSTAL,
};

struct dwarf_unit {
    struct dwarf *dwarf;
    struct arena *arena; // for what is worked out about it
    uint64_t offset;
    struct bytes bytes; // from the header on
    uint32_t header_size;
    struct encoding encoding;
    uint8_t type;
    uint64_t id, type_offset; // a split unit's ID, or a type unit's signature and entry
    struct abbreviation_table *abbreviations;

    enum language language;
    uint64_t base_address;
    uint64_t address_base, string_base, ranges_base, locations_base;
    uint64_t package_offset[DEBUG_SECTION_COUNT]; // of this unit's part of each .dwp section

    struct dwarf_unit *skeleton, *split;
    bool sought_split;

    struct line_header *line_header;
    struct line_table *lines;
    struct function_index *functions;
    struct map children, records;
};

// NULL if the file has no debug info.
struct dwarf *dwarf_open(struct arena *arena, const struct elf *elf, struct dwarf_files *files);
// For a .dwo or .dwp file, or a supplement, which belong to `owner`.
struct dwarf *dwarf_open_companion(struct dwarf *owner, const struct elf *elf, bool is_split);

// A second reader of the same sections, for another thread, once they are shared (content.h).
// It has the supplement and the package that `dwarf` has found by now.
struct dwarf *dwarf_view(struct arena *arena, const struct dwarf *dwarf, struct dwarf_files *files);

// Notes the first damage, and returns false. `what` is a PHRASE, so it outlives any view.
bool dwarf_damaged(struct dwarf *dwarf, const struct message *what);

static inline bool dwarf_is_live_code(const struct dwarf *dwarf, uint64_t address)
{
    return address >= dwarf->code_start && address < dwarf->code_end;
}

// Reads the length that begins most records, and sets the size of the offsets inside.
uint64_t dwarf_read_length(struct cursor *c, uint8_t *offset_size);

// `package_offset` is NULL outside a .dwp file.
struct dwarf_unit *dwarf_unit_at(struct dwarf *dwarf, enum dwarf_section section, uint64_t offset,
                                 const uint64_t *package_offset);
// A unit of .debug_info whose bytes the caller has read. The dwarf does not remember it, so it may
// die with `arena`.
struct dwarf_unit *dwarf_unit_over(struct dwarf *dwarf, struct arena *arena, uint64_t offset,
                                   struct bytes bytes);
struct dwarf_unit *dwarf_unit_holding(struct dwarf *dwarf, uint64_t info_offset);
// Walks .debug_info: pass NULL, then each result in turn.
struct dwarf_unit *dwarf_next_unit(struct dwarf *dwarf, const struct dwarf_unit *previous);
struct dwarf_unit *dwarf_type_unit(struct dwarf *dwarf, uint64_t signature);

// What .debug_aranges says; each value is a unit's offset. It may leave units out.
const range_table *dwarf_listed_ranges(struct dwarf *dwarf);

// The units that claim an address; several do where the linker merged code. Returns the count.
size_t dwarf_units_for(struct dwarf *dwarf, uint64_t address, struct dwarf_unit **out,
                       size_t limit);

// The unit that holds the entries: a skeleton's split unit if it can be found, else itself.
struct dwarf_unit *dwarf_full_unit(struct dwarf_unit *unit);
// The unit that holds the lines and addresses.
static inline struct dwarf_unit *dwarf_linked_unit(struct dwarf_unit *unit)
{
    return unit->skeleton ? unit->skeleton : unit;
}

struct dwarf *dwarf_supplement(struct dwarf *dwarf);
struct dwarf *dwarf_package(struct dwarf *dwarf);
struct dwarf_unit *dwarf_package_unit(struct dwarf *package, enum dwarf_section index, uint64_t id);
