/* link_command.h: one run of a linker, read from its command line.
 *
 * It knows GNU ld, gold, lld, mold and Go's linker. It reads up to 100 response files, of
 * 64 MiB in all. */
#pragma once

#include "tool/target/loader/code_needs.h"

struct link_library {
    const char *name; // as after -l
    bool is_static;
};

struct link_command {
    const char *linker; // its executable
    text_list words;    // as it was given them
    const char *const *environment;
    const char *folder;

    const char *output;
    const char *level_option; // "-z x86-64-v3", or NULL
    const char *sysroot, *first_object;
    text_list search_folders;
    VECTOR(struct link_library) libraries;
    bool makes_loadable; // as opposed to an object, or a version text
};

bool is_linker(const char *executable, const char *first_word);

// Fills in the rest from `linker`, `words`, `environment` and `folder`.
void link_command_parse(struct arena *arena, struct link_command *command);

// A path of the command's, as this process spells it: relative, if it is under our folder.
const char *link_command_path(struct arena *arena, const struct link_command *command,
                              const char *path);

typedef VECTOR(struct object_file) object_files;

// The objects and archive members that went into the output, found by linking again into a
// temporary folder. Each one's `member` is its name for a person.
object_files link_command_inputs(struct arena *arena, const struct link_command *command);
