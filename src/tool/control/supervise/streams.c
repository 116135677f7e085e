#include "tool/control/supervise/streams.h"

#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const char own_error[] = "/proc/self/fd/2";

static bool is_named(const struct stat *file, const char *const *paths)
{
    for (; *paths; paths++)
        if (path_leads_to(*paths, file))
            return true;
    return false;
}

struct inherited_streams streams_list(struct arena *arena, int answer, const char *const *paths)
{
    struct inherited_streams streams = {0};
    id_list all = proc_descriptors(arena, getpid());
    vector_for_each (fd, &all) {
        struct stat file;
        if (*fd == answer || fcntl(*fd, F_GETFD) != 0 || fstat(*fd, &file) != 0 ||
            is_named(&file, paths))
            continue;
        if (*fd == STDERR_FILENO)
            streams.error_is_spare = S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode);
        else
            must_push(arena, &streams.spare, *fd);
    }
    return streams;
}

// A standard stream's number must not pass to another file, so `stand_in` takes it.
static void replace(int fd, int stand_in)
{
    if (stand_in < 0)
        return;
    dup2(stand_in, fd);
    close(stand_in);
}

void streams_let_go(const struct inherited_streams *streams)
{
    vector_for_each (fd, &streams->spare)
        if (*fd > STDERR_FILENO)
            close(*fd);
        else
            replace(*fd, open("/dev/null", O_RDWR | O_CLOEXEC));
}

static bool has_file_at(int tid, int fd, const struct stat *file)
{
    char name[32];
    buffer_printf(name, sizeof name, "fd/%d", fd);
    return path_leads_to(proc_path(tid, name).text, file);
}

// One that is exiting or undumpable shows no program, and no descriptors either.
static bool may_hold(int tid, const struct stat *file)
{
    if (has_file_at(tid, STDERR_FILENO, file))
        return true;
    SCRATCH_ARENA(scratch);
    id_list all = proc_descriptors(&scratch, tid);
    vector_for_each (fd, &all)
        if (has_file_at(tid, *fd, file))
            return true;
    // A shell moves it away and back around a built-in command.
    return has_file_at(tid, STDERR_FILENO, file) || !proc_link(&scratch, tid, "exe");
}

bool streams_follow_error(const struct tree *tree, int command)
{
    struct stat file;
    if (fstat(STDERR_FILENO, &file) != 0 ||
        (!tree_find_process(tree, command) && may_hold(command, &file)))
        return true;
    tree_for_each_process (process, tree)
        if (may_hold(LIST_FIRST(&process->tasks)->tid, &file))
            return true;
    replace(STDERR_FILENO, open(own_error, O_PATH | O_CLOEXEC)); // which counts as no writer
    return false;
}

void streams_reopen_error(void)
{
    int fd = open(own_error, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0)
        fcntl(fd, F_SETFL, 0);
    replace(STDERR_FILENO, fd);
}
