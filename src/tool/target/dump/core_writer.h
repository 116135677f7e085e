/* core_writer.h: lays out an ELF core of a snapshot, as the kernel's are laid out.
 *
 * The caller chooses the memory, and writes it: core_of_process.h all of it, and core_pages.h some.
 */
#pragma once

#include "engine/base/error.h"
#include "engine/elf/elf.h"
#include "engine/unwind/snapshot.h"

struct core_plan {
    const struct snapshot *snapshot;
    VECTOR(struct elf_segment) pieces; // in order; each has its address, sizes and flags
    VECTOR(struct mapping) files;      // where a debugger may read a file for what the core lacks
    struct bytes own_note;             // see core_own_note.h; or empty

    // Set by core_plan_lay_out, as is each piece's offset. The pieces follow the front, end to end.
    struct bytes front;
    uint64_t size;
};

bool core_plan_lay_out(struct arena *arena, struct core_plan *plan, struct error *err);

void core_put_uint(struct writer *out, uint64_t value, unsigned size);

static inline bool mapping_is_file(const struct mapping *mapping)
{
    return mapping->path && mapping->path[0] != '[';
}
