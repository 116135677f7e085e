#include "tool/trial/confine/cache_layer.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEEPEST = 100 };

static const struct {
    const char *variable, *in_home;
} caches[] = {
    {.variable = "XDG_CACHE_HOME", .in_home = ".cache"},
    {.variable = "CCACHE_DIR", .in_home = ".ccache"},
    {.variable = "CARGO_HOME", .in_home = ".cargo"},
    {.variable = "GOMODCACHE", .in_home = "go/pkg/mod"},
    {.variable = "GOCACHE"},
    {.variable = "CRYSTAL_CACHE_DIR"},
    {.variable = "SCCACHE_DIR"},
    {.variable = "ZIG_GLOBAL_CACHE_DIR"},
};

static const char *cache_path(struct arena *arena, size_t index)
{
    const char *path = getenv(caches[index].variable), *home = getenv("HOME");
    if (text_starts_with(path, "/"))
        return path_resolve(arena, path);
    if (!caches[index].in_home || !text_starts_with(home, "/"))
        return NULL;
    path = path_resolve(arena, path_join(arena, home, caches[index].in_home));
    // Some tools change their ways if their old folder exists, so only the first is ever made.
    return path && (index == 0 || access(path, F_OK) == 0) ? path : NULL;
}

text_list cache_folders(struct arena *arena)
{
    text_list folders = {0};
    for (size_t i = 0; i < COUNT(caches); i++) {
        const char *path = cache_path(arena, i);
        vector_for_each (known, &folders)
            if (path && (path_within(*known, path) || path_within(path, *known)))
                path = NULL;
        if (path)
            must_push(arena, &folders, path);
    }
    return folders;
}

const char *cache_layer_part(struct arena *arena, const char *cache)
{
    return arena_printf(arena, "%016lx", hash_text(HASH_START, cache));
}

static int64_t copy_entry(int from_folder, const char *from_name, int to_folder,
                          const char *to_name, unsigned depth);

// Closes `from`.
static int64_t copy_entries(int from, int to, unsigned depth)
{
    DIR *folder = fdopendir(from);
    if (!folder) {
        close(from);
        return -1;
    }
    int64_t sum = 0;
    for (const struct dirent *entry; sum >= 0 && (entry = readdir(folder));) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        int64_t size = copy_entry(from, entry->d_name, to, entry->d_name, depth + 1);
        sum = size < 0 ? -1 : sum + size;
    }
    closedir(folder);
    return sum;
}

// Closes `from`.
static int64_t copy_bytes(int from, int to, int64_t size)
{
    off_t done = 0;
    while (done < size && sendfile(to, from, &done, (size_t)(size - done)) > 0)
        continue;
    close(from);
    return done == size ? size : -1;
}

// The marks of removed files are left out, so those files show again.
static int64_t copy_entry(int from_folder, const char *from_name, int to_folder,
                          const char *to_name, unsigned depth)
{
    struct stat status;
    char target[PATH_MAX] = "";
    if (depth > DEEPEST || fstatat(from_folder, from_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return -1;
    if (readlinkat(from_folder, from_name, target, sizeof target - 1) > 0)
        return symlinkat(target, to_folder, to_name);
    bool is_folder = S_ISDIR(status.st_mode);
    if (!is_folder && !S_ISREG(status.st_mode))
        return 0;
    if (is_folder)
        mkdirat(to_folder, to_name, 0700);
    int flags = O_NOFOLLOW | O_CLOEXEC;
    int to =
        openat(to_folder, to_name, flags | (is_folder ? 0 : O_WRONLY | O_CREAT | O_EXCL), 0600);
    if (to < 0)
        return -1;
    int from = openat(from_folder, from_name, O_RDONLY | flags);
    int64_t size = from < 0    ? -1
                   : is_folder ? copy_entries(from, to, depth)
                               : copy_bytes(from, to, status.st_size);
    fchmod(to, status.st_mode & ACCESSPERMS);
    futimens(to, (struct timespec[]){status.st_atim, status.st_mtim});
    return close(to) == 0 ? size : -1;
}

int64_t cache_layer_save(int store, const char *upper, int layer, const char *part)
{
    return copy_entry(store, upper, layer, part, 0);
}
