/* mounts.h: the kernel's calls on trees of mounts, and the list of mount points.
 *
 * They need Linux 5.12. Each fails with errno set. */
#pragma once

#include "engine/base/vector.h"

// The kernel's MOUNT_ATTR values.
enum { MOUNT_READ_ONLY = 0x1, MOUNT_NO_DEVICES = 0x4 };

// A descriptor for a detached copy of the mounts at and below a path, or -1.
int mount_clone(int folder, const char *path);

// Restricts the mounts at and below a descriptor.
bool mount_restrict(int tree, unsigned restrictions);

// Puts a clone at a path, which is made first if need be, and closes it. A clone of -1 fails.
bool mount_attach(int tree, const char *path);

// An empty file system, of at most a quarter of the memory.
bool mount_tmpfs(const char *path, unsigned mode);

// Of this process's namespace; empty on failure.
text_list mount_points(struct arena *arena);
