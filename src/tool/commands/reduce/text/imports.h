/* imports.h: which file of the project each import names, and what that lets a file see. */
#pragma once

#include "engine/base/map.h"
#include "tool/commands/reduce/text/outline.h"

struct import {
    uint32_t unit;
    uint32_t target; // a file
    bool binds;      // it brings in names, rather than the file's whole text
};

struct imports {
    const struct outline *outline;
    VECTOR(struct import) all; // in the order of their units
    uint32_t *first;           // for each file and one more: where its imports start in `all`
    uint32_t *importer;        // for each file: the one on its shortest route from the command
    struct map routes;
};

struct imports imports_find(struct arena *arena, const struct outline *outline);

// For each file, the one before it on the shortest chain of imports from `file`. That is `file`
// for itself, and NONE where no chain leads. NULL in a project of too many files.
const uint32_t *import_routes(struct arena *arena, struct imports *imports, uint32_t file);

// A file's base name up to its first dot, or its folder's if it is an index such as mod.rs.
struct bytes module_name(const char *path);
