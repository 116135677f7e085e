#include "engine/base/file.h"

#include "engine/base/exhaustion.h"
#include "engine/base/file_systems.h"
#include "engine/base/file_view.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

bool path_resolve_in_root(const char *root, const char *path, char out[PATH_LIMIT])
{
    char rest[PATH_LIMIT], target[PATH_LIMIT];
    errno = ENAMETOOLONG;
    if (!buffer_printf(out, PATH_LIMIT, "%s", root ? root : "") ||
        !buffer_printf(rest, sizeof rest, "%s", path))
        return false;
    size_t root_length = strlen(out), length = root_length, links = 0;
    for (const char *name = rest; *(name += strspn(name, "/"));) {
        int size = (int)strcspn(name, "/");
        const char *after = name + size;
        if (size == 2 && name[0] == '.' && name[1] == '.') {
            while (length > root_length && out[--length] != '/') {
            }
        } else if (size != 1 || name[0] != '.') {
            errno = ENAMETOOLONG;
            if (!buffer_printf(out + length, PATH_LIMIT - length, "/%.*s", size, name))
                return false;
            ssize_t target_size = readlink(out, target, sizeof target - 1);
            if (target_size > 0) {
                errno = ELOOP;
                size_t room = sizeof target - (size_t)target_size;
                if (++links > MAX_LINKS || !buffer_printf(target + target_size, room, "%s", after))
                    return false;
                length = target[0] == '/' ? root_length : length;
                after = memcpy(rest, target, sizeof rest);
            } else {
                length += (size_t)size + 1;
            }
        }
        out[length] = '\0';
        name = after;
    }
    return true;
}

static bool check_regular(const struct stat *status, const char *path, struct error *err)
{
    if (S_ISDIR(status->st_mode))
        return FAIL_ERRNO(err, EISDIR, "cannot-read", "cannot read {file}", path);
    return S_ISREG(status->st_mode) ||
           FAIL(err, "not-a-regular-file", "{file} is not a regular file", path);
}

static bool is_kernels(const struct stat *status, const char *path)
{
    struct statfs system;
    return status->st_blocks == 0 && statfs(path, &system) == 0 &&
           (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
            system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC);
}

static int open_regular(const char *root, const char *path, bool may_be_kernels, struct error *err)
{
    char resolved[PATH_LIMIT];
    if (root && *root) {
        if (!path_resolve_in_root(root, path, resolved)) {
            FAIL_ERRNO(err, errno, "cannot-open-in-root", "cannot open {file} in {root:text}", path,
                       root);
            return -1;
        }
        path = resolved;
    }
    // Look first, since merely opening a device can act on it; look again, since paths change.
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !check_regular(&status, path, err))
        return -1;
    if (exists && !may_be_kernels && is_kernels(&status, path)) {
        FAIL(err, "kernels-file", "{file} is the kernel's, not a regular file", path);
        return -1;
    }
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) {
        exhaustion_note(errno);
        FAIL_ERRNO(err, errno, "cannot-open", "cannot open {file}", path);
    } else if (fstat(fd, &status) == 0 && !check_regular(&status, path, err)) {
        close(fd);
        return -1;
    }
    return fd;
}

int file_open_real(const char *root, const char *path, struct error *err)
{
    return open_regular(root, path, false, err);
}

static file_view *current_view;

void file_view_set(file_view *view)
{
    current_view = view;
}

int file_open(const char *root, const char *path, struct error *err)
{
    if (current_view)
        return current_view(root, path, err);
    return open_regular(root, path,
                        text_starts_with(path, "/proc/") || text_starts_with(path, "/sys/"), err);
}

bool file_map_fd(struct arena *arena, int fd, const char *path, struct bytes *out,
                 struct error *err)
{
    return file_map_start(arena, fd, path, UINT64_MAX, out, err);
}

bool file_map_start(struct arena *arena, int fd, const char *path, uint64_t limit,
                    struct bytes *out, struct error *err)
{
    struct stat status;
    *out = (struct bytes){0};
    if (fstat(fd, &status) != 0)
        return FAIL_ERRNO(err, errno, "cannot-read", "cannot read {file}", path);
    size_t size = min_u64((uint64_t)status.st_size, limit);
    if (size == 0)
        return true;
    void *start = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (start == MAP_FAILED) {
        exhaustion_note(errno);
        return FAIL_ERRNO(err, errno, "cannot-map", "cannot map {file}", path);
    }
    if (!arena_adopt_mapping(arena, start, size)) {
        munmap(start, size);
        return error_out_of_memory(err);
    }
    *out = (struct bytes){start, size};
    return true;
}

struct file_stamp file_stamp_of(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return (struct file_stamp){0};
    // debuginfod's client touches its read-only files at each use, and nobody edits those.
    if (!(status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)))
        status.st_ctim = status.st_mtim;
    return (struct file_stamp){
        .device = status.st_dev,
        .inode = status.st_ino,
        .size = (uint64_t)status.st_size,
        .modified = (uint64_t)status.st_mtime * 1000000000 + (uint64_t)status.st_mtim.tv_nsec,
        .changed = (uint64_t)status.st_ctime * 1000000000 + (uint64_t)status.st_ctim.tv_nsec,
    };
}

bool file_map_stamped(struct arena *arena, const char *root, const char *path, struct bytes *out,
                      struct file_stamp *stamp, struct error *err)
{
    int fd = (current_view ? current_view : file_open_real)(root, path, err);
    if (fd < 0)
        return false;
    if (stamp)
        *stamp = file_stamp_of(fd);
    bool mapped = file_map_fd(arena, fd, path, out, err);
    close(fd);
    return mapped;
}

bool file_read(struct arena *arena, const char *root, const char *path, size_t limit,
               struct bytes *out, struct error *err)
{
    int fd = file_open(root, path, err);
    if (fd < 0)
        return false;
    struct writer text = writer_to_arena(arena);
    while (text.length < limit && !text.error) {
        char part[8192];
        ssize_t size = read(fd, part, min_u64(sizeof part, limit - text.length));
        if (size == 0)
            break;
        if (size > 0)
            writer_put(&text, part, (size_t)size);
        else if (errno != EINTR)
            text.error = errno;
    }
    close(fd);
    *out = (struct bytes){(const uint8_t *)writer_text(&text), text.length};
    return !text.error || FAIL_ERRNO(err, text.error, "cannot-read", "cannot read {file}", path);
}

size_t file_read_at(int fd, uint64_t offset, void *out, size_t size)
{
    size_t done = 0;
    while (done < size && offset <= INT64_MAX - size) {
        ssize_t got = pread(fd, (uint8_t *)out + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            break;
    }
    return done;
}
