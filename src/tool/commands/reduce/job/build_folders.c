#include "tool/commands/reduce/job/build_folders.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/commands/reduce/job/invocation.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <unistd.h>

enum { MAX_BUILD_FILE_SIZE = 64 << 20 };

static const char cache_name[] = "CMakeCache.txt";

// The paths outside the tree that a fitted command names, which are its absolute ones, each
// followed by the folders above it.
static text_list outside_paths(struct arena *arena, const char *const *command)
{
    text_list paths = {0};
    for (; *command; command++)
        for (const char *at = *command; *at; at += strspn(at, word_separators)) {
            size_t whole = strcspn(at, word_separators);
            for (size_t length = whole; *at == '/' && length > 1; length--)
                if (length == whole || at[length] == '/')
                    must_push(arena, &paths, arena_printf(arena, "%.*s", (int)length, at));
            at += whole;
        }
    return paths;
}

bool holds_path(struct bytes content, const char *path)
{
    const char *at = (const char *)content.data, *end = at + content.size;
    while (at < end && (at = memmem(at, (size_t)(end - at), path, strlen(path)))) {
        at += strlen(path);
        if (at == end || *at == '/' || strchr(word_separators, *at))
            return true;
    }
    return false;
}

// Meson and Autoconf name a folder beside their own as "../NAME". A program's debug info names its
// sources, and leads nowhere.
static bool names_folder(const char *path, const char *root)
{
    SCRATCH_ARENA(scratch);
    struct bytes text;
    if (!file_read(&scratch, NULL, path, MAX_BUILD_FILE_SIZE, &text, NULL) || !text.size ||
        memchr(text.data, '\0', text.size))
        return false;
    const char *sibling = arena_printf(&scratch, "../%s", path_base_name(root));
    const char *meant = path_resolve(
        &scratch, arena_printf(&scratch, "%.*s%s", path_folder_length(path), path, sibling));
    return holds_path(text, root) || (text_equal(meant, root) && holds_path(text, sibling));
}

const char *outside_tie_to(struct arena *arena, const char *root, const char *const *command)
{
    static const char *const endings[] = {"", "/CMakeCache.txt", "/build.ninja", "/Makefile"};
    text_list paths = outside_paths(arena, command);
    vector_for_each (path, &paths)
        for (size_t i = 0; i < COUNT(endings); i++) {
            const char *file = arena_printf(arena, "%s%s", *path, endings[i]);
            if (names_folder(file, root))
                return file;
        }
    return NULL;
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
    text_list paths = outside_paths(&scratch, command);
    vector_for_each (path, &paths) {
        if (access(path_join(&scratch, *path, cache_name), F_OK) == 0) {
            keep_matching(tree, "CMakeLists.txt");
            keep_matching(tree, "*.cmake");
        }
    }
}
