#include "tool/control/container/inside.h"

#include "engine/base/text.h"
#include "tool/control/container/decoder.h"
#include "tool/control/container/untraced.h"
#include "tool/control/pause/follow.h"
#include "tool/support/must.h"
#include "tool/support/resource_error.h"
#include "tool/support/say.h"
#include "tool/support/shell_status.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { EXIT_TIMED_OUT = 124, EXIT_STOPPED = 125 };

// The outside holds a lock for as long as it lives. It does not show through a virtual machine's
// shared folder, so only one that was once seen counts.
static bool outside_is_gone(struct inside *inside)
{
    struct stat status;
    if (fstat(inside->request, &status) != 0 || status.st_nlink == 0)
        return true;
    if (flock(inside->request, LOCK_SH | LOCK_NB) != 0) {
        inside->saw_lock |= errno == EWOULDBLOCK;
        return false;
    }
    flock(inside->request, LOCK_UN);
    return inside->saw_lock;
}

static enum supervise_request read_request(struct supervise_delegate *delegate)
{
    struct inside *inside = CONTAINER_OF(delegate, struct inside, delegate);
    uint8_t request = REQUEST_NONE;
    if (pread(inside->request, &request, 1, 0) == 1 && request != REQUEST_NONE)
        return (enum supervise_request)request;
    if (outside_is_gone(inside))
        return inside->is_try ? REQUEST_END : REQUEST_LET_GO;
    return REQUEST_NONE;
}

static void after_finding(struct supervise_delegate *delegate, struct report_process *process)
{
    struct inside *inside = CONTAINER_OF(delegate, struct inside, delegate);
    timeline_note(inside->arena, &inside->crashes, process);
    if (process->crash->kind == CRASH_KILLED) // which may prove to be no news
        return;
    struct container_message message = {.event = CONTAINER_CRASHED};
    report_init(inside->arena, &message.report, 0);
    answer_append(
        inside->answer, message,
        (timeline){.items = inside->crashes.items + inside->crashes.count - 1, .count = 1});
}

bool inside_open(struct inside *inside, struct arena *arena, int argc, char **argv)
{
    if (argc < 3)
        return false;
    *inside = (struct inside){
        .arena = arena,
        .delegate = {.request = read_request, .after_finding = after_finding},
        .is_try = text_equal(argv[0], "try"),
        .emulated = text_equal(argv[1], "native") ? NULL : argv[1],
        .request = open(INSIDE_FOLDER "/shared/request", O_RDONLY | O_CLOEXEC),
        .answer = open(INSIDE_FOLDER "/answer", O_WRONLY | O_APPEND | O_CLOEXEC),
    };
    inside->has_order = order_read(arena, INSIDE_FOLDER "/shared", &inside->order);
    inside->options = (struct supervise_options){
        .argv = argv + 2,
        .settings = inside->order.settings,
        .forbids_cores = inside->is_try,
        .is_unattended = inside->is_try,
        .stands_for_init = getpid() == 1,
        .delegate = &inside->delegate,
    };
    text_list *folders = &inside->options.settings.examine.debug_dirs;
    for (size_t i = 0; i < folders->count; i++)
        folders->items[i] = arena_printf(arena, INSIDE_FOLDER "/debug-%zu", i);
    if (inside->order.try_tag)
        setenv("INQUEST_TRY", inside->order.try_tag, true);
    return true;
}

static bool cannot_watch(struct arena *arena, const struct message *cause,
                         const struct message *remedy, struct report_advice *out)
{
    *out = advice_not_watched(arena,
                              MESSAGE(arena, "container-untraced",
                                      "{cause:message}, so only its exit status and output count",
                                      cause),
                              remedy);
    return false;
}

// Runs the command under ptrace, or else says why not.
static bool trace(struct inside *inside, struct supervise_result *result, struct report_advice *why)
{
    struct arena *arena = inside->arena;
    struct error err = {0};
    if (!inside->has_order)
        return cannot_watch(
            arena,
            PHRASE("static-tool-differs", "inquest-static is of another version than inquest"),
            PHRASE("install-both-tools", "install the two together"), why);
    if (inside->emulated)
        return cannot_watch(
            arena,
            MESSAGE(arena, "image-emulated",
                    "the image is for {architecture:text}, and runs in an emulator",
                    inside->emulated),
            PHRASE("run-image-natively", "run it on a machine of that architecture to get stacks"),
            why);
    inquiry_attach(&inside->inquiry, &inside->options, false);
    if (!ptrace_is_fatal() && supervise_with_recipe(arena, &inside->options, result, &err))
        return true;
    if (err.cause && !message_is(err.cause, "cannot-trace-command"))
        return cannot_watch(arena, err.cause, NULL, why);
    *why = advice_of(
        PHRASE("container-forbids-ptrace",
               "the container forbids ptrace, so only its exit status and output count"),
        PHRASE("allow-ptrace-in-container",
               "add --cap-add=SYS_PTRACE to get stacks; a seccomp profile of your own must allow "
               "ptrace too, or give way to --security-opt seccomp=unconfined"));
    return false;
}

static void run_untraced(struct inside *inside, struct supervise_result *result,
                         struct report_advice why)
{
    untraced_run(&inside->options, result);
    must_push(inside->arena, &result->advice, why);
    struct report_process *crash =
        crash_by_status(inside->arena, inside->options.argv, result->pid, result->wait_status);
    if (crash)
        must_push(inside->arena, &result->processes, crash);
}

static void answer(struct inside *inside, const struct supervise_result *result)
{
    struct container_message message = {
        .event = CONTAINER_ENDED,
        .report = *supervise_report(inside->arena, result, NULL),
        .pauses = result->pauses,
        .more_shape = inside->more_shape,
        .more = inside->options.hooks.context,
    };
    answer_append(inside->answer, message, timeline_of(inside->arena, &inside->crashes, result));
    close(inside->answer);
}

int inside_run(struct inside *inside)
{
    if (inside->request < 0 && !inside->is_try) // started again, after the outside has gone
        become_command(&inside->options);
    enum supervise_request early = read_request(&inside->delegate);
    if (early == REQUEST_END || early == REQUEST_TIME_UP)
        return EXIT_STOPPED;
    // Or else it complains that it is not process 1.
    if (inside->options.stands_for_init &&
        text_starts_with(path_base_name(inside->options.argv[0]), "tini"))
        setenv("TINI_SUBREAPER", "1", false);
    resource_errors_defer();
    flock(inside->answer, LOCK_SH | LOCK_NB);
    answer_append(inside->answer, (struct container_message){.event = CONTAINER_STARTED},
                  (timeline){0});
    decoder_borrow();

    struct supervise_result result;
    struct report_advice why;
    if (!trace(inside, &result, &why))
        run_untraced(inside, &result, why);
    if (result.start_error && !result.processes.count)
        say("cannot run %s in the container: %s", inside->options.argv[0],
            strerror(result.start_error));
    answer(inside, &result);
    if (result.timed_out)
        return EXIT_TIMED_OUT;
    if (result.still_running)
        untraced_await(&result);
    return shell_status(result.wait_status);
}
