#include "tool/commands/check/ask_tool.h"

#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/support/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { OUTPUT_LIMIT = 256 << 20 };

char *ask_tool(struct arena *arena, const char *program, const char *const *argv,
               const char *const *environment, const char *folder)
{
    struct writer output = writer_to_arena(arena);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) == 0) {
        struct spawn tool = {argv, {NO_STREAM, ends[1], NO_STREAM}, program, environment, folder};
        pid_t pid;
        bool is_started = spawn_start(&tool, &pid) == 0;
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
        if (is_started)
            spawn_wait(pid);
    }
    return must(arena_strdup(arena, writer_text(&output)));
}
