#include "tool/trial/confine/file_view.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/target/symbols/cache.h"
#include "tool/trial/confine/cache_layer.h"
#include "tool/trial/confine/mounts.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// Less than this is soon made again, and is more likely a command's notes than a build's work.
enum { SMALLEST_LAYER = 64 << 10 };

// Harmless devices, and the sockets through which the C library looks up users and hosts.
static const char *const passed_through[] = {
    "/dev/null",    "/dev/zero", "/dev/full",        "/dev/random",
    "/dev/urandom", "/dev/tty",  "/run/nscd/socket", "/var/lib/sss/pipes/nss",
    NULL,
};

// A clone of a mount that is taken before everything is restricted, and put back afterwards.
struct graft {
    int tree;
    const char *path;
};
typedef VECTOR(struct graft) graft_list;

static void expect_writes(struct overlays *overlays, const char *path)
{
    const char *real = text_starts_with(path, "/") ? path_resolve(overlays->arena, path) : NULL;
    if (real)
        must_push(overlays->arena, &overlays->likely, real);
}

struct file_view file_view_plan(struct arena *arena, const struct confinement *confinement,
                                const struct try_request *request, const char *scratch)
{
    struct file_view view = {
        .confinement = confinement,
        .copy = request->folder,
        .scratch = scratch,
        .folder = confinement->file ? request->folder : confinement->original,
        .overlays.arena = arena,
        .new_layer = -1,
    };
    text_list caches = cache_folders(arena);
    vector_for_each (path, &caches)
        if (!path_within(view.folder, *path))
            must_push(arena, &view.caches, (struct layered_cache){.path = *path, .lower = -1});
    expect_writes(&view.overlays, "/var/tmp");
    expect_writes(&view.overlays, confinement->original);
    for (char **entry = environ; *entry; entry++)
        if (strchr(*entry, '='))
            expect_writes(&view.overlays, strchr(*entry, '=') + 1);
    for (const char *const *word = request->command; *word; word++)
        expect_writes(&view.overlays, strchr(*word, '/') ? strchr(*word, '/') : "");
    return view;
}

static bool take_graft(struct arena *arena, graft_list *grafts, const char *source,
                       const char *path, unsigned restrictions)
{
    int tree = mount_clone(AT_FDCWD, source);
    if (!mount_restrict(tree, restrictions))
        return false;
    must_push(arena, grafts, (struct graft){.tree = tree, .path = path});
    return true;
}

// In the order in which they are put back: the copy covers the original even in a writable folder.
static bool take_grafts(const struct file_view *view, graft_list *grafts, struct error *err)
{
    struct arena *arena = view->overlays.arena;
    const struct confinement *confinement = view->confinement;
    for (const char *const *path = passed_through; *path; path++)
        take_graft(arena, grafts, *path, *path, MOUNT_READ_ONLY);
    vector_for_each (path, &confinement->writable)
        if (!take_graft(arena, grafts, *path, *path, 0))
            return FAIL_ERRNO(err, errno, "cannot-share-path", "cannot share {path:text}", *path);
    if (!take_graft(arena, grafts, view->copy, view->folder, MOUNT_NO_DEVICES))
        return FAIL_ERRNO(err, errno, "cannot-mount", "cannot mount {path:text}", view->copy);
    if (confinement->file)
        take_graft(arena, grafts, path_join(arena, view->copy, confinement->file),
                   path_join(arena, confinement->original, confinement->file), MOUNT_NO_DEVICES);
    return true;
}

// Root could change the kernel's settings through /proc, and even the modes of its files.
static bool protect_proc(void)
{
    DIR *proc = opendir("/proc");
    bool ok = proc != NULL;
    for (const struct dirent *entry; ok && (entry = readdir(proc));) {
        if (entry->d_name[0] == '.' || isdigit(entry->d_name[0]) || entry->d_type == DT_LNK)
            continue;
        char path[PATH_MAX];
        buffer_printf(path, sizeof path, "/proc/%s", entry->d_name);
        int tree = mount_clone(AT_FDCWD, path);
        ok = mount_restrict(tree, MOUNT_READ_ONLY) && mount_attach(tree, path);
    }
    if (proc)
        closedir(proc);
    return ok;
}

// Some programs draw their luck from their pid, which must not be the same in every try.
static void vary_pids(void)
{
    enum { FEWEST_PIDS = 32768, RESERVED_PIDS = 1000 };
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int fd = open("/proc/sys/kernel/ns_last_pid", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    dprintf(fd, "%ld", RESERVED_PIDS + now.tv_nsec / 1000 % (FEWEST_PIDS - RESERVED_PIDS));
    close(fd);
}

static bool mount_own_proc(struct error *err)
{
    if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) != 0)
        return FAIL_ERRNO(err, errno, "cannot-mount-proc", "cannot mount /proc");
    vary_pids();
    return true;
}

// Without this there are no terminals, since all others have lost their devices.
static void mount_own_terminals(void)
{
    if (mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=0666") == 0)
        mount_attach(mount_clone(AT_FDCWD, "/dev/pts/ptmx"), "/dev/ptmx");
}

static int open_folder(const char *path)
{
    return path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

// Overlays can be stacked only two deep, so these lie on the real folders and not on the others.
static void layer_caches(struct file_view *view, int layer)
{
    vector_for_each (cache, &view->caches) {
        const char *name = cache_layer_part(view->overlays.arena, cache->path);
        int part = layer < 0 ? -1 : openat(layer, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if ((part < 0 && view->new_layer < 0) || !folder_make(cache->path, NULL))
            continue;
        if (cache->lower < 0 && mount_tmpfs(cache->path, 0700))
            cache->lower = open_folder(cache->path);
        cache->upper = overlays_add(&view->overlays, cache->path, cache->lower, part);
    }
}

static bool cover_all(struct file_view *view, struct error *err)
{
    struct overlays *overlays = &view->overlays;
    overlays->mount_points = mount_points(overlays->arena);
    if (overlays->mount_points.count == 0)
        return FAIL(err, "cannot-list-mounts", "cannot list the mounts");
    int layer = open_folder(view->confinement->cache_layer);
    vector_for_each (cache, &view->caches)
        cache->lower = open_folder(cache->path);
    if (!mount_tmpfs(view->scratch, 0700) || (overlays->store = open_folder(view->scratch)) < 0)
        return FAIL_ERRNO(err, errno, "cannot-mount-tmpfs", "cannot mount a tmpfs");
    overlays_cover(overlays, "/");
    layer_caches(view, layer);
    return true;
}

// Descriptors stay open as is convenient: the process is short-lived, and no command inherits them.
bool file_view_enter(struct file_view *view, bool in_user_namespace, struct error *err)
{
    const char *new_layer = view->confinement->new_cache_layer;
    const char *here = path_resolve(view->overlays.arena, ".");
    view->overlays.in_user_namespace = in_user_namespace;
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        return FAIL_ERRNO(err, errno, "mounts-not-private", "cannot make the mounts private");
    graft_list grafts = {0};
    if (!take_grafts(view, &grafts, err))
        return false;
    if (new_layer && mkdir(new_layer, 0700) == 0)
        view->new_layer = mount_clone(AT_FDCWD, new_layer);
    if (!mount_restrict(open_folder("/"), MOUNT_READ_ONLY | MOUNT_NO_DEVICES))
        return FAIL_ERRNO(err, errno, "mounts-not-read-only", "cannot make the mounts read-only");
    if (!mount_own_proc(err) || !cover_all(view, err))
        return false;
    if (geteuid() == 0 && !protect_proc())
        return FAIL_ERRNO(err, errno, "proc-not-read-only", "cannot make /proc read-only");
    mount_own_terminals();
    cache_stop_filling(); // a memo would be thrown away, or pass for the build's own cache
    vector_for_each (graft, &grafts)
        if (!mount_attach(graft->tree, graft->path) && !text_is_one_of(graft->path, passed_through))
            return FAIL_ERRNO(err, errno, "cannot-mount", "cannot mount {path:text}", graft->path);
    if (!folder_make(view->scratch, NULL) || !mount_tmpfs(view->scratch, 0700))
        return FAIL_ERRNO(err, errno, "cannot-mount", "cannot mount {path:text}", view->scratch);
    // A --debug-dir may be relative.
    return (here && chdir(here) == 0) || chdir(view->folder) == 0 ||
           FAIL_ERRNO(err, errno, "cannot-enter-copy", "cannot enter {path:text}", view->folder);
}

bool file_view_save_caches(const struct file_view *view)
{
    int64_t sum = 0;
    vector_for_each (cache, &view->caches) {
        if (view->new_layer < 0 || !cache->upper)
            continue;
        int64_t size = cache_layer_save(view->overlays.store, cache->upper, view->new_layer,
                                        cache_layer_part(view->overlays.arena, cache->path));
        if (size < 0)
            return false;
        sum += size;
    }
    return sum >= SMALLEST_LAYER;
}
