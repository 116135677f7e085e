#include "engine/base/create.h"

#include "engine/base/file.h"
#include "engine/base/file_systems.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

// In a user namespace root has another number, but still owns "/".
static bool user_is_trusted(unsigned user)
{
    struct stat top;
    return user == geteuid() || user == 0 || (stat("/", &top) == 0 && user == top.st_uid);
}

static bool enter_folder(struct file_place *to)
{
    char *name = to->text + path_folder_length(to->text), first = *name;
    *name = '\0';
    int folder = openat(to->folder, *to->text ? to->text : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    *name = first;
    if (folder < 0)
        return false;
    if (to->folder >= 0)
        close(to->folder);
    to->folder = folder;
    to->name = first ? name : ".";
    return true;
}

// The kernel's links, such as /proc/self/fd/1, lead to open files rather than to paths.
static bool is_in_proc(const struct file_place *to)
{
    struct statfs system;
    return fstatfs(to->folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

static bool was_planted(const struct file_place *to, const struct stat *file)
{
    struct stat folder;
    return !user_is_trusted(file->st_uid) &&
           (S_ISLNK(file->st_mode) || (fstat(to->folder, &folder) == 0 &&
                                       folder.st_mode & S_IWOTH && folder.st_uid != file->st_uid));
}

static bool follow_link(struct file_place *to)
{
    char target[PATH_LIMIT] = "";
    if (readlinkat(to->folder, to->name, target, sizeof target - 1) < 0)
        return false;
    memcpy(to->text, target, sizeof target);
    return true;
}

// Sets errno on failure, and `planted` to the file's type if that is the reason.
static int open_place(struct file_place *to, int flags, mode_t *planted)
{
    for (int links = 0; links <= MAX_LINKS && enter_folder(to); links++) {
        if (is_in_proc(to))
            return openat(to->folder, to->name, flags);
        int fd = openat(to->folder, to->name, flags | O_CREAT | O_EXCL, 0600);
        if (fd >= 0 || errno != EEXIST || flags & O_EXCL)
            return fd;
        struct stat status;
        if (fstatat(to->folder, to->name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (was_planted(to, &status)) {
            *planted = status.st_mode;
            return -1;
        }
        if (!S_ISLNK(status.st_mode))
            return openat(to->folder, to->name, flags | O_NOFOLLOW);
        if (!follow_link(to))
            return -1;
        errno = ELOOP;
    }
    return -1;
}

static bool refuse(const char *path, mode_t planted, struct error *err)
{
    return FAIL(err, "anothers-file",
                "will not write to {path:text}, which is another user's {what:message}; choose "
                "another path",
                path,
                S_ISLNK(planted)   ? PHRASE("planted-link", "symbolic link")
                : S_ISDIR(planted) ? PHRASE("planted-folder", "folder in a shared one")
                                   : PHRASE("planted-file", "file in a shared folder"));
}

// Sets errno on failure, and `planted` as open_place does.
static bool find_place(struct file_place *to, mode_t *planted)
{
    for (int links = 0; links <= MAX_LINKS && enter_folder(to); links++) {
        struct stat status;
        to->is_descriptor = is_in_proc(to);
        if (to->is_descriptor || fstatat(to->folder, to->name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            return true;
        *planted = was_planted(to, &status) ? status.st_mode : 0;
        if (*planted || !S_ISLNK(status.st_mode))
            return !*planted;
        if (!follow_link(to))
            return false;
        errno = ELOOP;
    }
    return false;
}

bool file_place_find(const char *path, struct file_place *out, struct error *err)
{
    mode_t planted = 0;
    out->folder = AT_FDCWD;
    errno = *path ? ENAMETOOLONG : ENOENT;
    if (*path && buffer_printf(out->text, sizeof out->text, "%s", path) &&
        find_place(out, &planted))
        return true;
    int code = errno;
    if (out->folder >= 0)
        close(out->folder);
    out->folder = -1;
    return planted ? refuse(path, planted, err)
                   : FAIL_ERRNO(err, code, "cannot-write", "cannot write {file}", path);
}

bool path_check_not_planted(const char *path, struct error *err)
{
    struct file_place to = {.folder = AT_FDCWD};
    buffer_printf(to.text, sizeof to.text, "%s", path);
    for (size_t end = strlen(to.text); end > 1 && to.text[end - 1] == '/';)
        to.text[--end] = '\0';
    mode_t planted = 0;
    find_place(&to, &planted);
    if (to.folder >= 0)
        close(to.folder);
    return !planted || refuse(path, planted, err);
}

int file_create(const char *path, int flags, struct error *err)
{
    struct file_place to = {.folder = AT_FDCWD};
    mode_t planted = 0;
    errno = *path ? ENAMETOOLONG : ENOENT;
    int fd = *path && buffer_printf(to.text, sizeof to.text, "%s", path)
                 ? open_place(&to, flags | O_CLOEXEC | O_NOCTTY, &planted)
                 : -1;
    if (planted)
        refuse(path, planted, err);
    else if (fd < 0)
        FAIL_ERRNO(err, errno, "cannot-write", "cannot write {file}", path);
    if (to.folder >= 0)
        close(to.folder);
    return fd;
}
