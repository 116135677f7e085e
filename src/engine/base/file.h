/* file.h: opens files whose paths came from a target.
 *
 * Such a path may name a FIFO or a device, so only regular files are opened, and never in a way
 * that blocks. Reading a file of the kernel's can act too (/proc/kmsg) or tell our own secrets, so
 * one is never mapped, and is opened only by a path that begins with /proc/ or /sys/.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/cursor.h"
#include "engine/base/error.h"

enum { PATH_LIMIT = 4096, MAX_LINKS = 40 };

// Puts root + path in `out`, following each link as if the root were "/". A relative path starts
// at the root, and the file need not exist. Sets errno on failure.
bool path_resolve_in_root(const char *root, const char *path, char out[PATH_LIMIT]);

// Opens for reading. With a root, the path and its symbolic links resolve inside that folder.
// Returns a descriptor or -1.
int file_open(const char *root, const char *path, struct error *err);

// Maps the whole of an open file for the life of the arena. `path` is for messages.
bool file_map_fd(struct arena *arena, int fd, const char *path, struct bytes *out,
                 struct error *err);
// Likewise, but no more than its first `limit` bytes.
bool file_map_start(struct arena *arena, int fd, const char *path, uint64_t limit,
                    struct bytes *out, struct error *err);

// Tells one state of a file from any other. The times are in nanoseconds. Zeroed if not known.
struct file_stamp {
    uint64_t device, inode, size, modified, changed;
};
struct file_stamp file_stamp_of(int fd);

// Opens and maps a file. `stamp` is NULL, or gets that of the very file that was mapped.
bool file_map_stamped(struct arena *arena, const char *root, const char *path, struct bytes *out,
                      struct file_stamp *stamp, struct error *err);

static inline bool file_map(struct arena *arena, const char *root, const char *path,
                            struct bytes *out, struct error *err)
{
    return file_map_stamped(arena, root, path, out, NULL, err);
}

// Reads up to `limit` bytes, also of a /proc file, and puts a NUL after them.
bool file_read(struct arena *arena, const char *root, const char *path, size_t limit,
               struct bytes *out, struct error *err);

// Reads at an offset until `size` or the end, and returns how much it got.
size_t file_read_at(int fd, uint64_t offset, void *out, size_t size);
