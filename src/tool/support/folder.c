#include "tool/support/folder.h"

#include "engine/base/create.h"
#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEEPEST = 500 };

bool folder_make(const char *path, struct error *err)
{
    char part[PATH_LIMIT];
    if (!buffer_printf(part, sizeof part, "%s/", path))
        return FAIL_ERRNO(err, ENAMETOOLONG, "folder-not-made", "cannot make {folder:text}", path);
    for (char *slash = part; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(part, 0700) != 0 && errno != EEXIST)
            return FAIL_ERRNO(err, errno, "folder-not-made", "cannot make {folder:text}", part);
    }
    return path_check_not_planted(path, err);
}

DIR *folder_open(const char *root, const char *path)
{
    char resolved[PATH_LIMIT];
    if (!root || !*root)
        return opendir(path);
    return path_resolve_in_root(root, path, resolved) ? opendir(resolved) : NULL;
}

bool folder_list(struct arena *arena, const char *path, text_list *names)
{
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = must(arena_strdup(arena, entry->d_name));
        if (!text_equal(name, ".") && !text_equal(name, ".."))
            must_push(arena, names, name);
    }
    closedir(folder);
    return true;
}

const char *folder_make_temporary(struct arena *arena, struct error *err)
{
    const char *parent = text_starts_with(getenv("TMPDIR"), "/") ? getenv("TMPDIR") : "/tmp";
    const char *pattern = arena_printf(arena, "%s/inquest-%d-XXXXXX", parent, getpid());
    const char *path = mkdtemp(must(arena_strdup(arena, pattern)));
    if (!path)
        FAIL_ERRNO(err, errno, "temporary-folder-not-made",
                   "cannot make a temporary folder in {folder:text}", parent);
    return path;
}

static bool remove_at(int parent, const char *name, unsigned depth);

static bool empty_at(int parent, const char *name, unsigned depth)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        close(fd);
        return false;
    }
    bool emptied = fchmod(fd, 0700) == 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            emptied &= remove_at(fd, entry->d_name, depth + 1);
    closedir(folder);
    return emptied;
}

static bool remove_at(int parent, const char *name, unsigned depth)
{
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return true;
    if (errno == ENOTDIR)
        return unlinkat(parent, name, 0) == 0;
    if ((errno != ENOTEMPTY && errno != EEXIST) || depth > DEEPEST) // a mount point is EBUSY
        return false;
    (void)!fchmodat(parent, name, 0700, 0); // so that it can be opened
    empty_at(parent, name, depth);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool folder_remove(const char *path)
{
    return remove_at(AT_FDCWD, path, 0);
}

bool folder_empty(const char *path)
{
    return empty_at(AT_FDCWD, path, 0);
}
