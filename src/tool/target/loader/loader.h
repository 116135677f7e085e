/* loader.h: which files the dynamic loader would load, worked out by its rules without running it.
 *
 * For glibc the order is RPATH (up the chain of loaders, unless there is a RUNPATH),
 * LD_LIBRARY_PATH, RUNPATH, ld.so.cache and the built-in folders, each with its glibc-hwcaps.
 * For musl it is LD_LIBRARY_PATH, both kinds of path up the chain, and its path file.
 *
 * Limits: 2,048 objects, and some 30,000 folders tried in all. */
#pragma once

#include "tool/target/loader/binary.h"
#include "tool/target/loader/target.h"

// A path on the target, or one here whose file is to be copied there along with the program.
struct load_path {
    const char *path;
    bool travels;
};

// The list by which a library was found, if it was neither the system's search nor a whole path.
struct library_source {
    enum library_list { LIST_NONE, LIST_RPATH, LIST_LIBRARY_PATH, LIST_RUNPATH, LIST_PRELOAD } list;
    const struct loaded *owner; // of an RPATH or a RUNPATH
};

struct loaded {
    const struct elf_binary *binary; // NULL for a library that only a profile tells of
    const char *path;                // to show
    text_list aliases;               // the names under which it was asked for
    struct load_path origin;
    const struct loaded *needed_by; // NULL for the file itself
    bool system;                    // the target's distribution supplies it
    bool stand_in;                  // `binary` is this machine's copy, not the target's
    const struct profile_library *listed;
    struct library_source source;
    const struct loaded *resident; // the host has it already, and this is the host's record
    bool is_opened;                // a process loaded it after its start
};

typedef VECTOR(struct loaded *) loaded_list;

struct missing_library {
    const char *name;
    const struct loaded *needed_by;
    const struct message *rejected; // why a file of that name would not do; or NULL
    bool may_be_there;              // the profile does not cover all the places searched
    bool damaged;                   // the rejected file ended the search
};

struct load {
    const struct architecture *architecture;
    bool dynamic, musl;
    bool is_secure;
    bool gave_up;                            // at a limit, so there may be more
    const char *interpreter;                 // its own, or for a library the one that would load it
    const struct message *interpreter_fault; // NULL if it is sound
    const char *glibc;                       // the loader's version; NULL if unknown or not glibc
    loaded_list objects;                     // the file itself first
    VECTOR(struct missing_library) missing;
    const struct load *host; // the program that the file is loaded into; or NULL
    struct loader *loader;
};

// `real` is where the file is once links are followed; `path` is what to call it. `is_secure` is
// AT_SECURE: the program gains privileges, so the loader distrusts its surroundings.
struct load load_on_target(struct arena *arena, const struct target_machine *target,
                           const struct elf_binary *binary, const char *path, struct load_path real,
                           bool is_secure);

// As dlopen does. The host is dynamic, and of the file's architecture.
struct load load_into_host(struct arena *arena, const struct target_machine *target,
                           const struct load *host, const struct elf_binary *binary,
                           const char *path, struct load_path real);

// Makes the libraries of a program's load those that its process really has, in their order.
void load_follow_process(struct load *load, const text_list *paths);

// What `asker` would get for a name that is not loaded yet. If that is NULL, *missing says why.
const struct loaded *load_search(const struct load *load, const struct loaded *asker,
                                 const char *name, struct missing_library *missing);
// Every library of that name along the same search.
loaded_list load_copies(const struct load *load, const struct loaded *asker, const char *name);

// NULL if no object answers to the name.
const struct loaded *load_find(const struct load *load, const char *name);

// Whether the loader is glibc's, and of this version or (perhaps) later.
bool load_glibc_since(const struct load *load, const char *version);
