/* The back end for this machine: a worker process for each job. A worker serves try after try,
 * since starting one costs more than a quick try does. */
#include "engine/base/writer.h"
#include "tool/support/clock.h"
#include "tool/support/folder.h"
#include "tool/support/interrupt.h"
#include "tool/support/must.h"
#include "tool/support/spawn.h"
#include "tool/trial/outcome.h"
#include "tool/trial/worker.h"
#include "tool/trial/workers.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_STARTS = 3, REMINDER_MS = 50, REMINDERS_BEFORE_KILLING = 60, LONGEST_POLL_MS = 500 };

struct slot {
    // Of its worker, if the pid is not 0.
    int pid, socket;
    const char *folder;

    // Of the try that it runs.
    uint64_t tag;
    struct bytes order;
    int starts;
    struct arena arena, worker_arena;
};

struct local_workers {
    struct workers workers;
    const struct run_settings *settings;
    struct slot *slots;
    struct pollfd *answers; // for each slot its socket, or -1 while it is free
    size_t last_served;
};

static struct local_workers *local_of(struct workers *workers)
{
    return CONTAINER_OF(workers, struct local_workers, workers);
}

static bool fork_worker(struct local_workers *local, struct slot *slot, struct error *err)
{
    int ends[2], parent = getpid();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL_ERRNO(err, errno, "cannot-start-worker", "cannot start a worker");
    slot->socket = ends[0];
    slot->pid = fork();
    if (slot->pid == 0) {
        close(ends[0]);
        for (size_t i = 0; i < local->workers.jobs; i++)
            if (local->slots[i].pid)
                close(local->slots[i].socket);
        worker_serve(local->settings, slot->folder, parent, ends[1]);
    }
    if (slot->pid < 0) {
        FAIL_ERRNO(err, errno, "cannot-start-worker", "cannot start a worker");
        close(ends[0]);
        slot->pid = 0;
    }
    close(ends[1]);
    return slot->pid != 0;
}

static bool start_worker(struct local_workers *local, struct slot *slot, struct error *err)
{
    slot->folder = folder_make_temporary(&slot->worker_arena, err);
    if (slot->folder && fork_worker(local, slot, err))
        return true;
    if (slot->folder)
        folder_remove(slot->folder);
    arena_release(&slot->worker_arena);
    return false;
}

// The supervisor has asked the kernel to kill whatever it still traces.
static void kill_worker(struct slot *slot)
{
    kill(slot->pid, SIGKILL);
    spawn_wait(slot->pid);
    close(slot->socket);
    folder_remove(slot->folder);
    arena_release(&slot->worker_arena);
    slot->pid = 0;
}

// If the worker is dead, its socket soon says so, and the try starts again.
static bool start_try(struct local_workers *local, size_t index, struct error *err)
{
    struct slot *slot = &local->slots[index];
    if (!slot->pid && !start_worker(local, slot, err))
        return false;
    for (struct bytes rest = slot->order; rest.size > 0;) {
        ssize_t sent = send(slot->socket, rest.data, rest.size, MSG_NOSIGNAL);
        rest = bytes_clip(rest, sent > 0 ? (size_t)sent : rest.size, UINT64_MAX);
    }
    slot->starts++;
    local->answers[index] = (struct pollfd){.fd = slot->socket, .events = POLLIN};
    local->workers.in_flight++;
    return true;
}

static void free_slot(struct local_workers *local, size_t index)
{
    local->answers[index] = (struct pollfd){.fd = -1};
    local->workers.in_flight--;
}

static bool submit(struct workers *workers, const struct try_request *request, struct error *err)
{
    struct local_workers *local = local_of(workers);
    if (!workers_have_room(workers))
        return FAIL(err, "no-free-worker", "no worker is free");
    size_t index = 0;
    while (local->answers[index].fd >= 0)
        index++;
    struct slot *slot = &local->slots[index];
    arena_release(&slot->arena);
    slot->tag = request->tag;
    slot->order = worker_order(&slot->arena, request);
    slot->starts = 0;
    return start_try(local, index, err);
}

// A worker writes only once its try is over, so this does not wait long.
static json_t *read_answer(struct slot *slot)
{
    struct writer line = writer_to_arena(&slot->arena);
    while (line.length == 0 || line.data[line.length - 1] != '\n') {
        char part[16 << 10];
        ssize_t size = read(slot->socket, part, sizeof part);
        if (size <= 0)
            return NULL;
        writer_put(&line, part, (size_t)size);
        must(!line.error);
    }
    return json_loadb(line.data, line.length, 0, NULL);
}

static enum workers_event try_again(struct local_workers *local, size_t index, struct error *err)
{
    struct slot *slot = &local->slots[index];
    kill_worker(slot);
    if (interrupt_signal())
        return WORKERS_WAITING;
    if (slot->starts == MOST_STARTS) {
        FAIL(err, "worker-keeps-dying",
             "the process that supervises a try died {count} times in a row", MOST_STARTS);
        return WORKERS_BROKEN;
    }
    return start_try(local, index, err) ? WORKERS_WAITING : WORKERS_BROKEN;
}

static enum workers_event receive(struct local_workers *local, size_t index, struct arena *arena,
                                  struct try_outcome *out, struct error *err)
{
    json_t *answer = read_answer(&local->slots[index]);
    free_slot(local, index);
    struct try_reply reply;
    bool loaded = try_reply_load(arena, answer, &reply);
    *out = reply.outcome;
    json_decref(answer);
    if (loaded)
        return WORKERS_OUTCOME;
    if (!reply.failure)
        return try_again(local, index, err);
    error_pass_on(err, 0, reply.failure);
    return WORKERS_BROKEN;
}

static enum workers_event next(struct workers *workers, struct arena *arena, double timeout,
                               struct try_outcome *out, struct error *err)
{
    struct local_workers *local = local_of(workers);
    double deadline = monotonic_seconds() + timeout;
    while (workers->in_flight > 0) {
        double left = interrupt_signal() ? 0 : fmax(deadline - monotonic_seconds(), 0);
        int milliseconds = (int)fmin(ceil(left * 1e3), LONGEST_POLL_MS);
        int ready = poll(local->answers, workers->jobs, milliseconds);
        // In turn, so that quick tries cannot keep one slot waiting.
        for (size_t step = 0; ready > 0 && step < workers->jobs; step++) {
            local->last_served = (local->last_served + 1) % workers->jobs;
            if (local->answers[local->last_served].revents)
                return receive(local, local->last_served, arena, out, err);
        }
        if (left == 0)
            return interrupt_signal() ? WORKERS_INTERRUPTED : WORKERS_WAITING;
    }
    return interrupt_signal() ? WORKERS_INTERRUPTED : WORKERS_IDLE;
}

// A worker that is told to end kills its try's processes and waits for them. It may miss the
// first telling, just as its supervisor starts.
static void stop_try(struct local_workers *local, size_t index)
{
    struct slot *slot = &local->slots[index];
    for (int reminders = 0; reminders < REMINDERS_BEFORE_KILLING; reminders++) {
        if (poll(&local->answers[index], 1, REMINDER_MS) > 0)
            break;
        kill(slot->pid, SIGTERM);
    }
    kill_worker(slot);
    free_slot(local, index);
}

static bool runs_tag_in(const struct local_workers *local, size_t index, uint64_t first,
                        uint64_t last)
{
    uint64_t tag = local->slots[index].tag;
    return local->answers[index].fd >= 0 && tag >= first && tag <= last;
}

static void cancel(struct workers *workers, uint64_t first_tag, uint64_t last_tag)
{
    struct local_workers *local = local_of(workers);
    for (size_t i = 0; i < workers->jobs; i++)
        if (runs_tag_in(local, i, first_tag, last_tag))
            kill(local->slots[i].pid, SIGTERM);
    for (size_t i = 0; i < workers->jobs; i++)
        if (runs_tag_in(local, i, first_tag, last_tag))
            stop_try(local, i);
}

static void close_all(struct workers *workers)
{
    cancel(workers, 0, UINT64_MAX);
    for (size_t i = 0; i < workers->jobs; i++) {
        struct slot *slot = &local_of(workers)->slots[i];
        if (slot->pid)
            kill_worker(slot);
        arena_release(&slot->arena);
    }
}

struct workers *workers_open_local(struct arena *arena, const struct run_settings *settings,
                                   size_t jobs)
{
    static const struct workers_backend backend = {
        .submit = submit, .next = next, .cancel = cancel, .close = close_all};
    struct local_workers *local = must(arena_new(arena, struct local_workers));
    *local = (struct local_workers){
        .workers = {.backend = &backend, .jobs = jobs},
        .settings = settings,
        .slots = must(arena_array(arena, struct slot, jobs)),
        .answers = must(arena_array(arena, struct pollfd, jobs)),
    };
    for (size_t i = 0; i < jobs; i++)
        local->answers[i].fd = -1;
    // If it is ignored, a dead worker's pid could be another's before we kill it.
    signal(SIGCHLD, SIG_DFL);
    interrupt_catch();
    return &local->workers;
}
