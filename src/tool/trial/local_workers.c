/* The back end for this machine. Each try gets a new process, which supervises the command and
 * sends its outcome through a pipe, so nothing that a try does to its supervisor can last. */
#include "engine/base/writer.h"
#include "tool/support/clock.h"
#include "tool/support/folder.h"
#include "tool/support/interrupt.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"
#include "tool/trial/attempt.h"
#include "tool/trial/outcome.h"
#include "tool/trial/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_STARTS = 3, REMINDER_MS = 50, REMINDERS_BEFORE_KILLING = 60, LONGEST_POLL_MS = 500 };

struct slot {
    int pid; // 0 if the slot is free
    int starts;
    const char *folder;
    struct try_request request;
    struct arena arena;
};

struct local_workers {
    struct workers workers;
    const struct try_settings *settings;
    struct slot *slots;
    struct pollfd *answers; // one for each slot
    size_t last_served;
};

static struct local_workers *local_of(struct workers *workers)
{
    return CONTAINER_OF(workers, struct local_workers, workers);
}

static _Noreturn void work(const struct try_settings *settings, struct slot *slot, int parent,
                           int answer_fd)
{
    setsid(); // Ctrl-C is for the parent, which must not mistake its effects for outcomes
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    struct try_outcome outcome;
    struct error err = {.code = EINTR};
    bool ran = getppid() == parent &&
               attempt_run(&slot->arena, settings, &slot->request, slot->folder, &outcome, &err);
    folder_remove(slot->folder);
    if (!ran && err.code == EINTR)
        _exit(1);

    char buffer[16 << 10];
    struct writer out = writer_to_fd(answer_fd, buffer, sizeof buffer);
    struct json json = {.out = &out};
    json_begin_object(&json, NULL);
    if (ran)
        outcome_put_fields(&json, &outcome);
    else
        json_put_string(&json, "error", err.message);
    json_end_object(&json);
    _exit(!writer_flush(&out));
}

static bool start_worker(struct local_workers *local, size_t index, struct error *err)
{
    struct slot *slot = &local->slots[index];
    int ends[2], parent = getpid();
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set_errno(err, errno, "cannot start a try");
    slot->folder = folder_make_temporary(&slot->arena, err);
    int pid = slot->folder ? fork() : -1;
    if (pid == 0) {
        close(ends[0]);
        work(local->settings, slot, parent, ends[1]);
    }
    if (pid < 0 && slot->folder) {
        error_set_errno(err, errno, "cannot start a try");
        folder_remove(slot->folder);
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return false;
    }
    slot->pid = pid;
    slot->starts++;
    local->answers[index] = (struct pollfd){.fd = ends[0], .events = POLLIN};
    local->workers.in_flight++;
    return true;
}

static void collect_worker(struct local_workers *local, size_t index)
{
    struct slot *slot = &local->slots[index];
    int status = -1;
    close(local->answers[index].fd);
    while (waitpid(slot->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    if (status != 0)
        folder_remove(slot->folder);
    slot->pid = 0;
    local->answers[index] = (struct pollfd){.fd = -1};
    local->workers.in_flight--;
}

static const char *copy_text(struct arena *arena, const char *text)
{
    return text ? must(arena_strdup(arena, text)) : NULL;
}

static bool submit(struct workers *workers, const struct try_request *request, struct error *err)
{
    struct local_workers *local = local_of(workers);
    if (!workers_have_room(workers))
        return error_set(err, "no worker is free");
    size_t index = 0;
    while (local->slots[index].pid)
        index++;
    struct slot *slot = &local->slots[index];
    arena_release(&slot->arena);
    VECTOR(const char *) command = {0};
    for (const char *const *word = request->command; *word; word++)
        must_push(&slot->arena, &command, copy_text(&slot->arena, *word));
    must_push(&slot->arena, &command, NULL);
    slot->starts = 0;
    slot->request = *request;
    slot->request.command = command.items;
    slot->request.folder = copy_text(&slot->arena, request->folder);
    slot->request.core_prefix = copy_text(&slot->arena, request->core_prefix);
    return start_worker(local, index, err);
}

static size_t read_some(void *buffer, size_t size, void *fd)
{
    ssize_t got;
    while ((got = read(*(int *)fd, buffer, size)) < 0 && errno == EINTR)
        continue;
    return (size_t)got;
}

// A worker writes only once its try is over, so this does not wait long.
static enum workers_event receive(struct local_workers *local, size_t index, struct arena *arena,
                                  struct try_outcome *out, struct error *err)
{
    json_t *answer = json_load_callback(read_some, &local->answers[index].fd, 0, NULL);
    collect_worker(local, index);
    bool loaded = outcome_load(arena, answer, out);
    const char *failure = field_text(arena, answer, "error");
    json_decref(answer);
    if (loaded)
        return WORKERS_OUTCOME;
    if (interrupt_signal())
        return WORKERS_INTERRUPTED;
    if (failure)
        error_set(err, "%s", failure);
    else if (local->slots[index].starts == MOST_STARTS)
        error_set(err, "the process that supervises a try died %d times in a row", MOST_STARTS);
    else if (start_worker(local, index, err))
        return WORKERS_WAITING;
    return WORKERS_BROKEN;
}

static enum workers_event next(struct workers *workers, struct arena *arena, double patience,
                               struct try_outcome *out, struct error *err)
{
    struct local_workers *local = local_of(workers);
    double deadline = monotonic_seconds() + patience;
    while (workers->in_flight > 0) {
        double left = interrupt_signal() ? 0 : fmax(deadline - monotonic_seconds(), 0);
        int ready =
            poll(local->answers, workers->jobs, (int)fmin(ceil(left * 1e3), LONGEST_POLL_MS));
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
static void stop_worker(struct local_workers *local, size_t index)
{
    int pid = local->slots[index].pid, reminders = 0;
    while (poll(&local->answers[index], 1, REMINDER_MS) <= 0)
        kill(pid, ++reminders < REMINDERS_BEFORE_KILLING ? SIGTERM : SIGKILL);
    kill(pid, SIGKILL); // it may be blocked on an answer that nobody wants
    collect_worker(local, index);
}

static bool runs_tag_in(const struct slot *slot, uint64_t first_tag, uint64_t last_tag)
{
    return slot->pid && slot->request.tag >= first_tag && slot->request.tag <= last_tag;
}

static void cancel(struct workers *workers, uint64_t first_tag, uint64_t last_tag)
{
    struct local_workers *local = local_of(workers);
    for (size_t i = 0; i < workers->jobs; i++)
        if (runs_tag_in(&local->slots[i], first_tag, last_tag))
            kill(local->slots[i].pid, SIGTERM);
    for (size_t i = 0; i < workers->jobs; i++)
        if (runs_tag_in(&local->slots[i], first_tag, last_tag))
            stop_worker(local, i);
}

static void close_all(struct workers *workers)
{
    cancel(workers, 0, UINT64_MAX);
    for (size_t i = 0; i < workers->jobs; i++)
        arena_release(&local_of(workers)->slots[i].arena);
}

struct workers *workers_open_local(struct arena *arena, const struct try_settings *settings,
                                   size_t jobs, struct error *err)
{
    static const struct workers_backend backend = {submit, next, cancel, close_all};
    struct local_workers *local = must(arena_new(arena, struct local_workers));
    *local = (struct local_workers){
        .workers = {.backend = &backend, .jobs = jobs},
        .settings = settings,
        .slots = must(arena_array(arena, struct slot, jobs)),
        .answers = must(arena_array(arena, struct pollfd, jobs)),
    };
    for (size_t i = 0; i < jobs; i++)
        local->answers[i].fd = -1;
    interrupt_catch();
    return &local->workers;
}
