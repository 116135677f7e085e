#include "tool/control/supervise/guard_library.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "guard/layout.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/target/dump/live_proc.h"

#include <unistd.h>

#ifndef GUARD_INSTALL_FOLDER
#define GUARD_INSTALL_FOLDER "../lib/inquest"
#endif

static const char *name_by_descriptor(struct arena *arena, int fd)
{
    return arena_printf(arena, "/proc/%d/fd/%d", getpid(), fd);
}

bool guard_library_open(struct arena *arena, struct guard_library *out, struct error *err)
{
    // The last two are for an installation whose prefix was not the configured one.
    static const char *const places[] = {".", GUARD_INSTALL_FOLDER, "../lib/inquest",
                                         "../lib64/inquest"};
    const char *self = proc_link(arena, getpid(), "exe");
    if (!self)
        return FAIL(err, "guard-needs-proc", "--guard needs /proc to find " GUARD_LIBRARY);
    int length = path_folder_length(self);
    for (size_t i = 0; i < COUNT(places); i++) {
        const char *path = arena_printf(arena, "%.*s%s/%s", length, self, places[i], GUARD_LIBRARY);
        if ((out->fd = file_open(NULL, path, NULL)) < 0)
            continue;
        fstat(out->fd, &out->file);
        out->path = proc_link(arena, getpid(), arena_printf(arena, "fd/%d", out->fd));
        out->path = out->path ? out->path : path;
        // The loader splits its list at the first two, and expands the third.
        out->preload_name =
            strpbrk(out->path, " :$") ? name_by_descriptor(arena, out->fd) : out->path;
        return true;
    }
    return FAIL(err, "guard-library-missing",
                "--guard needs " GUARD_LIBRARY
                ", which is neither in {folder:text} nor in {folder}{installed:text}",
                arena_printf(arena, "%.*s", length, self), GUARD_INSTALL_FOLDER);
}

void guard_library_close(struct guard_library *library)
{
    close(library->fd);
}

static bool anyone_may_read(struct arena *arena, const struct guard_library *library)
{
    char *folder = must(arena_strdup(arena, library->path));
    struct stat status;
    for (char *slash; (slash = strrchr(folder, '/')) > folder;) {
        *slash = '\0';
        if (stat(folder, &status) != 0 || !(status.st_mode & S_IXOTH))
            return false;
    }
    return library->preload_name == library->path && library->file.st_mode & S_IROTH;
}

bool guard_library_is_within_reach(const struct guard_library *library, int pid)
{
    SCRATCH_ARENA(scratch);
    const char *path =
        arena_printf(&scratch, "%s%s", proc_path(pid, "root").text, library->preload_name);
    struct stat owner;
    return path_leads_to(path, &library->file) && stat(proc_path(pid, "").text, &owner) == 0 &&
           (owner.st_uid == geteuid() || anyone_may_read(&scratch, library));
}
