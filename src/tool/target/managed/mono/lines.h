/* lines.h: from an offset in a method's machine code to its IL, and from that to the source.
 *
 * The runtime keeps the first step as sequence points. The second is in a file beside the
 * assembly, an .mdb or a portable PDB, which the process need not have loaded. */
#pragma once

#include "engine/base/arena.h"
#include "tool/target/managed/mono/metadata.h"

struct sequence_points {
    struct bytes bytes;
    bool have_successors; // as they do under a debugger
};

struct source_line {
    const char *file; // or NULL
    unsigned line, column;
};

bool sequence_points_find(struct sequence_points points, uint64_t code_offset, uint32_t *il_offset);
// The last IL offset before the next point. The code between the two may be any of that IL's.
uint32_t sequence_points_last_covered(struct sequence_points points, uint32_t il_offset);
// Whether they decode, and all lie within so much code.
bool sequence_points_fit(struct sequence_points points, uint64_t code_size);

// The MVID of the assembly that it describes. Empty if it is no .mdb that can be read.
struct bytes mdb_mvid(struct bytes mdb);

// Takes a metadata's `packed_pdb`. Empty if it is damaged, or comes to more than 256 MiB.
struct bytes pdb_unpack(struct arena *arena, struct bytes packed);

struct source_line mdb_find_line(struct arena *arena, struct bytes mdb, uint32_t method_row,
                                 uint32_t il_offset);
struct source_line pdb_find_line(struct arena *arena, const struct metadata *pdb,
                                 uint32_t method_row, uint32_t il_offset);
