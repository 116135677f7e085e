/* line_program.h: a unit's line table, read row by row, and the files that it names.
 *
 * Of several rows at one address only the last is given, which describes the instruction there.
 * What the linker discarded is passed over.
 *
 * Signals: safe. */
#pragma once

#include "engine/dwarf/die.h"

struct line_row {
    uint64_t address;
    uint32_t line, file, column, discriminator;
};

struct line_program {
    struct line_row row; // the current one, which covers [row.address, end)
    uint64_t end;
    bool begins_sequence;
    uint64_t lowest, highest; // the caller may set them, to be spared rows that lie outside

    const struct line_header *header;
    struct cursor code;
    struct line_row ahead, next;
    enum { BETWEEN_SEQUENCES, BEGINNING_SEQUENCE, IN_SEQUENCE, IN_DISCARDED_SEQUENCE } state;
};

struct line_program line_program_start(struct dwarf_unit *unit);
bool line_program_next(struct line_program *program);

// A file that a row or an attribute names by number, joined with its folders; or NULL.
const char *dwarf_file_path(struct dwarf_unit *unit, uint64_t index);
