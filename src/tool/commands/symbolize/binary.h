/* binary.h: the files that a log's frames may be in.
 *
 * A log often gives only a name, so a file that is found may be from another build. Its code can
 * tell: a return address must follow a call. */
#pragma once

#include "engine/base/map.h"
#include "tool/target/symbols/symbolizer.h"

struct log_binary {
    const char *name;
    const char *build_id; // or NULL
    struct symbolizer *symbolizer;
    struct module *module;
    const struct elf *elf;
    const struct arch *arch;
    uint64_t code_start, code_end;
    double call_density; // the chance that an address in its code follows a call; 0 until needed
    bool was_given, was_refused;
    bool lacks_lines; // some of its frames had none
};
typedef VECTOR(struct log_binary *) binary_list;

// What a file's name in the log leads to.
struct log_lookup {
    struct log_binary *binary;
    const char *complaint; // for the user, if there is none
    bool is_other_build;
};

struct log_binaries {
    struct arena *arena;
    struct symbolizer_options options;
    VECTOR(struct symbolizer *) opened;
    binary_list given;         // by the user, then the libraries that those need
    binary_list poorer_copies; // of those, which serve only for their names
    binary_list without_lines; // in the order of their first such frames
    struct map by_name, paths, build_ids, existing;
};

bool binaries_add_given(struct log_binaries *binaries, const char *path, struct error *err);
// Call once, after the last that is given.
void binaries_add_needed(struct log_binaries *binaries);

// Remembers a path or a build ID, which may be NULL, for the module of that base name.
void binaries_learn(struct log_binaries *binaries, const char *path, const char *build_id);

// Another process's log begins, which may be from other builds.
void binaries_forget_build_ids(struct log_binaries *binaries);

// Whether the log has given this file's build ID for `name`, or if that is NULL for its own name.
bool binaries_vouch_for(const struct log_binaries *binaries, const struct log_binary *binary,
                        const char *name);

// Has no binary if there is no such file with that build ID.
struct log_lookup *binaries_find(struct log_binaries *binaries, const char *name,
                                 const char *build_id);

// glibc prints a path with nothing to show where it starts. Gives the end of `text` that is the
// likeliest to be the whole of it, which is no shorter than `last_word`.
const char *binaries_path_ending(struct log_binaries *binaries, const char *text,
                                 const char *last_word);

// These take the file's own addresses.
bool binary_follows_call(const struct log_binary *binary, uint64_t address, struct call *out);
bool binary_is_signal_return(const struct log_binary *binary, uint64_t address);
// Either of those, or just before one, which is what the sanitizers and Android print.
bool binary_may_be_in_trace(const struct log_binary *binary, uint64_t address);
