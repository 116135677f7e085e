/* assembly.h: the file behind an image that the runtime loaded, and its lines.
 *
 * A core leaves mapped assemblies out, and even the runtime's own names point into them. A file
 * stands in only if its MVID is the one that the runtime recorded; failing that, the process's own
 * copy is used if it is there. What is missing is noted once. */
#pragma once

#include "tool/target/managed/mono/lines.h"
#include "tool/target/managed/mono/runtime.h"

struct assembly {
    const char *path; // as the process saw it; or NULL
    char guid[GUID_TEXT_SIZE];
    uint64_t address, size; // of the whole file in the process
    struct bytes bytes;     // empty if it is missing, or was made by Reflection.Emit
    struct metadata metadata;

    struct map types; // by token
    struct bytes mdb;
    struct metadata *pdb;
    bool sought_lines, lacks_lines;
};

// NULL unless there is a MonoImage at the address.
struct assembly *assembly_of(struct mono *mono, uint64_t image);

// The loaded assembly with this simple name, and this GUID unless that is NULL. Or NULL.
struct assembly *assembly_named(struct mono *mono, const char *name, const char *guid);

// A string in the process, which may lie in the assembly's file. NULL if it cannot be read.
const char *assembly_string(struct mono *mono, const struct assembly *assembly, uint64_t address);

struct source_line assembly_line(struct mono *mono, struct assembly *assembly, uint32_t method_row,
                                 uint32_t il_offset);
