/* store.h: the bound on all users' folders together.
 *
 * When they exceed it, the largest are cut down to one size, so no one's crashes push out those of
 * a user who keeps less. This runs as root: it opens no file and follows no link. */
#pragma once

#include "engine/base/vector.h"

#include <sys/types.h>

// After a user's id, it names the folder for those of their crashes that only root may read.
#define STORE_ROOTS_ENDING ".root"

struct users_folder {
    uint64_t size;
    const char *path;
    uid_t owner;
};

struct store_excess {
    uint64_t share;                      // in bytes
    VECTOR(struct users_folder) folders; // those that hold more
};

struct store_excess store_find_excess(struct arena *arena, const char *store);
