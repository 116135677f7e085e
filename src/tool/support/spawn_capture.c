// The streams are files in memory, so the helper never blocks on one, and a daemon that it leaves
// behind cannot keep us waiting.
#include "engine/base/file.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/support/spawn.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OUTPUT_LIMIT = 256 << 20, ERRORS_LIMIT = 4096, LONGEST_WAIT_MS = 50 };

static void await(pid_t pid, const struct spawn *spawn, const struct capture_options *capture,
                  const int files[3], struct spawn_result *out)
{
    double start = monotonic_seconds();
    // Before Linux 5.3 there is no such descriptor, and poll only sleeps.
    struct pollfd end = {.fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN};
    int status = -1;
    for (int ms = 1; waitpid(pid, &status, WNOHANG) == 0; ms += ms < LONGEST_WAIT_MS) {
        file_read_at(files[STDERR_FILENO], 0, out->errors, ERRORS_LIMIT);
        if ((capture->seconds > 0 && monotonic_seconds() - start > capture->seconds) ||
            file_size_of(files[STDOUT_FILENO]) + file_size_of(files[STDERR_FILENO]) >
                OUTPUT_LIMIT ||
            (capture->should_stop && capture->should_stop(capture->context, out->errors))) {
            out->was_stopped = true;
            kill(spawn->has_own_group ? -pid : pid, SIGKILL);
        }
        poll(&end, 1, ms);
    }
    if (end.fd >= 0)
        close(end.fd);
    out->succeeded = status == 0;
}

struct spawn_result spawn_capture(struct arena *arena, struct spawn spawn,
                                  struct capture_options capture)
{
    struct spawn_result out = {.errors = must(arena_alloc(arena, ERRORS_LIMIT + 1))};
    int files[3];
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if ((files[fd] = memfd_create("helper", MFD_CLOEXEC)) < 0)
            out.start_error = errno;
        spawn.streams[fd] = capture.shows_output && fd != STDIN_FILENO ? STDERR_FILENO : files[fd];
    }
    if (!out.start_error && capture.input &&
        pwrite(files[STDIN_FILENO], capture.input, strlen(capture.input), 0) < 0)
        out.start_error = errno;
    pid_t pid;
    if (!out.start_error && !(out.start_error = spawn_start(&spawn, &pid)))
        await(pid, &spawn, &capture, files, &out);

    size_t size = min_u64(file_size_of(files[STDOUT_FILENO]), OUTPUT_LIMIT);
    out.output = must(arena_alloc(arena, size + 1));
    file_read_at(files[STDOUT_FILENO], 0, out.output, size);
    file_read_at(files[STDERR_FILENO], 0, out.errors, ERRORS_LIMIT);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (files[fd] >= 0)
            close(files[fd]);
    return out;
}
