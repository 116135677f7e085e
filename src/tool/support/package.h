/* package.h: which installed package a file belongs to.
 *
 * This is asked while a user waits for a report, so dpkg's and pacman's lists are read directly,
 * likeliest first: that takes 1 to 15 ms, and dpkg-query -S over 100. rpm's database has no plain
 * format, so there rpm itself is asked. */
#pragma once

#include "engine/elf/elf.h"

enum package_format { PACKAGE_DEB, PACKAGE_RPM, PACKAGE_PACMAN };

// Only `name` is always known.
struct package {
    enum package_format format;
    const char *name;
    const char *source;       // the source package's name
    const char *version;      // of an rpm, with its release and architecture
    const char *foreign_arch; // of a deb that is not for the machine's own architecture
    const char *os;           // as ID in os-release, where a note gives it
    bool is_distributions;    // by its maintainer or vendor; otherwise it may be a firm's own
    bool named_by_source;     // `name` is the source's, which may have built many packages
};

// `root` holds the machine's files, or is NULL for this one's.
bool package_owning(struct arena *arena, const char *root, const char *path, struct package *out);

// What the file says of itself in .note.package.
bool package_from_note(struct arena *arena, const struct elf *elf, struct package *out);
