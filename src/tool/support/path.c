#include "tool/support/path.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

const char *path_within(const char *folder, const char *path)
{
    size_t length = text_equal(folder, "/") ? 0 : strlen(folder);
    if (strncmp(folder, path, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

const char *path_join(struct arena *arena, const char *folder, const char *name)
{
    bool needs_slash = *folder && *name && !text_ends_with(folder, "/");
    return arena_printf(arena, "%s%s%s", folder, needs_slash ? "/" : "", name);
}

static const char *resolve(struct arena *arena, const char *path, unsigned hops)
{
    char real[PATH_LIMIT];
    if (realpath(path, real))
        return must(arena_strdup(arena, real));
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    if (errno != ENOENT || length == 0 || hops > MAX_LINKS || text_equal(path, "."))
        return NULL;
    path = must(arena_strndup(arena, path, length));
    int folder_length = path_folder_length(path);
    const char *folder =
        resolve(arena, folder_length ? must(arena_strndup(arena, path, folder_length)) : ".", hops);
    const char *name = path_base_name(path);
    if (!folder || text_equal(name, "."))
        return folder;
    if (text_equal(name, ".."))
        return must(arena_strndup(arena, folder, max_u64(path_folder_length(folder) - 1, 1)));
    ssize_t size = readlink(path, real, sizeof real - 1);
    if (size < 0)
        return path_join(arena, folder, name);
    real[size] = '\0';
    return resolve(arena, path_join(arena, real[0] == '/' ? "" : folder, real), hops + 1);
}

const char *path_resolve(struct arena *arena, const char *path)
{
    return resolve(arena, path, 0);
}

uint64_t file_size_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool path_leads_to(const char *path, const struct stat *file)
{
    struct stat found;
    return stat(path, &found) == 0 && is_same_file(&found, file);
}

bool paths_lead_to_same_file(const char *a, const char *b)
{
    struct stat file;
    return stat(a, &file) == 0 && path_leads_to(b, &file);
}
