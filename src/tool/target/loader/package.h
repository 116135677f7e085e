/* package.h: unpacks a wheel, deb, RPM, tarball or ZIP file into a private folder.
 *
 * Nothing is written outside it: no link is followed on the way to a file, and links are made last,
 * each to the place that it would reach if the package's folder were "/". Of a file that is no code
 * only the start is kept.
 *
 * Limits, for a package with all that it nests: those below, and paths 64 deep. */
#pragma once

#include "tool/target/loader/diagnosis.h"

enum { PACKAGE_ENTRY_LIMIT = 200000, PACKAGE_GIB_LIMIT = 8, PACKAGE_NESTING_LIMIT = 3 };
enum { FOLDER_DEPTH_LIMIT = 64 };

struct package_budget {
    uint64_t entries, bytes; // spent so far
};

struct unpacked {
    const char *folder; // that holds its files
    const char *prefix; // a path in there reads as the user knows it once this is dropped
    const char *private_folder;
    bool is_wheel;
    bool is_installed;     // its paths are those of the target's own files
    bool has_dependencies; // on more than the C and C++ runtimes
    const char *glibc;     // the oldest that it claims to run with; or NULL
    unsigned depth;        // 1, or more within another
    struct package_budget *budget;
};

// By its first bytes; it may still turn out to be a lone compressed file.
bool package_has_magic(struct bytes file);
// By its name, for one among the other files of a folder.
bool package_has_name(const char *path);

// Set `depth` and `budget` first. `name` is what to call it. What was left out is added to `gaps`.
// False if there is nothing to check; in any case call package_remove.
bool package_unpack(struct arena *arena, struct unpacked *package, const char *name,
                    struct bytes file, message_list *gaps);
void package_remove(const struct unpacked *package);

// Reads what the package says of itself. `control` is a deb's control file, or NULL.
void package_read_claims(struct arena *arena, struct unpacked *package, const char *name,
                         const char *control);

// Evidence for something that the target lacks.
const struct message *package_may_bring_it(void);
