#include "tool/trial/worker.h"

#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/option_words.h"
#include "tool/trial/attempt.h"
#include "tool/trial/confine/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

// An order is its size, and then the request as words.
struct bytes worker_order(struct arena *arena, const struct try_request *request)
{
    struct bytes words =
        words_pack(arena, option_words(arena, &try_request_shape, request, request->command));
    uint8_t *order = must(arena_alloc(arena, sizeof words.size + words.size));
    memcpy(mempcpy(order, &words.size, sizeof words.size), words.data, words.size);
    return (struct bytes){order, sizeof words.size + words.size};
}

static bool receive(int socket, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = read(socket, (char *)out + done, size - done);
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

// False if there are no more orders.
static bool receive_order(struct arena *arena, int socket, struct try_request *out)
{
    size_t size;
    if (!receive(socket, &size, sizeof size))
        return false;
    uint8_t *bytes = must(arena_alloc(arena, size));
    if (!receive(socket, bytes, size))
        return false;
    *out = (struct try_request){0};
    out->command = option_words_load(arena, &try_request_shape,
                                     words_unpack(arena, (struct bytes){bytes, size}), out);
    return true;
}

static bool serve_one(const struct run_settings *settings, const char *folder, int socket)
{
    SCRATCH_ARENA(arena);
    struct try_request request;
    if (!receive_order(&arena, socket, &request))
        return false;
    struct try_outcome outcome;
    struct error err;
    struct confinement confinement;
    const char *const *confined = confinement_unwrap(&arena, request.command, &confinement);
    request.command = confined ? confined : request.command;
    bool ran = confined
                   ? sandbox_run(&arena, &confinement, settings, &request, folder, &outcome, &err)
                   : attempt_run(&arena, settings, &request, folder, &outcome, &err);
    return (ran || err.code != EINTR) && attempt_answer(socket, ran ? &outcome : NULL, &err);
}

// Ctrl-C is for the parent, which must not mistake its effects for outcomes, and a try that asked
// the terminal a question would wait for ever. A new session would do, but the kernel schedules
// each session apart, so our tries would no longer heed `nice`.
static void leave_terminal(void)
{
    setpgid(0, 0);
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal >= 0) {
        ioctl(terminal, TIOCNOTTY);
        close(terminal);
    }
}

// Unlike an ignored signal, a caught one is not passed on to the commands.
static void outlive_the_reader(int signal)
{
}

void worker_serve(const struct run_settings *settings, const char *folder, int parent, int socket)
{
    leave_terminal();
    signal(SIGPIPE, outlive_the_reader);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    while (getppid() == parent && serve_one(settings, folder, socket))
        continue;
    folder_remove(folder);
    _exit(0);
}
