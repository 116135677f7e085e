#include "engine/base/text.h"
#include "tool/commands/cli/guard_option.h"
#include "tool/commands/cli/mistakes.h"
#include "tool/commands/cli/print_options.h"
#include "tool/commands/cli/recipe_option.h"
#include "tool/commands/cli/saved_core.h"
#include "tool/commands/run/reports.h"
#include "tool/control/container/client.h"
#include "tool/control/supervise/streams.h"
#include "tool/control/supervise/suspension.h"
#include "tool/support/resource_error.h"
#include "tool/support/say.h"
#include "tool/support/shell_status.h"
#include "tool/target/dump/live_proc.h"
#include "tool/trial/in_container.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_TIMED_OUT = 124 };

extern const struct command command_run;

struct run_request {
    struct supervise_options options;
    struct run_reports reports;
};

static void say_why_it_cannot_start(struct arena *arena, const char *name,
                                    const struct supervise_result *result)
{
    const char *file = result->refused_file;
    struct stat status;
    if (!file && !strchr(name, '/'))
        say_with_hint(
            MESSAGE(arena, "command-not-found", "{command:file}: command not found", name),
            hint_at_program(arena, name));
    else if (file && stat(file, &status) == 0 && S_ISDIR(status.st_mode))
        say("cannot run %s: it is a folder", file);
    else if (file && result->start_error == ENOENT)
        say("cannot run %s: the interpreter that it names does not exist", file);
    else if (file && result->start_error == ENOEXEC)
        say("cannot run %s: it is not a program for this machine", file);
    else
        say_with_hint(MESSAGE(arena, "cannot-run-command", "cannot run {command:file}: {errno}",
                              file ? file : name, result->start_error),
                      file ? NULL : hint_at_program(arena, name));
}

static void say_how_to_attach(int pid)
{
    const char *sudo = proc_ptrace_scope() > 0 && !proc_may_trace_all() ? "sudo " : "";
    say("process %d is suspended; attach with '%sgdb -p %d' or '%sinquest attach %d'; "
        "Ctrl-C lets it die",
        pid, sudo, pid, sudo, pid);
}

// Dies of the command's signal, so that our parent sees what it would have seen, but for the core.
static int pass_on_status(int status)
{
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status));
    prctl(PR_SET_DUMPABLE, 0); // a core limit would not stop a core_pattern that is a pipe
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    kill(getpid(), WTERMSIG(status));
    return SHELL_SIGNAL_BASE + WTERMSIG(status); // a container's first process cannot kill itself
}

static int run(struct arena *arena, const struct supervise_options *options,
               struct run_reports *reports)
{
    struct output *output = &reports->output;
    struct supervise_result result;
    struct error err;
    resource_errors_defer(); // the command's own run matters more than its report
    struct container_hooks hooks = {.context = reports, .at_crash = run_reports_add_contained};
    if (!supervise_with_containers(arena, options, &hooks, &result, &err)) {
        output_abandon(output);
        say_message(err.cause);
        return EXIT_OWN_FAILURE;
    }
    signal(SIGPIPE, SIG_IGN); // a reader that has gone must not change the status
    if (result.start_error && !result.processes.count) {
        output_abandon(output);
        say_why_it_cannot_start(arena, options->argv[0], &result);
        return WEXITSTATUS(result.wait_status);
    }
    struct suspension suspension;
    if (result.suspended_pid)
        suspension_begin(&suspension, &result);
    bool written = run_reports_end(reports, &result);
    if (result.suspended_pid) {
        say_how_to_attach(result.suspended_pid);
        suspension_wait(&suspension, &result);
    }
    if (!written)
        return EXIT_OWN_FAILURE;
    return result.timed_out ? EXIT_TIMED_OUT : pass_on_status(result.wait_status);
}

static int run_main(struct arena *arena, int argc, char **argv)
{
    if (text_equal(argv[1], ROLE_CLIENT))
        return container_client(arena, argc - 2, argv + 2);
    if (text_equal(argv[1], ROLE_INSIDE))
        return in_container_main(arena, argc - 2, argv + 2);
    struct run_request request = {.options.mode = SUPERVISE_FOREGROUND};
    int first = command_parse_options(&command_run, arena, &request, argc, argv);
    print_options_check(&command_run, &request.options.settings.examine.print);
    struct supervise_options options = request.options;
    if (first == argc)
        command_usage_error(&command_run, "name a command to run");
    options.argv = argv + first;

    struct error err;
    if (!run_reports_begin(&request.reports, arena, &options, &err)) {
        say_message(err.cause);
        return EXIT_OWN_FAILURE;
    }
    const char *const read_later[] = {options.settings.examine.perf_map, NULL};
    struct inherited_streams inherited =
        streams_list(arena, request.reports.output.writer.fd, read_later);
    inherited.error_is_spare &= !options.suspend; // which has more to say
    options.inherited = &inherited;
    return run(arena, &options, &request.reports);
}

const struct command command_run = {
    .name = "run",
    .summary = "run a command, and explain any crash in it or under it",
    .operands = "[--] COMMAND...",
    .description =
        "Runs the command as it is and follows every process that it starts. The report\n"
        "goes to standard error when the command ends, or a second after a crash that it\n"
        "outlives; with no crash there is none.\n"
        "The exit status is the command's own, or 124 after a time-out, 125 if inquest\n"
        "itself fails, and 126 or 127 if the command cannot start.\n"
        "It follows 'docker run' and 'podman run' into their containers.\n\n"
        "example: inquest run -- make test\n",
    .failure_status = EXIT_OWN_FAILURE,
    .wraps_command = true,
    .options = OPTIONS(
        {"timeout", 0, "SECONDS", "after this long, show every thread and end the command",
         set_seconds, IN(struct run_request, options.settings.timeout)},
        GROUP_OF(guard_option, struct run_request, options.settings.guard),
        GROUP_OF(recipe_option, struct run_request, options.settings),
        {"suspend", 0, NULL, "keep the first crashed process alive for a debugger", set_flag,
         IN(struct run_request, options.suspend)},
        {"follow-daemons", 0, NULL, "go on until every process has ended, not just the command",
         set_flag, IN(struct run_request, options.follows_daemons)},
        {"report-dir", 0, "DIR", "keep a report and a small core of each crash in DIR, at once",
         set_text, IN(struct run_request, reports.folder)},
        GROUP_OF(print_options, struct run_request, options.settings.examine.print),
        GROUP_OF(save_core_option, struct run_request, reports.core_path),
        GROUP_OF(report_output_options, struct run_request, reports.output),
        GROUP_OF(examine_options, struct run_request, options.settings.examine)),
    .main = run_main,
};
