/* cache.h: the folder of files that are kept by build ID: $XDG_CACHE_HOME/inquest.
 *
 * A file appears whole or not at all and is never changed, so readers and writers need no lock.
 * When the folder outgrows $INQUEST_CACHE_MIB, the files that were used longest ago go: first
 * the memos, BUILD-ID-KIND.memo, and then the indexes, BUILD-ID.index. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/cursor.h"
#include "engine/base/error.h"

// Whether $INQUEST_NO_CACHE turns it off.
bool cache_is_off(void);

// NULL where there is no build ID, or no home folder.
const char *cache_path(struct arena *arena, struct bytes build_id, const char *suffix);

// Maps the file, and marks it as used. Empty if there is none, or it is another user's.
struct bytes cache_map(struct arena *arena, const char *path);

// Whether a file that no one asked for may be left there. Its folder must be this user's, or be
// made in one that is: under sudo, HOME may be someone else's. And the disk must have room to
// spare, since the answer may be bound for it too.
bool cache_welcomes(const char *path, uint64_t size);

// From now on it welcomes none.
void cache_stop_filling(void);

struct cache_entry {
    int fd;
    const char *path, *folder;
    char *temporary;
};

// `err` is not NULL.
bool cache_begin(struct arena *arena, const char *path, struct cache_entry *out, struct error *err);
// Either of these ends the entry.
bool cache_commit(struct cache_entry *entry, struct error *err);
void cache_abandon(struct cache_entry *entry);
