/* target.h: the machine on which a file is meant to start.
 *
 * It is this machine, with whatever the options replace: its processor, its glibc, its files, or
 * all of them at once by a profile. */
#pragma once

#include "tool/target/loader/binary.h"
#include "tool/target/loader/profile.h"

#define HOST_NAME "this machine"

struct target_options {
    const char *profile, *cpu, *glibc, *root; // each may be NULL
};

struct target_machine {
    const char *name;           // follows "will not start on"
    const struct message *noun; // "this machine", "the server" or "the target"
    struct processor processor;
    bool host_processor;
    const char *kernel;
    bool host_kernel;
    uint64_t page_size;            // or 0
    const char *glibc;             // if stated rather than read from files
    const char *image;             // a container image of its distribution, or NULL
    const char *root;              // the real path of the folder that holds its files, or
    const struct profile *profile; // their description; both NULL for this machine's
    bool foreign; // of another architecture, with nothing to tell what files it has
    const char *library_path, *preload;
    const char *program_path; // PATH; NULL for the usual one
    const char *installed;    // a folder with the files that a package adds to its own; or NULL
    bool bind_now;
    bool has_tunables;                // that change how much static TLS there is
    const char *folder;               // that relative paths start from; NULL for ours
    const struct message *assumption; // what the options leave to this machine, for a note; or NULL
};

bool target_from_options(struct arena *arena, const struct target_options *options,
                         struct target_machine *out, struct error *err);

// This machine, for a program that starts in `folder` with `environment`; NULL is ours for each.
struct target_machine target_of_host(struct arena *arena, char *const *environment,
                                     const char *folder);

// Whether the target has a file at this path, as far as is known.
bool target_has_interpreter(const struct target_machine *target, const char *path);

// A program's own interpreter, or the one that would load a library there.
const char *target_interpreter_for(struct arena *arena, const struct target_machine *target,
                                   const struct elf_binary *binary,
                                   const struct architecture *architecture);

// As it reads from the target's folder, and without any "./" on the way.
const char *target_whole_path(struct arena *arena, const struct target_machine *target,
                              const char *path);

// Where this machine has the file that the package installs at that path of the target's; or NULL.
const char *target_installed_file(struct arena *arena, const struct target_machine *target,
                                  const char *path);
// The reverse, for a path among the package's files that leads to none of them; or NULL.
const char *target_path_beyond_package(struct arena *arena, const struct target_machine *target,
                                       const char *path);

// Whether this machine's system libraries merely stand in for the target's.
static inline bool target_has_other_libraries(const struct target_machine *target)
{
    return target->profile || target->glibc || target->foreign;
}
