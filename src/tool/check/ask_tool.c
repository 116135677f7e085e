#include "tool/check/ask_tool.h"

#include "engine/base/writer.h"
#include "tool/support/must.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUTPUT_LIMIT = 256 << 20 };

static pid_t start(const char *program, const char *const *argv, const char *const *environment,
                   const char *folder, int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (folder)
        posix_spawn_file_actions_addchdir_np(&actions, folder);
    posix_spawnattr_t attributes;
    sigset_t none; // a supervisor has signals blocked
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t pid;
    int failure = posix_spawn(&pid, program, &actions, &attributes, (char *const *)argv,
                              environment ? (char *const *)environment : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure ? -1 : pid;
}

char *ask_tool(struct arena *arena, const char *program, const char *const *argv,
               const char *const *environment, const char *folder)
{
    struct writer output = writer_to_arena(arena);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) == 0) {
        pid_t pid = start(program, argv, environment, folder, ends[1]);
        close(ends[1]);
        char part[1 << 14];
        for (ssize_t size;
             output.length < OUTPUT_LIMIT && (size = read(ends[0], part, sizeof part)) != 0;) {
            if (size > 0)
                writer_put(&output, part, (size_t)size);
            else if (errno != EINTR)
                break;
        }
        close(ends[0]);
        while (pid > 0 && waitpid(pid, NULL, 0) < 0 && errno == EINTR) {
        }
    }
    return must(arena_strdup(arena, writer_text(&output)));
}
