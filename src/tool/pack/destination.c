#include "tool/pack/destination.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static void open_draft(struct arena *arena, const char *path, struct destination *out)
{
    struct stat link; // the user's own link stays one
    bool is_followed = lstat(path, &link) == 0 && S_ISLNK(link.st_mode) &&
                       (link.st_uid == geteuid() || link.st_uid == 0);
    const char *real = is_followed ? realpath(path, must(arena_alloc(arena, PATH_LIMIT))) : NULL;
    out->path = real ? real : path;
    const char *folder = arena_printf(arena, "%.*s.", path_folder_length(out->path), out->path);
    out->draft = arena_printf(arena, "%sinquest-%d-%ld.part", folder, getpid(), time(NULL));
    if (access("/proc/self/fd", X_OK) == 0) // the only way to give it a name later
        out->fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    out->has_name = out->fd < 0;
    if (out->has_name)
        out->fd = open(out->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

bool destination_open(struct arena *arena, const char *path, struct destination *out,
                      struct error *err)
{
    struct stat status;
    *out = (struct destination){.fd = -1};
    if (text_equal(path, "-") || text_equal(path, "/dev/stdout"))
        out->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        out->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    else
        open_draft(arena, path, out);
    if (out->fd < 0)
        return error_set(err, "%s", strerror(errno));
    if (!isatty(out->fd))
        return true;
    close(out->fd);
    return error_set(err, "it is a terminal");
}

bool destination_finish(struct destination *destination, struct error *err)
{
    char self[64];
    buffer_printf(self, sizeof self, "/proc/self/fd/%d", destination->fd);
    if (destination->path) {
        if (fsync(destination->fd) != 0 ||
            (!destination->has_name &&
             linkat(AT_FDCWD, self, AT_FDCWD, destination->draft, AT_SYMLINK_FOLLOW) != 0))
            return error_set(err, "%s", strerror(errno));
        destination->has_name = true;
        if (rename(destination->draft, destination->path) != 0)
            return error_set(err, "%s", strerror(errno));
    }
    close(destination->fd);
    return true;
}

void destination_abandon(struct destination *destination)
{
    if (destination->has_name)
        unlink(destination->draft);
    close(destination->fd);
}
