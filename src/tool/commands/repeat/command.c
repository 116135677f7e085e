#include "engine/base/text.h"
#include "tool/commands/cli/output.h"
#include "tool/commands/cli/trial_options.h"
#include "tool/commands/repeat/repeat.h"
#include "tool/support/interrupt.h"
#include "tool/support/say.h"

#include <unistd.h>

extern const struct command command_repeat;

static bool set_core_folder(struct arena *arena, void *target, const char *value, struct error *err)
{
    return set_text(arena, target, value ? value : "inquest-cores", err);
}

// What `git bisect run` takes for bad, good and "cannot tell". A failure may be the bug or a broken
// build, so it is neither of the first two.
static int exit_status(const struct repeat *repeat)
{
    const struct tally *tally = &repeat->tally;
    if (tally->crashes > 0)
        return 1;
    bool all_passed = tally->runs > 0 && tally->passes == tally->runs && !repeat->series.may_hang;
    return all_passed ? 0 : EXIT_OWN_FAILURE;
}

static int answer(struct repeat *repeat, struct output *output)
{
    struct error run_error, write_error;
    bool ran = series_run(&repeat->series, &run_error);
    if (!ran && repeat->tally.runs == 0) {
        output_abandon(output);
        say("%s", run_error.message);
        return EXIT_OWN_FAILURE;
    }
    if (output_is_own_text(output)) {
        repeat_write_text(&output->writer, repeat, &output->style);
    } else {
        repeat_write_json(&(output)->writer, repeat);
    }
    bool written = output_close(output, &write_error);
    if (!ran || !written)
        say("%s", ran ? write_error.message : run_error.message);
    interrupt_pass_on();
    return ran && written ? exit_status(repeat) : EXIT_OWN_FAILURE;
}

static int repeat_main(struct arena *arena, int argc, char **argv)
{
    struct repeat repeat = {0};
    struct trial_options trial = {0};
    struct output output = {0};
    size_t runs = 0;
    const struct command_option options[] = {
        {"runs", 'n', "N", "how many tries (20 if nothing else says when to stop)", set_count,
         &runs},
        {"until-crash", 0, NULL, "stop at the first crash", set_flag, &repeat.until_crash},
        {"keep-cores", 0, "[=DIR]", "keep one core of each crash, in DIR or inquest-cores",
         set_core_folder, &repeat.core_folder},
        TRIAL_OPTIONS(&trial),
        OUTPUT_OPTIONS(&output),
        {"all-threads", 0, NULL, "show every thread's stack", set_flag, &output.style.all_threads},
        {"full", 0, NULL, "add locals, registers and mappings; shorten nothing", set_flag,
         &output.style.full},
    };
    int first = command_parse(&command_repeat, arena, options, COUNT(options), argc, argv);
    if (first == argc)
        command_usage_error(&command_repeat, "name a command to repeat");
    if (argv[first + 1] && *argv[first] && !argv[first][strspn(argv[first], "0123456789")] &&
        !text_equal(argv[first - 1], "--"))
        command_usage_error(&command_repeat, "for %s tries, write -n %s", argv[first], argv[first]);
    repeat.command = (const char *const *)argv + first;
    trial.settings.examine.full = output.style.full;
    if (runs && (!trial.max_runs || runs < trial.max_runs))
        trial.max_runs = runs;

    struct error err;
    if (output_open(&output, arena, STDOUT_FILENO, &err)) {
        if (repeat_open(&repeat, arena, &trial, &err))
            return answer(&repeat, &output);
        output_abandon(&output);
    }
    say("%s", err.message);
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
    .main = repeat_main,
};
