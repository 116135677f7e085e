#include "tool/commands/reduce/job/mirror.h"

#include "engine/base/writer.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct written {
    uint64_t hash;
    struct stat status;
};

struct update {
    struct mirror *mirror;
    struct arena *arena;
    struct map wanted, folders, intact; // each by the hash of a path
};

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool is_intact(const struct update *update, uint64_t key, const struct stat *now)
{
    const struct tree_file *file = map_get(&update->wanted, key);
    const struct written *written = map_get(&update->mirror->written, key);
    return file && written && written->hash == file->hash &&
           written->status.st_ino == now->st_ino && written->status.st_mode == now->st_mode &&
           written->status.st_size == now->st_size &&
           same_time(written->status.st_mtim, now->st_mtim) &&
           same_time(written->status.st_ctim, now->st_ctim);
}

// Removes from a folder whatever is not just as the tree wants it.
static bool sweep(struct update *update, const char *path, struct error *err)
{
    const char *real = path_join(update->arena, update->mirror->folder, path);
    if (access(real, R_OK | W_OK | X_OK) != 0)
        chmod(real, 0700);
    DIR *folder = opendir(real);
    if (!folder)
        return FAIL_ERRNO(err, errno, "reduce-cannot-read", "cannot read {path:text}", real);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(folder));) {
        struct stat status;
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..") ||
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        const char *inner = path_join(update->arena, path, entry->d_name);
        uint64_t key = path_key(inner);
        if (S_ISDIR(status.st_mode) && map_get(&update->folders, key))
            ok = sweep(update, inner, err);
        else if (is_intact(update, key, &status))
            must(map_put(update->arena, &update->intact, key, update));
        else if (S_ISDIR(status.st_mode)
                     ? !folder_remove(path_join(update->arena, real, entry->d_name))
                     : unlinkat(dirfd(folder), entry->d_name, 0) != 0)
            ok = FAIL_ERRNO(err, errno, "reduce-cannot-remove",
                            "cannot remove {folder:text}/{entry:text}", real, entry->d_name);
    }
    closedir(folder);
    return ok;
}

static bool write_regular(const char *real, const struct tree_file *file)
{
    int fd = open(real, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->mode | S_IRUSR);
    if (fd < 0)
        return false;
    char buffer[1024];
    struct writer out = writer_to_fd(fd, buffer, sizeof buffer);
    writer_put(&out, (const char *)file->content.data, file->content.size);
    // The clock is finer than the file system's, so any later write shows as a change of time.
    struct timespec times[] = {{0}, file->modified};
    if (!file->modified.tv_sec)
        clock_gettime(CLOCK_REALTIME, &times[1]);
    bool ok = writer_flush(&out);
    futimens(fd, times);
    ok &= close(fd) == 0;
    errno = out.error ? out.error : errno;
    return ok;
}

static bool create(struct update *update, const char *real, const struct tree_file *file)
{
    if (file->kind == FILE_FOLDER)
        return mkdir(real, 0777) == 0 || errno == EEXIST;
    if (file->kind != FILE_LINK)
        return write_regular(real, file);
    const char *target = (const char *)file->content.data;
    return symlink(must(arena_strndup(update->arena, target, file->content.size)), real) == 0;
}

static bool write_file(struct update *update, const struct tree_file *file, struct error *err)
{
    struct mirror *mirror = update->mirror;
    char *real = (char *)path_join(update->arena, mirror->folder, file->path);
    bool ok = create(update, real, file);
    if (!ok && errno == ENOENT) {
        for (char *slash = real + strlen(mirror->folder) + 1; (slash = strchr(slash, '/'));) {
            *slash = '\0';
            mkdir(real, 0777);
            *slash++ = '/';
        }
        ok = create(update, real, file);
    }
    struct written *written = map_get(&mirror->written, path_key(file->path));
    if (!written) {
        written = must(arena_new(&mirror->arena, struct written));
        must(map_put(&mirror->arena, &mirror->written, path_key(file->path), written));
    }
    written->hash = file->hash;
    return (ok && lstat(real, &written->status) == 0) ||
           FAIL_ERRNO(err, errno, "reduce-cannot-write", "cannot write {path:text}", real);
}

static void want(struct update *update, struct tree_file *file)
{
    struct map *kind = file->kind == FILE_FOLDER ? &update->folders : &update->wanted;
    must(map_put(update->arena, kind, path_key(file->path), file));
    for (const char *slash = file->path; (slash = strchr(slash, '/')); slash++) {
        const char *folder = must(arena_strndup(update->arena, file->path, slash - file->path));
        must(map_put(update->arena, &update->folders, path_key(folder), file));
    }
}

bool mirror_update(struct mirror *mirror, const struct file_tree *tree, struct error *err)
{
    SCRATCH_ARENA(arena);
    struct update update = {mirror, &arena};
    vector_for_each (file, tree)
        want(&update, file);
    struct stat status;
    if (lstat(mirror->folder, &status) == 0 && !S_ISDIR(status.st_mode))
        unlink(mirror->folder);
    if (mkdir(mirror->folder, 0777) != 0 && errno != EEXIST)
        return FAIL_ERRNO(err, errno, "reduce-cannot-make", "cannot make {path:text}",
                          mirror->folder);
    if (!sweep(&update, "", err))
        return false;
    vector_for_each (file, tree)
        if (!map_get(&update.intact, path_key(file->path)) && !write_file(&update, file, err))
            return false;
    return true;
}

bool file_tree_write(const struct file_tree *tree, const char *folder, struct error *err)
{
    struct mirror mirror = {.folder = folder};
    bool ok = mirror_update(&mirror, tree, err);
    arena_release(&mirror.arena);
    return ok;
}
