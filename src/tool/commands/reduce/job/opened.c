#include "tool/commands/reduce/job/opened.h"

#include "tool/commands/reduce/job/mirror.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

void opened_watch(struct opened_files *opened, const char *folder, const struct file_tree *tree)
{
    if (opened->fd <= 0)
        opened->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    SCRATCH_ARENA(scratch);
    const char *last = NULL;
    vector_for_each (file, tree) {
        const char *inner =
            must(arena_strndup(&scratch, file->path, path_folder_length(file->path)));
        if (opened->fd < 0 || text_equal(inner, last))
            continue;
        last = inner;
        // Our own writing opens files too, but does not close them unwritten.
        int watch = inotify_add_watch(opened->fd, path_join(&scratch, folder, inner),
                                      IN_CLOSE_NOWRITE | IN_ACCESS);
        if (watch >= 0 && !map_get(&opened->folders, watch)) {
            char *kept = must(arena_strdup(&opened->arena, inner));
            must(map_put(&opened->arena, &opened->folders, watch, kept));
        }
    }
}

static void note(struct opened_files *opened, const char *path)
{
    must(map_put(&opened->arena, &opened->paths, path_key(path), opened));
}

void opened_collect(struct opened_files *opened, const char *folder, const struct file_tree *tree)
{
    SCRATCH_ARENA(scratch);
    _Alignas(struct inotify_event) char events[16384];
    for (ssize_t size; opened->fd > 0 && (size = read(opened->fd, events, sizeof events)) > 0;)
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            const char *inner = map_get(&opened->folders, event->wd);
            if (inner && event->len > 0 && !(event->mask & IN_ISDIR))
                note(opened, path_join(&scratch, inner, event->name));
            at += sizeof *event + event->len;
        }
    vector_for_each (file, tree) {
        struct stat status;
        if (file->kind != FILE_LINK && file->kind != FILE_FOLDER &&
            lstat(path_join(&scratch, folder, file->path), &status) == 0 && status.st_atime != 0)
            note(opened, file->path);
    }
}

bool opened_holds(const struct opened_files *opened, const char *path)
{
    return opened->paths.count == 0 || map_get(&opened->paths, path_key(path));
}

void opened_stop(struct opened_files *opened)
{
    if (opened->fd > 0)
        close(opened->fd);
    opened->fd = 0;
    opened->folders = (struct map){0};
}
