/* destination.h: a file that is written as a draft, and takes the old one's place only when whole.
 *
 * Until then the old file is untouched, and on most file systems being killed leaves nothing
 * behind. Symbolic links are followed by create.h's rule, and stay. The new file has the old one's
 * owner and mode, or else is for its owner alone.
 *
 * A rename would undo hard links and ACLs, and cannot replace a mount point or a file in a closed
 * folder. There the whole draft is copied over the old file, once the room for it is reserved.
 *
 * A pipe, a device, a descriptor such as /dev/fd/3, and "-" for standard output are written
 * directly. So is the file that standard output or standard error is writing to. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/create.h"

struct destination {
    const char *path;
    bool is_secret; // it takes neither the old file's mode, nor its owner, nor its other names

    // Set by destination_open.
    int fd;
    bool is_direct;
    struct file_place place;
    bool is_beside; // the draft is in the folder of `place`
    char draft[64]; // its name there, if it has one
};

// Errors name the path.
bool destination_open(struct destination *to, struct error *err);

// A failure leaves the draft, which can still be read.
bool destination_commit(struct destination *to, struct error *err);

// Writes all of the contents, and commits.
bool destination_put(struct destination *to, struct bytes contents, struct error *err);

// Call it whether or not the draft was committed.
void destination_close(struct destination *to);
