#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/commands/cli/next_step.h"
#include "tool/commands/cli/output.h"
#include "tool/commands/cli/trial_options.h"
#include "tool/commands/reduce/job/job.h"
#include "tool/support/interrupt.h"
#include "tool/support/must.h"
#include "tool/support/say.h"

#include <unistd.h>

extern const struct command command_reduce;

struct reduce_request {
    struct reduce_options job;
    const char *test;
    bool hang;
    struct output output;
};

// A script is a file, as for C-Reduce, and is not looked for on the PATH.
static const char *const *test_command(struct arena *arena, const char *script)
{
    const char **command = must(arena_array(arena, const char *, 2));
    command[0] = strchr(script, '/') ? script : arena_printf(arena, "./%s", script);
    return command;
}

static void take_operands(struct arena *arena, struct reduce_options *options, const char *test,
                          char **operands)
{
    if (!operands[0])
        command_usage_error(&command_reduce, "name the folder or file to reduce");
    if (!options->out || !*options->out)
        command_usage_error(&command_reduce, "give a folder for the result with -o");
    if (test && (operands[1] || options->trial.settings.match || options->any_crash))
        command_usage_error(&command_reduce,
                            "--test takes the place of a command, --match and --any-crash");
    if (!test && !operands[1])
        command_usage_error(&command_reduce, "give the command that crashes after DIR and --");
    if (!test)
        command_require_dashes(&command_reduce, operands + 1);
    options->input = operands[0];
    options->command = test ? test_command(arena, test) : (const char *const *)operands + 1;
}

static enum bug_kind kind_of_bug(const struct reduce_request *request)
{
    const struct run_settings *settings = &request->job.trial.settings;
    if (!!request->test + !!settings->match + request->hang + !!request->job.other > 1)
        command_usage_error(&command_reduce,
                            "give only one of --test, --match, --hang and --differs-from");
    if (request->hang && !settings->timeout)
        command_usage_error(&command_reduce,
                            "say with --timeout how long a run takes to be a hang");
    return request->test        ? BUG_TEST
           : settings->match    ? BUG_MATCH
           : request->hang      ? BUG_HANG
           : request->job.other ? BUG_DIFFERENCE
                                : BUG_CRASH;
}

// How many words the option takes with its value; 0 if `word` is another.
static size_t words_of_option(const char *word, const char *name)
{
    if (!text_starts_with(word, name))
        return 0;
    return word[strlen(name)] == '=' ? 1 : word[strlen(name)] ? 0 : 2;
}

// The user's own line, less the answer's form. Earlier runs count towards --max-runs, so it grows.
static struct next_step *step_to_resume(struct arena *arena, const struct reduce_options *options,
                                        const struct reduce_answer *answer)
{
    if (answer->end != REDUCE_MAX_RUNS && answer->end != REDUCE_MAX_TIME &&
        answer->end != REDUCE_INTERRUPTED)
        return NULL;
    bool needs_runs = answer->end == REDUCE_MAX_RUNS;
    text_list words = {0};
    const char *const *word = command_arguments();
    while (*word && !text_equal(*word, "--")) {
        size_t left_out = text_equal(*word, "--json") + words_of_option(*word, "--format") +
                          (needs_runs ? words_of_option(*word, "--max-runs") : 0);
        if (!left_out)
            must_push(arena, &words, *word);
        word += left_out && word[1] ? left_out : 1;
    }
    if (needs_runs)
        must_push(arena, &words,
                  arena_printf(arena, "--max-runs=%zu",
                               2 * max_u64(options->trial.max_runs, answer->runs)));
    if (!options->trial.resume)
        must_push(arena, &words, "--resume");
    for (; *word; word++)
        must_push(arena, &words, *word);
    return next_step_new(
        arena, PHRASE("next-resume", "to go on from here"),
        arena_printf(arena, "inquest reduce %s", shell_join(arena, words.items, words.count)));
}

static int reduce_main(struct arena *arena, int argc, char **argv)
{
    struct reduce_request request = {0};
    int first = command_parse_options(&command_reduce, arena, &request, argc, argv);
    take_operands(arena, &request.job, request.test, argv + first);
    request.job.bug = kind_of_bug(&request);

    struct error err;
    struct reduce_answer answer;
    bool ok = output_open(&request.output, arena, STDOUT_FILENO, &err) &&
              reduce_job(arena, &request.job, &answer, &err);
    if (ok) {
        answer.next_step = answer.next_step ?: step_to_resume(arena, &request.job, &answer);
        output_answer(&request.output, &reduce_answer, &answer);
    }
    ok = ok && output_close(&request.output, &err) &&
         (!answer.error || error_pass_on(&err, 0, answer.error));
    if (!ok)
        say_message(err.cause);
    interrupt_pass_on();
    return ok ? 0 : EXIT_BAD_INPUT;
}

const struct command command_reduce = {
    .name = "reduce",
    .summary = "shrink a project to what still crashes the same way",
    .operands = "DIR -o OUT -- COMMAND...",
    .description =
        "Runs COMMAND in copies of DIR, a folder or one file, and removes whatever the\n"
        "crash does not need. The crash may come only some of the time. A run can change\n"
        "nothing outside its copy, and OUT always holds the best result so far.\n"
        "\n"
        "example: inquest reduce shop -o small --anonymize -- crystal build src/main.cr\n",
    .failure_status = EXIT_BAD_INPUT,
    .answer = &reduce_answer,
    .options = OPTIONS(
        {"output", 'o', "OUT", "keep the best result in the folder OUT", set_text,
         IN(struct reduce_request, job.out)},
        {"anonymize", 0, NULL, "rename words and files; strip comments and strings", set_flag,
         IN(struct reduce_request, job.anonymize)},
        {"keep", 0, "GLOB", "leave these files as they are (repeatable)", add_text,
         IN(struct reduce_request, job.keep)},
        {"any-crash", 0, NULL, "keep any crash, not only the input's own", set_flag,
         IN(struct reduce_request, job.any_crash)},
        {"any-error", 0, NULL, "let the result have errors that the input lacks", set_flag,
         IN(struct reduce_request, job.any_error)},
        {"hang", 0, NULL, "the bug is that COMMAND runs past --timeout", set_flag,
         IN(struct reduce_request, hang)},
        {"differs-from", 0, "COMMAND", "the bug is that this shell command prints otherwise",
         set_text, IN(struct reduce_request, job.other)},
        {"test", 0, "SCRIPT", "instead of COMMAND, run SCRIPT: status 0 means the bug", set_text,
         IN(struct reduce_request, test)},
        {"writable", 0, "PATH", "let the runs really write to PATH (repeatable)", add_text,
         IN(struct reduce_request, job.permissions.writable)},
        {"network", 0, NULL, "let the runs use the network", set_flag,
         IN(struct reduce_request, job.permissions.network)},
        {"unconfined", 0, NULL, "run changed code with all your rights", set_flag,
         IN(struct reduce_request, job.permissions.unconfined)},
        GROUP_OF(trial_options, struct reduce_request, job.trial),
        GROUP_OF(format_options, struct reduce_request, output),
        {"all-threads", 0, NULL, "show every thread's stack", set_flag,
         IN(struct reduce_request, output.style.all_threads)},
        {"full", 0, NULL, "shorten nothing", set_flag,
         IN(struct reduce_request, output.style.full)}),
    .main = reduce_main,
};
