#include "fuzz/helpers.h"

#include "fuzz/target.h"
#include "tool/support/spawn.h"

#include <limits.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NO_SUCH_PROCESS = INT_MAX, ROOM_IN_A_PIPE = 4096 };

static const struct input *script;
static int wait_status;

void helpers_begin(const struct input *input, bool do_fail)
{
    script = input;
    wait_status = W_EXITCODE(do_fail, 0);
}

void helpers_end(void)
{
    script = NULL;
}

static void print(int fd, const char *part)
{
    struct bytes text = bytes_clip(input_bytes(script, part), 0, ROOM_IN_A_PIPE);
    require(fd == NO_STREAM || !text.size || write(fd, text.data, text.size) == (ssize_t)text.size,
            "cannot write a helper's answer");
}

WRAPPER(int, spawn_start, const struct spawn *spawn, pid_t *pid)
{
    if (!script)
        return real_spawn_start(spawn, pid);
    for (const char *const *word = spawn->argv; *word; word++)
        use_text(*word);
    print(spawn->streams[STDOUT_FILENO], "text:stdout");
    print(spawn->streams[STDERR_FILENO], "text:stderr");
    *pid = NO_SUCH_PROCESS;
    return 0;
}

WRAPPER(pid_t, waitpid, pid_t pid, int *status, int options)
{
    if (pid != NO_SUCH_PROCESS)
        return real_waitpid(pid, status, options);
    *status = wait_status;
    return pid;
}
