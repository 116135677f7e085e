#include "engine/base/text.h"
#include "tool/commands/cli/output.h"
#include "tool/commands/cli/trial_options.h"
#include "tool/commands/compare/compare.h"
#include "tool/support/say.h"

#include <sys/random.h>
#include <unistd.h>

extern const struct command command_compare;

struct compare_request {
    struct compare compare;
    struct trial_options trial;
    struct output output;
};

// A side whose command never starts is bad usage, not a side that is hard to tell apart.
static bool every_side_starts(const struct compare *compare, struct error *err)
{
    for (size_t i = 0; i < compare->side_count; i++) {
        const struct tally *tally = &compare->sides[i].tally;
        if (!tally_is_hopeless(tally))
            continue;
        const struct outcome_group *group = tally->other_groups.items[0];
        return FAIL(err, "side-never-ran",
                    "{side:word} never ran: {summary:message}{?: {line:text}}", side_name(i),
                    group->summary, group->last_line);
    }
    return true;
}

static bool answer(struct compare *compare, struct output *output, struct error *err)
{
    bool ran = series_run(&compare->series, err);
    if ((!ran && compare->series.runs == 0) || !every_side_starts(compare, err)) {
        output_abandon(output);
        return false;
    }
    struct compare_answer answer = compare_sum_up(compare);
    output_answer(output, &compare_answer, &answer);
    return output_close(output, err) && ran;
}

// Verdicts are on crashes, so they are no answer where failures or hangs took their place, or where
// a crash could have gone unseen.
static int exit_status(const struct compare *compare)
{
    for (size_t i = 0; i < compare->side_count; i++) {
        const struct tally *tally = &compare->sides[i].tally;
        if (tally->unwatched > 0 || tally_fails_more(tally, &compare->sides[0].tally) ||
            (i > 0 && tally_decisive(tally) == 0))
            return EXIT_OWN_FAILURE;
    }
    return compare->series.may_hang ? EXIT_OWN_FAILURE : 0;
}

static void take_sides(struct compare *compare, char **commands, size_t count)
{
    if (count < 2 || count > MOST_SIDES)
        command_usage_error(&command_compare, "give 2 to %d commands, each as one quoted word",
                            MOST_SIDES);
    compare->side_count = count;
    for (size_t i = 0; i < count; i++) {
        if (text_equal(commands[i], "--"))
            command_usage_error(&command_compare, "give each command as one quoted word, with no "
                                                  "-- between them");
        if (!*commands[i])
            command_usage_error(&command_compare, "command %s is empty", side_name(i));
        compare->sides[i].command = commands[i];
    }
}

static int compare_main(struct arena *arena, int argc, char **argv)
{
    struct compare_request request = {0};
    struct compare *compare = &request.compare;
    int first = command_parse_options(&command_compare, arena, &request, argc, argv);
    take_sides(compare, argv + first, (size_t)(argc - first));
    if (!compare->random && getrandom(&compare->random, sizeof compare->random, GRND_NONBLOCK) < 0)
        compare->random = (uint64_t)getpid();

    struct error err;
    if (output_open(&request.output, arena, STDOUT_FILENO, &err)) {
        if (!compare_open(compare, arena, &request.trial, &err))
            output_abandon(&request.output);
        else if (answer(compare, &request.output, &err))
            return exit_status(compare);
    }
    say_message(err.cause);
    return EXIT_BAD_INPUT;
}

const struct command command_compare = {
    .name = "compare",
    .summary = "does one command crash less than another, and what differs between them?",
    .operands = "'COMMAND A' 'COMMAND B'...",
    .description =
        "Runs the shell commands in turn, in random order, until it can say whether each is\n"
        "better or worse than the first, or for 100 tries each. Then it lists the programs,\n"
        "libraries, environment variables and output that differ. It exits with 125 if a command\n"
        "failed or timed out more often than the first, or always.\n\n"
        "example: inquest compare --fresh-cache 'make' 'make CC=clang-19'\n",
    .failure_status = EXIT_BAD_INPUT,
    .answer = &compare_answer,
    .options =
        OPTIONS({"env-values", 0, NULL, "show the values of environment variables that differ",
                 set_flag, IN(struct compare_request, compare.show_values)},
                {"seed", 0, "N", "fix the order in which the sides run", set_count,
                 IN(struct compare_request, compare.random)},
                GROUP_OF(trial_options, struct compare_request, trial),
                GROUP_OF(output_options, struct compare_request, output),
                {"all-threads", 0, NULL, "show every thread's stack in Markdown", set_flag,
                 IN(struct compare_request, output.style.all_threads)},
                {"full", 0, NULL, "shorten nothing", set_flag,
                 IN(struct compare_request, output.style.full)}),
    .main = compare_main,
};
