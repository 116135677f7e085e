#include "tool/commands/reduce/job/build_folders.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/commands/reduce/job/invocation.h"
#include "tool/support/must.h"

#include <unistd.h>

static const char cache_name[] = "CMakeCache.txt";

static bool lies_in_build_folder(struct arena *arena, const char *path, size_t length)
{
    for (; length > 1; length--)
        if ((path[length] == '/' || !path[length]) &&
            access(arena_printf(arena, "%.*s/%s", (int)length, path, cache_name), F_OK) == 0)
            return true;
    return false;
}

// A fitted command's absolute paths all lead outside the tree.
static bool names_outside_build_folder(struct arena *arena, const char *const *command)
{
    for (; *command; command++)
        for (const char *at = *command; *at; at += strspn(at, word_separators)) {
            const char *path = must(arena_strndup(arena, at, strcspn(at, word_separators)));
            if (*path == '/' && lies_in_build_folder(arena, path, strlen(path)))
                return true;
            at += strlen(path);
        }
    return false;
}

void build_folders_mark(struct file_tree *tree, const char *const *command)
{
    SCRATCH_ARENA(scratch);
    vector_for_each (cache, tree) {
        if (!text_equal(path_base_name(cache->path), cache_name))
            continue;
        size_t length = (size_t)path_folder_length(cache->path); // 0 for a build among the sources
        cache->generated = true;
        vector_for_each (file, tree)
            file->generated |= length ? strncmp(file->path, cache->path, length) == 0
                                      : text_contains(file->path, "CMakeFiles/");
    }
    if (names_outside_build_folder(&scratch, command)) {
        keep_matching(tree, "CMakeLists.txt");
        keep_matching(tree, "*.cmake");
    }
}
