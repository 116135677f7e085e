#include "engine/base/text.h"
#include "tool/commands/cli/output.h"
#include "tool/commands/cli/trial_options.h"
#include "tool/commands/compare/compare.h"
#include "tool/support/must.h"
#include "tool/support/say.h"

#include <sys/random.h>
#include <unistd.h>

extern const struct command command_compare;

// A side whose command never starts is bad usage, not a side that is hard to tell apart.
static bool every_side_starts(const struct compare *compare, struct error *err)
{
    for (size_t i = 0; i < compare->side_count; i++) {
        const struct tally *tally = &compare->sides[i].tally;
        if (!tally_is_hopeless(tally))
            continue;
        const struct outcome_group *group = tally->groups.items[0];
        const char *line = most_frequent(&group->last_lines).text;
        return error_set(err, "%c never ran: %s%s%s", side_letter(i), group->summary,
                         line ? ": " : "", line ? line : "");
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
    if (output_is_own_text(output)) {
        compare_write_text(&output->writer, compare, &output->style);
    } else {
        compare_write_json(&(output)->writer, compare);
    }
    return output_close(output, err) && ran;
}

// Verdicts are on crashes, so they are no answer where failures or hangs took their place.
static int exit_status(const struct compare *compare)
{
    for (size_t i = 1; i < compare->side_count; i++)
        if (compare_fails_more(compare, i) || tally_decisive(&compare->sides[i].tally) == 0)
            return EXIT_OWN_FAILURE;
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
            command_usage_error(&command_compare, "command %c is empty", side_letter(i));
        compare->sides[i].command = commands[i];
    }
}

static int compare_main(struct arena *arena, int argc, char **argv)
{
    struct compare *compare = must(arena_new(arena, struct compare));
    struct trial_options trial = {0};
    struct output output = {0};
    size_t seed = 0;
    const struct command_option options[] = {
        {"env-values", 0, NULL, "show the values of environment variables that differ", set_flag,
         &compare->show_values},
        {"seed", 0, "N", "fix the order in which the sides run", set_count, &seed},
        TRIAL_OPTIONS(&trial),
        OUTPUT_OPTIONS(&output),
        {"all-threads", 0, NULL, "show every thread's stack in Markdown", set_flag,
         &output.style.all_threads},
        {"full", 0, NULL, "shorten nothing", set_flag, &output.style.full},
    };
    int first = command_parse(&command_compare, arena, options, COUNT(options), argc, argv);
    take_sides(compare, argv + first, (size_t)(argc - first));
    compare->random = seed;
    if (!seed && getrandom(&compare->random, sizeof compare->random, GRND_NONBLOCK) < 0)
        compare->random = (uint64_t)getpid();

    struct error err;
    if (output_open(&output, arena, STDOUT_FILENO, &err)) {
        if (!compare_open(compare, arena, &trial, &err))
            output_abandon(&output);
        else if (answer(compare, &output, &err))
            return exit_status(compare);
    }
    say("%s", err.message);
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
    .main = compare_main,
};
