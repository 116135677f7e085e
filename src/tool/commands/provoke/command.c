#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/commands/cli/destination.h"
#include "tool/commands/cli/output.h"
#include "tool/commands/cli/trial_options.h"
#include "tool/commands/provoke/aim.h"
#include "tool/commands/provoke/provoke.h"
#include "tool/support/interrupt.h"
#include "tool/support/saved_text.h"
#include "tool/support/say.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

extern const struct command command_provoke;

struct provoke_request {
    struct provoke provoke;
    const char *like, *save;
    struct repeat_options repeat;
    struct output output;
};

// One that was not asked for by name replaces nothing.
static const char *unused_name(struct arena *arena)
{
    const char *path = "inquest.recipe";
    struct stat status;
    for (unsigned number = 2; lstat(path, &status) == 0; number++)
        path = arena_printf(arena, "inquest-%u.recipe", number);
    return path;
}

// It is known before the search whether the recipe will have a place, and will cost no other file.
static bool check_destination(struct arena *arena, const char *path, struct error *err)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
        !text_contains(saved_text_read(arena, path, RECIPE_SIZE_LIMIT, NULL), "inquest-recipe "))
        return FAIL(err, "save-over-other-file",
                    "{file} is not a recipe, so --save leaves it alone", path);
    struct destination to = {.path = path};
    if (!destination_open(&to, err))
        return false;
    destination_close(&to);
    return true;
}

static bool save(const char *path, const char *text, struct error *err)
{
    struct destination to = {.path = path};
    if (!destination_open(&to, err))
        return false;
    char buffer[PAGE];
    struct writer out = writer_to_fd(to.fd, buffer, sizeof buffer);
    writer_put(&out, text, strlen(text));
    bool is_saved = writer_flush(&out)
                        ? destination_commit(&to, err)
                        : FAIL_ERRNO(err, out.error, "cannot-write", "cannot write {file}", path);
    destination_close(&to);
    return is_saved;
}

static bool save_recipe(struct arena *arena, const struct provoke_request *request,
                        struct provoke_answer *answer)
{
    const struct provoke *provoke = &request->provoke;
    const char *path = request->save ?: unused_name(arena);
    struct error err;
    if (!save(path, answer->recipe_text, &err)) {
        say("%s; the recipe follows", message_text(arena, err.cause));
        fputs(answer->recipe_text, stderr);
        return false;
    }
    struct run_settings settings = provoke->options.settings;
    settings.recipe = answer->recipe = path;
    if (provoke_recipe_is_proven(answer))
        answer->next_repeat =
            arena_printf(arena, "inquest repeat%s -- %s", try_settings_spell(arena, &settings),
                         provoke->command_line);
    struct run_settings of_run = {
        .recipe = path, .timeout = settings.timeout, .guard = settings.guard};
    answer->next_run = arena_printf(arena, "inquest run%s -- %s",
                                    try_settings_spell(arena, &of_run), provoke->command_line);
    return true;
}

// As repeat's, and so for `git bisect run`.
static int exit_status(const struct provoke_answer *answer)
{
    if (answer->found_at || answer->others.crashes || answer->others.timeouts)
        return 1;
    return tally_all_passed(&answer->others) && !answer->is_in_doubt ? 0 : EXIT_OWN_FAILURE;
}

static int answer(struct arena *arena, struct provoke_request *request)
{
    struct provoke *provoke = &request->provoke;
    struct error run_error, write_error;
    bool ran = series_run(&provoke->series, &run_error);
    if (!ran && provoke->series.runs == 0) {
        output_abandon(&request->output);
        say_message(run_error.cause);
        return EXIT_OWN_FAILURE;
    }
    struct provoke_answer answer = provoke_sum_up(provoke);
    bool is_saved = !answer.recipe_text || save_recipe(arena, request, &answer);
    answer.next_step = provoke_next_step(provoke, &answer);
    output_answer(&request->output, &provoke_answer, &answer);
    bool written = output_close(&request->output, &write_error);
    if (!ran || !written)
        say_message(ran ? write_error.cause : run_error.cause);
    interrupt_pass_on();
    return ran && written && is_saved && !(provoke->series.may_hang && !answer.found_at)
               ? exit_status(&answer)
               : EXIT_OWN_FAILURE;
}

static bool prepare(struct arena *arena, struct provoke_request *request, struct error *err)
{
    struct provoke *provoke = &request->provoke;
    const struct examine_options *examine = &request->repeat.trial.settings.examine;
    provoke->until_crash = request->repeat.until_crash;
    provoke->core_folder = request->repeat.core_folder;
    return (!request->save || check_destination(arena, request->save, err)) &&
           output_check_is_not(&request->output, request->like, err) &&
           (!request->like || (provoke->like = aim_read(arena, request->like, examine, err)));
}

static int provoke_main(struct arena *arena, int argc, char **argv)
{
    struct provoke_request request = {0};
    int first = command_parse_options(&command_provoke, arena, &request, argc, argv);
    if (first == argc)
        command_usage_error(&command_provoke, "name a command that sometimes fails");
    if (arch_of_host() != &arch_x86_64) {
        say("'provoke' needs an x86-64 machine; 'inquest repeat' runs a command until it fails");
        return EXIT_OWN_FAILURE;
    }
    request.provoke.command = (const char *const *)argv + first;
    repeat_options_settle(&request.repeat, request.output.style.full);

    struct error err;
    if (prepare(arena, &request, &err) &&
        output_open(&request.output, arena, STDOUT_FILENO, &err)) {
        if (provoke_open(&request.provoke, arena, &request.repeat.trial, &err))
            return answer(arena, &request);
        output_abandon(&request.output);
    }
    say_message(err.cause);
    return EXIT_OWN_FAILURE;
}

#define R struct provoke_request
const struct command command_provoke = {
    .name = "provoke",
    .summary = "make a rare crash or hang come, and save a recipe that brings it back",
    .operands = "[--] COMMAND...",
    .description =
        "Runs COMMAND again and again, pausing its threads and varying its memory, until it\n"
        "fails or has passed 1,000 tries. It then says which two places race, and saves a\n"
        "recipe for --recipe. It exits with 0 if every try passed, 1 if one crashed or hung,\n"
        "and otherwise 125.\n\n"
        "example: inquest provoke --like ci-core --save race.recipe -- ./server-test\n",
    .failure_status = EXIT_OWN_FAILURE,
    .wraps_command = true,
    .answer = &provoke_answer,
    .options =
        OPTIONS({"like", 0, "REPORT", "look for the failure in this core or JSON report", set_text,
                 IN(R, like)},
                {"save", 0, "RECIPE", "save the recipe there, and not as inquest.recipe", set_text,
                 IN(R, save)},
                {"seed", 0, "N", "make the same choices as another search did", set_count,
                 IN(R, provoke.seed)},
                {"runs", 'n', "N", "the same as --max-runs", set_count, IN(R, repeat.runs)},
                GROUP_OF(repeat_options, R, repeat), GROUP_OF(report_output_options, R, output),
                {"full", 0, NULL, "add locals, registers and mappings; shorten nothing", set_flag,
                 IN(R, output.style.full)}),
    .main = provoke_main,
};
