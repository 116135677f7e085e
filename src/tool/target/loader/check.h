/* check.h: will a file start on a target, and if not, whose fault is it? The file is never run.
 *
 * Limits: folders are followed 64 deep, and links within them are not followed. */
#pragma once

#include "engine/base/map.h"
#include "tool/target/loader/binary.h"
#include "tool/target/loader/target.h"

struct checker {
    struct arena *arena; // holds the results
    const struct target_machine *target;
    size_t jobs;
    bool skip_instructions;
    bool link_is_known;    // so that a mark's culprit need not be inferred
    const char *file_name; // what a problem with instructions calls the file; NULL for "it"

    struct map scanned; // each library's code_needs, by its identity
    bool knows_toolchain;
    const char *marked_start_files[ISA_TOP_LEVEL + 2]; // by level
};

// Adds a result for a program, library, object or archive, or for each of them under a folder.
void check_path(struct checker *checker, const char *path, struct check_results *out);

// NULL if it is not such a file, with the line that says what it is instead in *why.
struct diagnosis *check_file(struct checker *checker, const char *path, const struct message **why);
