#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/commands/cli/next_step.h"
#include "tool/commands/cli/output.h"
#include "tool/commands/cli/recipe_option.h"
#include "tool/commands/why/input.h"
#include "tool/control/container/containers.h"
#include "tool/control/origin/inquiry.h"
#include "tool/control/pause/follow.h"
#include "tool/support/clock.h"
#include "tool/support/interrupt.h"
#include "tool/support/must.h"
#include "tool/support/say.h"
#include "tool/support/spawn.h"

#include <math.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { EXIT_NO_CRASH = 1, EXIT_TROUBLE = 2, USUAL_RUNS = 20 };
static const double usual_patience = 60; // seconds after which no more runs are begun

extern const struct command command_why;

struct why_request {
    struct run_settings settings;
    size_t max_runs;
    double max_time;
    struct output output;
};

struct why_job {
    struct arena *arena;
    const struct why_request *request;
    char *const *argv;
    double start_time;
    struct kept_input input;
    size_t runs;
    struct supervise_result result;
};

static bool time_is_up(const struct why_job *job)
{
    return job->request->max_time > 0 &&
           monotonic_seconds() - job->start_time >= job->request->max_time;
}

static bool is_cut_short(const struct why_job *job)
{
    return job->result.interrupted_by || interrupt_signal() || time_is_up(job);
}

static bool should_stop_preparing(void *job, const char *errors)
{
    return is_cut_short(job);
}

static bool prepare(struct why_job *job, struct error *err)
{
    const char *command = job->request->settings.prepare;
    if (!command)
        return true;
    const char *const argv[] = {"/bin/sh", "-c", command, NULL};
    struct capture_options capture = {
        .shows_output = true, .should_stop = should_stop_preparing, .context = job};
    struct spawn_result result =
        spawn_capture(job->arena, (struct spawn){.argv = argv, .has_own_group = true}, capture);
    return result.succeeded || is_cut_short(job) ||
           FAIL(err, "why-prepare-failed", "--prepare failed: {command:text}", command);
}

static bool run_once(struct why_job *job, struct error *err)
{
    const struct why_request *request = job->request;
    // The answer has standard output to itself.
    const int streams[] = {kept_input_begin_run(&job->input),
                           request->output.path ? -1 : STDERR_FILENO, -1};
    struct supervise_options options = {.argv = job->argv,
                                        .streams = streams,
                                        .mode = SUPERVISE_CONTAINED,
                                        .settings = request->settings,
                                        .forbids_cores = true};
    struct run_settings *settings = &options.settings;
    settings->origin.run = ++job->runs;
    if (request->max_time > 0) {
        double left = fmax(request->max_time - (monotonic_seconds() - job->start_time), 0.001);
        settings->origin.max_time = left;
        settings->timeout = settings->timeout > 0 ? fmin(settings->timeout, left) : left;
    }
    struct inquiry inquiry;
    inquiry_attach(&inquiry, &options, true);
    bool ran = supervise_with_containers(job->arena, &options, NULL, &job->result, err);
    kept_input_end_run(&job->input);
    if (ran && job->result.start_error && !job->result.processes.count)
        return FAIL_ERRNO(err, job->result.start_error, "why-cannot-run",
                          "cannot run {command:file}", job->argv[0]);
    return ran;
}

static bool has_crashed(const struct supervise_result *result)
{
    vector_for_each (process, &result->processes)
        if ((*process)->crash && (*process)->crash->kind != CRASH_HANG &&
            (*process)->crash->kind != CRASH_DEADLOCK)
            return true;
    return false;
}

static bool should_go_on(const struct why_job *job)
{
    const struct why_request *request = job->request;
    double spent = monotonic_seconds() - job->start_time;
    if (has_crashed(&job->result) || job->input.has_overflowed || is_cut_short(job))
        return false;
    if (request->max_runs || request->max_time > 0)
        return !request->max_runs || job->runs < request->max_runs;
    return job->runs < USUAL_RUNS && spent < usual_patience && !job->result.timed_out;
}

static bool run_until_crash(struct why_job *job, struct error *err)
{
    struct progress progress = {0};
    do {
        if (job->runs)
            progress_show(&progress, "no crash in %zu run%s, %s each; trying again", job->runs,
                          job->runs == 1 ? "" : "s",
                          duration_text(job->arena, (monotonic_seconds() - job->start_time) /
                                                        (double)job->runs));
        progress_clear(&progress);
        if (!prepare(job, err) || (!is_cut_short(job) && !run_once(job, err)))
            return false;
    } while (should_go_on(job));
    return true;
}

static void say_what_it_took(const struct why_job *job)
{
    size_t replays = 0;
    vector_for_each (process, &job->result.processes)
        if ((*process)->crash && (*process)->crash->origin)
            replays += (*process)->crash->origin->replays;
    say("the command ran %zu time%s; parts of its recording were replayed %zu time%s", job->runs,
        job->runs == 1 ? "" : "s", replays, replays == 1 ? "" : "s");
}

static const struct message *remedy_for_no_crash(const struct why_job *job)
{
    if (time_is_up(job))
        return PHRASE("why-out-of-time", "time ran out; allow more with --max-time");
    if (is_cut_short(job))
        return PHRASE("why-interrupted", "it was interrupted; let it go on for longer");
    if (job->result.timed_out)
        return PHRASE("why-timed-out", "the last was ended by --timeout; allow it more time");
    return PHRASE("make-it-crash", "try more with --max-runs");
}

static struct next_step *step_for_no_crash(const struct why_job *job)
{
    if (is_cut_short(job) || job->result.timed_out)
        return NULL;
    const char *const *words = (const char *const *)job->argv;
    struct run_settings settings = job->request->settings;
    settings.recipe = NULL;
    return next_step_of(
        job->arena, PHRASE("why-then-provoke", "if the crash is rare, to make it come"), "provoke",
        (struct user_command){shell_join(job->arena, words, texts_count(words)), &settings});
}

static int answer(struct why_job *job, struct output *output)
{
    recipe_advise(job->arena, &job->request->settings, &job->result);
    struct report *report = supervise_report(job->arena, &job->result, NULL);
    bool crashed = has_crashed(&job->result);
    report->runs = job->runs;
    if (!crashed && time_is_up(job)) // then a run was only cut short, and did not hang
        report->processes.count = 0;
    if (crashed)
        say_what_it_took(job);
    else
        must_push(job->arena, &report->advice,
                  advice_of(MESSAGE(job->arena, "why-no-crash",
                                    "it did not crash in {count} run{|s}", job->runs),
                            remedy_for_no_crash(job)));
    report->next_step = crashed ? NULL : step_for_no_crash(job);
    struct error err;
    output_report(output, report, job->request->settings.examine.full);
    if (!output_close(output, &err)) {
        say_message(err.cause);
        return EXIT_TROUBLE;
    }
    return crashed ? 0 : EXIT_NO_CRASH;
}

static int why_main(struct arena *arena, int argc, char **argv)
{
    struct why_request request = {0};
    int first = command_parse_options(&command_why, arena, &request, argc, argv);
    if (first == argc)
        command_usage_error(&command_why, "name a command to run");
    if (arch_of_host() != &arch_x86_64) {
        say("'why' needs an x86-64 machine");
        return EXIT_TROUBLE;
    }
    struct why_job job = {.arena = arena,
                          .request = &request,
                          .argv = argv + first,
                          .start_time = monotonic_seconds()};
    struct error err;
    if (output_open(&request.output, arena, STDOUT_FILENO, &err)) {
        say("recording the command; it will run several times if it does not crash at once");
        interrupt_catch();
        prctl(PR_SET_CHILD_SUBREAPER, 1); // for the replicas that outlive their originals
        bool has_run = run_until_crash(&job, &err);
        kept_input_free(&job.input);
        if (has_run)
            return answer(&job, &request.output);
        output_abandon(&request.output);
    }
    say_message(err.cause);
    return EXIT_TROUBLE;
}

#define R struct why_request
const struct command command_why = {
    .name = "why",
    .summary = "run a command, and name the line that made the value that crashes it",
    .operands = "[--] COMMAND...",
    .description =
        "Records COMMAND until it, or a process under it, crashes. It then replays the recording,\n"
        "follows the bad value back to the line that made it, and shows each step on the way.\n"
        "The command runs again only if it did not crash. It exits with 0 if there is an answer,\n"
        "even in part, and with 1 if there was no crash.\n\n"
        "example: inquest why -- ./server --config test.conf\n",
    .failure_status = EXIT_TROUBLE,
    .wraps_command = true,
    .options =
        OPTIONS({"max-runs", 0, "N", "give up after N runs with no crash (20, within a minute)",
                 set_count, IN(R, max_runs)},
                {"max-time", 0, "SECONDS", "stop after this long, with what is known (also 5m, 2h)",
                 set_seconds, IN(R, max_time)},
                {"timeout", 0, "SECONDS", "end a run that takes longer", set_seconds,
                 IN(R, settings.timeout)},
                {"prepare", 0, "COMMAND", "run this shell command before each run", set_text,
                 IN(R, settings.prepare)},
                GROUP_OF(recipe_option, R, settings), GROUP_OF(report_output_options, R, output),
                GROUP_OF(examine_options, R, settings.examine)),
    .main = why_main,
};
