/* check.h: will a file start on a target, and if not, whose fault is it? The file is never run. */
#pragma once

#include "engine/base/map.h"
#include "tool/target/loader/loader.h"

// Why glibc's loader turned something down. It is a fact, which the model only has to explain.
struct loader_complaint {
    enum complaint_kind {
        COMPLAINT_NONE,
        COMPLAINT_FILE, // any other
        COMPLAINT_VERSION,
        COMPLAINT_SYMBOL,
        COMPLAINT_STATIC_TLS,
        COMPLAINT_STACK,
    } kind;
    const char *object; // a library's path or name
    const char *detail; // the version or the symbol; otherwise the loader's words
};

struct checker {
    struct arena *arena; // holds the results
    const struct target_machine *target;
    size_t jobs;
    bool skip_instructions;
    bool link_is_known;    // so that a mark's culprit need not be inferred
    const char *file_name; // what a problem with instructions calls the file; NULL for "it"

    const struct load *host;           // libraries are checked as its plugins; or NULL
    struct loader_complaint complaint; // what the host's real loader said of them, if anything
    const struct unpacked *package;    // that the files came out of; or NULL

    unsigned script_depth;
    struct map interpreters; // the diagnosis of each, by the hash of its path
    struct map scanned;      // each library's code_needs, by its identity
    bool knows_toolchain;
    const char *marked_start_files[ISA_TOP_LEVEL + 2]; // by level
};

// Of a program, script, library, object or static archive. NULL if it is not such a file, with the
// line that says what it is instead in *why.
struct diagnosis *check_file(struct checker *checker, const char *path, const struct message **why);

// What a program loads as it starts, to be a checker's host. NULL if it cannot load a library.
struct load *check_load_host(const struct checker *checker, const char *path,
                             const struct message **why);
