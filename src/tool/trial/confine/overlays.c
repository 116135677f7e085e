#include "tool/trial/confine/overlays.h"

#include "engine/base/map.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/trial/confine/mounts.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

// Each overlay takes time, and /home may hold thousands of other people's folders.
enum { MOST_FOREIGN_FOLDERS = 64, PERMISSIONS = 07777 };

static bool any_lies_below(const text_list *paths, const char *folder)
{
    vector_for_each (path, paths) {
        const char *rest = path_within(folder, *path);
        if (rest && *rest)
            return true;
    }
    return false;
}

// An upper folder's owner and mode are the ones that show.
static void make_like(const char *upper, const struct stat *model)
{
    if (mkdir(upper, 0700) != 0)
        return;
    bool has_owner = chown(upper, model->st_uid, model->st_gid) == 0;
    chmod(upper, (model->st_mode & PERMISSIONS) | (has_owner ? 0 : S_IRWXU));
}

static void make_way(struct arena *arena, const char *upper, int lower, const char *path)
{
    struct stat status;
    for (size_t length = 0; path[length];) {
        length += 1 + strcspn(path + length + 1, "/");
        const char *part = must(arena_strndup(arena, path, length));
        if (fstatat(lower, part, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(status.st_mode))
            return;
        make_like(path_join(arena, upper, part), &status);
    }
}

const char *overlays_add(struct overlays *overlays, const char *path, int lower, int layer)
{
    struct arena *arena = overlays->arena;
    size_t number = overlays->count++;
    const char *upper = arena_printf(arena, "upper%zu", number);
    const char *work = arena_printf(arena, "work%zu", number);
    struct stat status;
    if (any_lies_below(&overlays->mount_points, path) || fstat(lower, &status) != 0 ||
        fchdir(overlays->store) != 0 || mkdir(work, 0700) != 0)
        return NULL;
    make_like(upper, &status);
    if (overlays->in_user_namespace)
        vector_for_each (likely, &overlays->likely)
            if (path_within(path, *likely))
                make_way(arena, upper, lower, path_within(path, *likely));
    // By descriptor, since a path may hold the commas and colons that part the options.
    const char *options =
        arena_printf(arena, "lowerdir=%s/proc/self/fd/%d,upperdir=%s,workdir=%s,%s",
                     layer < 0 ? "" : arena_printf(arena, "/proc/self/fd/%d:", layer), lower, upper,
                     work, overlays->in_user_namespace ? "userxattr" : "index=off,redirect_dir=on");
    return mount("inquest", path, "overlay", MS_NODEV, options) == 0 ? upper : NULL;
}

static bool could_be_written(const struct stat *status)
{
    return geteuid() == 0 || status->st_uid == geteuid() || status->st_mode & (S_IWGRP | S_IWOTH);
}

static bool is_channel(const struct stat *status)
{
    return S_ISSOCK(status->st_mode) || S_ISFIFO(status->st_mode);
}

// Puts an entry of a folder into the tmpfs that now lies over it.
static bool carry_over(int folder, const char *name, const struct stat *status, const char *path)
{
    char target[PATH_MAX] = "";
    if (S_ISDIR(status->st_mode) || S_ISREG(status->st_mode))
        return mount_attach(mount_clone(folder, name), path);
    return readlinkat(folder, name, target, sizeof target - 1) > 0 && symlink(target, path) == 0;
}

// If the folder could be written to, a tmpfs with the same entries takes its place.
static void cover_entries(struct overlays *overlays, const char *path, int fd, bool is_replaced)
{
    DIR *folder = fdopendir(openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct stat status;
    if (!folder)
        return;
    is_replaced = is_replaced && fstat(fd, &status) == 0 && could_be_written(&status) &&
                  mount_tmpfs(path, (status.st_mode & PERMISSIONS) | S_IRWXU);
    size_t foreign = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name, *inner = path_join(overlays->arena, path, name);
        if (text_equal(name, ".") || text_equal(name, "..") ||
            fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) != 0)
            continue;
        if (is_replaced)
            carry_over(fd, name, &status, inner);
        else if (is_channel(&status))
            mount_attach(mount_clone(AT_FDCWD, "/dev/null"), inner);
        if (S_ISDIR(status.st_mode) &&
            (could_be_written(&status) || any_lies_below(&overlays->likely, inner) ||
             foreign++ < MOST_FOREIGN_FOLDERS))
            overlays_cover(overlays, inner);
    }
    closedir(folder);
}

// Covers the folders on the way to some paths, of those not in `done`.
static void cover_ways(struct overlays *overlays, const char *path, const text_list *ends,
                       struct map *done)
{
    vector_for_each (end, ends) {
        const char *rest = path_within(path, *end);
        if (!rest || !*rest)
            continue;
        size_t length = (size_t)(rest - *end) + strcspn(rest, "/");
        uint64_t key = hash_bytes(HASH_START, *end, length);
        if (!map_get(done, key) && must(map_put(overlays->arena, done, key, done)))
            overlays_cover(overlays, must(arena_strndup(overlays->arena, *end, length)));
    }
}

// For a folder that cannot be listed, or an automounter's, where a look would mount all it knows.
static void cover_unlisted(struct overlays *overlays, const char *path)
{
    struct map done = {0};
    cover_ways(overlays, path, &overlays->mount_points, &done);
    cover_ways(overlays, path, &overlays->likely, &done);
}

static bool is_left_as_it_is(const char *path)
{
    static const char *const kernels[] = {"/proc", "/sys", NULL};
    static const char *const roots[] = {"/usr", "/etc", "/boot", "/snap", NULL};
    bool is_for_devices = text_starts_with(path, "/dev/") && !path_within("/dev/shm", path);
    return is_for_devices || text_is_one_of(path, kernels) ||
           (geteuid() != 0 && text_is_one_of(path, roots));
}

void overlays_cover(struct overlays *overlays, const char *path)
{
    struct statfs system;
    int fd = is_left_as_it_is(path) ? -1 : open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    if (fstatfs(fd, &system) != 0)
        system.f_type = 0;
    if (system.f_type == PROC_SUPER_MAGIC) // a chroot's, which leads to the processes outside
        mount_tmpfs(path, 0555);
    else if (system.f_type != SYSFS_MAGIC && system.f_type != AUTOFS_SUPER_MAGIC &&
             !any_lies_below(&overlays->mount_points, path))
        overlays_add(overlays, path, fd, -1);
    else if (system.f_type == AUTOFS_SUPER_MAGIC || access(path, R_OK) != 0)
        cover_unlisted(overlays, path);
    else if (system.f_type != SYSFS_MAGIC)
        cover_entries(overlays, path, fd, !text_equal(path, "/") && !text_equal(path, "/dev"));
    close(fd);
}
