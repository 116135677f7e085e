/* questions.h: how recording and replay name the things that an examination asks for. */
#pragma once

#include "engine/base/text.h"
#include "engine/base/writer.h"

static inline uint64_t lookup_key(const char *root, const char *path)
{
    root = root ? root : "";
    return hash_text(hash_bytes(HASH_START, root, strlen(root) + 1), path);
}

// The build ID is not empty.
static inline const char *download_key(struct arena *arena, bool debug_info, struct bytes build_id)
{
    return arena_printf(arena, "%s/%s", debug_info ? "debuginfo" : "executable",
                        arena_hex(arena, build_id));
}
