#include "tool/control/container/inside.h"

#include "engine/base/text.h"
#include "tool/control/container/decoder.h"
#include "tool/control/container/untraced.h"
#include "tool/support/mishap.h"
#include "tool/support/must.h"
#include "tool/support/say.h"
#include "tool/support/shell_status.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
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
    struct container_message message = {
        .event = CONTAINER_CRASHED,
        .processes = {inside->crashes.items + inside->crashes.count - 1, 1},
    };
    report_init(inside->arena, &message.report, 0);
    answer_append(inside->answer, &message);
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
        .timeout = inside->order.timeout,
        .guard = inside->order.guard,
        .has_core_limit = inside->is_try,
        .is_unattended = inside->is_try,
        .stands_for_init = getpid() == 1,
        .examine = {.full = inside->order.full, .no_cache = true},
        .delegate = &inside->delegate,
    };
    for (size_t i = 0; i < inside->order.debug_dirs.count; i++)
        must_push(arena, &inside->options.examine.debug_dirs,
                  arena_printf(arena, INSIDE_FOLDER "/debug-%zu", i));
    if (inside->order.try_tag)
        setenv("INQUEST_TRY", inside->order.try_tag, true);
    return true;
}

// Runs the command under ptrace, or else says why not.
static bool trace(struct inside *inside, struct supervise_result *result, struct report_advice *why)
{
    struct arena *arena = inside->arena;
    struct error err = {0};
    *why = (struct report_advice){"container-not-watched", .module_index = NO_MODULE};
    if (!inside->has_order) {
        why->problem = OLD_SENTENCE("inquest-static is of another version than inquest");
        why->remedy = OLD_SENTENCE("install the two together");
    } else if (inside->emulated) {
        why->problem =
            message_printf(arena, "the image is for %s, and runs in an emulator", inside->emulated);
        why->remedy = OLD_SENTENCE("run it on a machine of that architecture to get stacks");
    } else if (!ptrace_is_fatal() && supervise(arena, &inside->options, result, &err)) {
        return true;
    } else if (err.message[0] && !text_starts_with(err.message, "cannot trace")) {
        why->problem = message_printf(arena, "%s", err.message);
    } else {
        why->id = "container-forbids-ptrace";
        why->problem = OLD_SENTENCE("the container forbids ptrace");
        why->remedy = OLD_SENTENCE(
            "add --cap-add=SYS_PTRACE to get stacks; a seccomp profile of your own must "
            "allow ptrace too, or give way to --security-opt seccomp=unconfined");
    }
    why->problem = message_printf(arena, "%s, so only its exit status and output count",
                                  OLD_WORDS(why->problem));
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
        .processes = timeline_of(inside->arena, &inside->crashes, result),
        .put_more = inside->put_more,
        .context = inside->options.hooks.context,
    };
    report_init(inside->arena, &message.report, 0);
    message.report.guard = result->guard;
    vector_for_each (advice, &result->advice)
        must_push(inside->arena, &message.report.advice, *advice);
    answer_append(inside->answer, &message);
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
    mishaps_tolerate();
    flock(inside->answer, LOCK_SH | LOCK_NB);
    answer_append(inside->answer, &(struct container_message){CONTAINER_STARTED});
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
