#include "engine/base/shell.h"
#include "engine/base/writer.h"
#include "tool/commands/cli/next_step.h"
#include "tool/commands/cli/output.h"
#include "tool/commands/cli/print_options.h"
#include "tool/commands/cli/saved_core.h"
#include "tool/explain/examine.h"
#include "tool/support/activity.h"
#include "tool/support/must.h"
#include "tool/support/say.h"
#include "tool/target/bundle/small_core.h"
#include "tool/target/dump/live.h"
#include "tool/target/managed/managed.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

extern const struct command command_attach;

struct attach_request {
    const char *pid, *save_core;
    struct output output;
    struct examine_options examine;
};

static int parse_pid(struct arena *arena, const char *text)
{
    char *end;
    long pid = strtol(text, &end, 10);
    if (end == text && *text)
        command_usage_error(&command_attach, "'%s' is not a process id; 'pidof %s' may find it",
                            text, shell_quote_path(arena, text));
    if (*end || pid <= 0 || pid > INT_MAX)
        command_usage_error(&command_attach, "'%s' is not a process id", text);
    return (int)pid;
}

static void tell_side_effects(struct arena *arena, const struct live_process *live,
                              struct report_process *process)
{
    if (live_is_gone(live))
        must_push(arena, &process->incomplete,
                  PHRASE("gone-after-copy",
                         "it exited or started another program just after its "
                         "stacks were copied, so values that lie elsewhere may be missing"));
    vector_for_each (cut, &live->cuts)
        if (cut->was_read)
            must_push(arena, &process->incomplete,
                      MESSAGE(arena, "stack-read-later",
                              "the stack of thread {thread:number} was too large to copy, so its "
                              "outer frames were read after it had run on, and may be wrong",
                              cut->tid));
    struct report_advice advice = advice_of(
        live->broke_wait ? PHRASE("stop-broke-wait", "stopping it made a wait fail with EINTR")
                         : PHRASE("stop-stretched-wait",
                                  "stopping it woke a wait, whose time-out has started afresh"),
        PHRASE("allow-for-wait", "allow for that in what it does next"));
    advice.id = "wait-disturbed";
    if (live->broke_wait || live->stretched_wait)
        must_push(arena, &process->advice, advice);
}

static bool has_busy_thread(const struct report_process *process)
{
    vector_for_each (thread, &process->threads)
        if (thread->cpu_percent)
            return true;
    return false;
}

// A deadlock is told in full, but the restart that ends it leaves nothing more to ask.
static struct next_step *step_after(struct arena *arena, const struct report_process *process,
                                    const struct examine_options *options, bool is_saved)
{
    const char *core = arena_printf(arena, "deadlock-%d.core", process->pid);
    if (process->crash && !is_saved && access(core, F_OK) != 0 &&
        !message_is(process->crash->summary, "processes-deadlocked")) // a core has only one
        return next_step_attach(
            arena, PHRASE("next-save-core", "to keep a small core of it, before you restart it"),
            arena_printf(arena, "--save-core %s", core), process->pid, options);
    if (!process->crash && has_busy_thread(process) && !options->full &&
        !options->print.expressions.count)
        return next_step_attach(
            arena,
            PHRASE("next-attach-full",
                   "to see the busy thread's variables, and whether it moves on"),
            "--full", process->pid, options);
    return NULL;
}

static bool report_on(struct arena *arena, int pid, const struct examine_options *options,
                      struct output *output, const struct core_pages **small, struct error *err)
{
    struct live_process live;
    activity_begin("reading the stacks of %d", pid);
    if (!live_attach(arena, &live, pid, managed_read_frames, err)) {
        activity_end();
        return FAIL(err, "cannot-attach", "cannot attach to {pid:number}: {cause:message}", pid,
                    err->cause);
    }
    struct report_process *process = examine(arena, &live.snapshot, options, err);
    if (process)
        tell_side_effects(arena, &live, process);
    if (process && small)
        *small = small_core_take(arena, &live.snapshot, live.tid, examine, options);
    live_close(&live);
    activity_end();
    if (!process)
        return false;
    struct report report;
    report_init(arena, &report, 0);
    must_push(arena, &report.processes, process);
    report.next_step = step_after(arena, process, options, small);
    output_report(output, &report, options->full);
    return true;
}

static int attach_main(struct arena *arena, int argc, char **argv)
{
    struct attach_request request = {.output.style.all_threads = true};
    int first = command_parse_options(&command_attach, arena, &request, argc, argv);
    print_options_check(&command_attach, &request.examine.print);
    if (argc - first != !request.pid)
        command_usage_error(&command_attach, "name one process id");
    int pid = parse_pid(arena, request.pid ? request.pid : argv[first]);

    struct error err;
    const struct core_pages *small = NULL;
    if (saved_core_check(request.save_core, &request.output, &err) &&
        output_open(&request.output, arena, STDOUT_FILENO, &err)) {
        if (!report_on(arena, pid, &request.examine, &request.output,
                       request.save_core ? &small : NULL, &err))
            output_abandon(&request.output);
        else if (output_close(&request.output, &err) &&
                 (!small || saved_core_write(request.save_core, small, &err)))
            return 0;
    }
    say_message(err.cause);
    return EXIT_BAD_INPUT;
}

const struct command command_attach = {
    .name = "attach",
    .summary = "show where every thread of a running process is",
    .operands = "PID",
    .description =
        "Stops the process for a moment, copies its stacks, and lets it run on. Says what\n"
        "each thread waits for and who has that, and names a deadlock.\n\n"
        "example: inquest attach \"$(pidof server)\"\n",
    .failure_status = EXIT_BAD_INPUT,
    .options = OPTIONS({"pid", 'p', "PID", "the process, as gdb and strace take it", set_text,
                        IN(struct attach_request, pid)},
                       GROUP_OF(print_options, struct attach_request, examine.print),
                       GROUP_OF(save_core_option, struct attach_request, save_core),
                       GROUP_OF(report_output_options, struct attach_request, output),
                       GROUP_OF(examine_options, struct attach_request, examine)),
    .main = attach_main,
};
