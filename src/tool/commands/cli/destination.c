#include "tool/commands/cli/destination.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/path.h"
#include "tool/support/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

static const char acl_attribute[] = "system.posix_acl_access";

static bool fail(const struct destination *to, struct error *err)
{
    return FAIL_ERRNO(err, errno, "cannot-write", "cannot write {file}",
                      text_equal(to->path, "-") ? "standard output" : to->path);
}

// Opening such a file again would write over what the stream has written; a socket cannot be.
static int stream_writing_to(const struct stat *file)
{
    struct stat stream;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if ((S_ISREG(file->st_mode) || S_ISSOCK(file->st_mode)) && fstat(fd, &stream) == 0 &&
            is_same_file(&stream, file))
            return fd;
    return -1;
}

static void name_draft(struct destination *to)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    buffer_printf(to->draft, sizeof to->draft, ".inquest-%d-%ld.part", getpid(), now.tv_nsec);
}

static int open_draft_beside(struct destination *to)
{
    int folder = to->place.folder;
    int fd = access("/proc/self/fd", X_OK) == 0 // the only way to give it a name later
                 ? openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)
                 : -1;
    if (fd >= 0)
        return fd;
    name_draft(to);
    fd = openat(folder, to->draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        to->draft[0] = '\0';
    return fd;
}

static int open_draft(struct destination *to, bool exists)
{
    if (exists && faccessat(to->place.folder, to->place.name, W_OK, AT_EACCESS) != 0)
        return -1;
    int fd = open_draft_beside(to);
    to->is_beside = fd >= 0;
    struct spill elsewhere;
    return fd < 0 && exists && spill_open(&elsewhere, NULL) ? elsewhere.fd : fd;
}

static int open_place(struct destination *to)
{
    const struct file_place *place = &to->place;
    struct stat old;
    bool exists = fstatat(place->folder, place->name, &old, 0) == 0;
    if (!exists && (errno != ENOENT || place->is_descriptor))
        return -1;
    int stream = exists ? stream_writing_to(&old) : -1;
    to->is_direct = exists && (stream >= 0 || place->is_descriptor || !S_ISREG(old.st_mode));
    if (!to->is_direct)
        return open_draft(to, exists);
    if (stream >= 0)
        return fcntl(stream, F_DUPFD_CLOEXEC, 0);
    return openat(place->folder, place->name,
                  O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY |
                      (place->is_descriptor ? 0 : O_NOFOLLOW));
}

bool destination_open(struct destination *to, struct error *err)
{
    to->fd = to->place.folder = -1;
    to->draft[0] = '\0';
    to->is_direct = text_equal(to->path, "-");
    if (!to->is_direct && !file_place_find(to->path, &to->place, err))
        return false;
    to->fd = to->is_direct ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open_place(to);
    if (to->fd >= 0)
        return true;
    fail(to, err);
    destination_close(to);
    return false;
}

// NFS tells of a failed write only when a descriptor is closed.
static bool flush(int fd)
{
    int twin = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return twin < 0 || close(twin) == 0;
}

// False if the draft cannot be made to pass for the old file.
static bool inherit(const struct destination *to, const struct stat *old)
{
    if (old->st_nlink > 1 || getxattr(to->path, acl_attribute, NULL, 0) > 0)
        return false;
    fremovexattr(to->fd, acl_attribute); // one that came from the folder
    return fchown(to->fd, old->st_uid, old->st_gid) == 0 &&
           fchmod(to->fd, old->st_mode & ACCESSPERMS) == 0;
}

static bool rename_draft(struct destination *to)
{
    int folder = to->place.folder;
    if (!to->draft[0]) {
        char self[32];
        buffer_printf(self, sizeof self, "/proc/self/fd/%d", to->fd);
        if (linkat(AT_FDCWD, self, folder, to->place.name, AT_SYMLINK_FOLLOW) == 0)
            return true;
        name_draft(to);
        if (linkat(AT_FDCWD, self, folder, to->draft, AT_SYMLINK_FOLLOW) != 0) {
            to->draft[0] = '\0';
            return false;
        }
    }
    if (renameat(folder, to->draft, folder, to->place.name) != 0)
        return false;
    to->draft[0] = '\0';
    return true;
}

static bool reserve(int fd, off_t size, off_t old_size)
{
    int code = size ? posix_fallocate(fd, 0, size) : 0;
    if (code)
        (void)!ftruncate(fd, old_size);
    errno = code;
    return !code;
}

static bool copy_draft(const struct destination *to, const struct stat *old)
{
    int fd = openat(to->place.folder, to->place.name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    off_t size = lseek(to->fd, 0, SEEK_END), done = 0;
    bool is_copied = (!to->is_secret || fchmod(fd, 0600) == 0) && reserve(fd, size, old->st_size);
    while (is_copied && done < size)
        is_copied = sendfile(fd, to->fd, &done, (size_t)(size - done)) > 0;
    is_copied = is_copied && ftruncate(fd, size) == 0;
    return close(fd) == 0 && is_copied;
}

static bool replace(struct destination *to)
{
    struct stat old;
    if (fstatat(to->place.folder, to->place.name, &old, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(old.st_mode))
        return rename_draft(to);
    return (to->is_beside && (to->is_secret || inherit(to, &old)) && rename_draft(to)) ||
           copy_draft(to, &old);
}

bool destination_commit(struct destination *to, struct error *err)
{
    sigset_t all, before; // so that Ctrl-C leaves neither a draft nor half a copy
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    bool is_done = (flush(to->fd) && (to->is_direct || replace(to))) || fail(to, err);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return is_done;
}

bool destination_put(struct destination *to, struct bytes contents, struct error *err)
{
    struct writer whole = {.data = (char *)contents.data, .length = contents.size, .fd = to->fd};
    if (writer_flush(&whole))
        return destination_commit(to, err);
    errno = whole.error;
    return fail(to, err);
}

void destination_close(struct destination *to)
{
    if (to->fd >= 0)
        close(to->fd);
    if (to->draft[0])
        unlinkat(to->place.folder, to->draft, 0);
    if (to->place.folder >= 0)
        close(to->place.folder);
    to->fd = to->place.folder = -1;
    to->draft[0] = '\0';
}
