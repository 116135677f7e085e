/* examine_options.h: where to look for a snapshot's files, and how much to report. */
#pragma once

#include "engine/base/error.h"
#include "engine/report/report.h"
#include "engine/unwind/snapshot.h"
#include "tool/target/symbols/remedy.h"

struct print_options {
    text_list expressions;
    uint64_t thread; // its ID; 0 for the first
    uint64_t frame;  // its number plus 1; 0 to search outwards
};

struct examine_options {
    const char *exe;      // stands in for the main program's file
    const char *sysroot;  // holds the files of the machine that the snapshot came from
    const char *perf_map; // names JIT code, instead of the map named after the pid
    text_list debug_dirs, source_dirs;
    bool full; // adds locals, registers and mappings
    bool no_cache;
    bool is_glance; // fetches nothing, and leaves the debug info of the system's libraries unread
    struct print_options print;
    // For a bundle, these stand in for debuginfod and for the package database. Otherwise NULL.
    const char *(*fetch)(struct arena *arena, bool debug_info, struct bytes build_id,
                         const char *module_path);
    struct package_origin (*find_origin)(struct arena *arena, const char *root, const char *path);
};

// The type of examine(), which a bundle is recorded and replayed through.
typedef struct report_process *examiner(struct arena *arena, const struct snapshot *snapshot,
                                        const struct examine_options *options, struct error *err);
