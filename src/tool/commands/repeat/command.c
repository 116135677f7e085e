#include "engine/base/text.h"
#include "tool/commands/cli/output.h"
#include "tool/commands/cli/trial_options.h"
#include "tool/commands/repeat/repeat.h"
#include "tool/support/interrupt.h"
#include "tool/support/say.h"

#include <unistd.h>

extern const struct command command_repeat;

struct repeat_request {
    struct repeat repeat;
    struct repeat_options options;
    struct output output;
};

// What `git bisect run` takes for bad, good and "cannot tell". A failure may be the bug or a broken
// build, so it is neither of the first two.
static int exit_status(const struct repeat *repeat)
{
    const struct tally *tally = &repeat->tally;
    if (tally->crashes > 0)
        return 1;
    return tally_all_passed(tally) && !repeat->series.may_hang ? 0 : EXIT_OWN_FAILURE;
}

static int answer(struct repeat *repeat, struct output *output)
{
    struct error run_error, write_error;
    bool ran = series_run(&repeat->series, &run_error);
    if (!ran && repeat->tally.runs == 0) {
        output_abandon(output);
        say_message(run_error.cause);
        return EXIT_OWN_FAILURE;
    }
    struct repeat_answer answer = repeat_sum_up(repeat);
    output_answer(output, &repeat_answer, &answer);
    bool written = output_close(output, &write_error);
    if (!ran || !written)
        say_message(ran ? write_error.cause : run_error.cause);
    interrupt_pass_on();
    return ran && written ? exit_status(repeat) : EXIT_OWN_FAILURE;
}

static int repeat_main(struct arena *arena, int argc, char **argv)
{
    struct repeat_request request = {0};
    int first = command_parse_options(&command_repeat, arena, &request, argc, argv);
    if (first == argc)
        command_usage_error(&command_repeat, "name a command to repeat");
    if (argv[first + 1] && *argv[first] && !argv[first][strspn(argv[first], "0123456789")] &&
        !text_equal(argv[first - 1], "--"))
        command_usage_error(&command_repeat, "for %s tries, write -n %s", argv[first], argv[first]);
    request.repeat.command = (const char *const *)argv + first;
    request.repeat.until_crash = request.options.until_crash;
    request.repeat.core_folder = request.options.core_folder;
    repeat_options_settle(&request.options, request.output.style.full);

    struct error err;
    if (output_open(&request.output, arena, STDOUT_FILENO, &err)) {
        if (repeat_open(&request.repeat, arena, &request.options.trial, &err))
            return answer(&request.repeat, &request.output);
        output_abandon(&request.output);
    }
    say_message(err.cause);
    return EXIT_OWN_FAILURE;
}

const struct command command_repeat = {
    .name = "repeat",
    .summary = "run a command many times: how often does it crash, and in how many ways?",
    .operands = "[--] COMMAND...",
    .description =
        "Runs COMMAND again and again, and gives its crash rate with a 95% interval, and one\n"
        "report for each different crash. It exits with 0 if every try passed, 1 if one crashed,\n"
        "and otherwise 125, as 'git bisect run' expects.\n\n"
        "example: inquest repeat -n 30 --prepare 'make clean' -- make\n",
    .failure_status = EXIT_OWN_FAILURE,
    .wraps_command = true,
    .answer = &repeat_answer,
    .options = OPTIONS({"runs", 'n', "N", "how many tries (20 if nothing else says when to stop)",
                        set_count, IN(struct repeat_request, options.runs)},
                       GROUP_OF(repeat_options, struct repeat_request, options),
                       GROUP_OF(report_output_options, struct repeat_request, output),
                       {"full", 0, NULL, "add locals, registers and mappings; shorten nothing",
                        set_flag, IN(struct repeat_request, output.style.full)}),
    .main = repeat_main,
};
