#include "tool/trial/worker.h"

#include "engine/base/writer.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/trial/attempt.h"
#include "tool/trial/confine/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

// Strings follow it: two paths, each empty if absent, and then the command. They may hold any
// bytes, which is why an order is not JSON.
struct order_header {
    uint64_t tag, strings_size, observe, observe_values;
};

static void put_string(struct writer *out, const char *text)
{
    writer_puts(out, text ? text : "");
    writer_put(out, "", 1);
}

struct bytes worker_order(struct arena *arena, const struct try_request *request)
{
    struct writer out = writer_to_arena(arena);
    struct order_header header = {request->tag, 0, request->observe, request->observe_values};
    writer_repeat(&out, '\0', sizeof header);
    put_string(&out, request->folder);
    put_string(&out, request->core_prefix);
    for (const char *const *word = request->command; *word; word++)
        put_string(&out, *word);
    must(!out.error);
    header.strings_size = out.length - sizeof header;
    memcpy(out.data, &header, sizeof header);
    return (struct bytes){(const uint8_t *)out.data, out.length};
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

static const char *take_path(struct cursor *strings)
{
    const char *path = cursor_string(strings);
    return *path ? path : NULL;
}

// False if there are no more orders.
static bool receive_order(struct arena *arena, int socket, struct try_request *out)
{
    struct order_header header;
    if (!receive(socket, &header, sizeof header))
        return false;
    uint8_t *bytes = must(arena_alloc(arena, header.strings_size));
    if (!receive(socket, bytes, header.strings_size))
        return false;
    struct cursor strings = cursor_over((struct bytes){bytes, header.strings_size});
    *out = (struct try_request){
        .tag = header.tag, .observe = header.observe, .observe_values = header.observe_values};
    out->folder = take_path(&strings);
    out->core_prefix = take_path(&strings);
    text_list command = {0};
    while (cursor_left(&strings))
        must_push(arena, &command, cursor_string(&strings));
    must_push(arena, &command, NULL);
    out->command = command.items;
    return true;
}

static bool serve_one(const struct try_settings *settings, const char *folder, int socket)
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

void worker_serve(const struct try_settings *settings, const char *folder, int parent, int socket)
{
    leave_terminal();
    signal(SIGPIPE, outlive_the_reader);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    while (getppid() == parent && serve_one(settings, folder, socket))
        continue;
    folder_remove(folder);
    _exit(0);
}
