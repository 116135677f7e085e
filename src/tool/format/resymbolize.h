/* resymbolize.h: gives names and lines to a saved report that was made without them, and signs it
 * again.
 *
 * A frame has its module's build ID and its offset, which is all that it takes. Debug info is found
 * by build ID alone, so a redacted report is finished like any other. What was in the crashed
 * process's memory, such as arguments, cannot be had. */
#pragma once

#include "engine/base/map.h"
#include "engine/module/module.h"
#include "tool/format/json_dom.h"
#include "tool/support/reused_arena.h"

// Set `arena` and `search`. Each build is looked for once.
struct resymbolizer {
    struct arena *arena;
    struct file_search search;
    struct map modules, debug_dir_files; // by build ID
    struct reused_arena scratch;
    bool has_listed_debug_dirs;
};

// Finishes, in place, every report that the document is or holds.
void resymbolize_document(struct resymbolizer *resymbolizer, json_t *document);
