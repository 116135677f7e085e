#include "tool/commands/cli/next_step.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/explain/origin_advice.h"
#include "tool/support/must.h"

enum { RARE = 20 }; // passes for each crash

struct next_step *next_step_new(struct arena *arena, const struct message *purpose,
                                const char *command)
{
    struct next_step step = {.purpose = purpose, .command = command};
    return must(arena_copy(arena, &step, sizeof step));
}

static const char *repeated_option(struct arena *arena, const char *name, const text_list *values)
{
    const char *words = "";
    vector_for_each (value, values)
        words = arena_printf(arena, "%s --%s %s", words, name, shell_quote(arena, *value));
    return words;
}

struct next_step *next_step_of(struct arena *arena, const struct message *purpose, const char *name,
                               struct user_command command)
{
    const struct run_settings *settings = command.settings;
    return next_step_new(
        arena, purpose,
        arena_printf(arena, "inquest %s%s%s -- %s", name, try_settings_spell(arena, settings),
                     repeated_option(arena, "source-dir", &settings->examine.source_dirs),
                     command.line));
}

struct next_step *next_step_attach(struct arena *arena, const struct message *purpose,
                                   const char *option, int pid,
                                   const struct examine_options *examine)
{
    const char *map = examine->perf_map;
    return next_step_new(
        arena, purpose,
        arena_printf(
            arena, "inquest attach %s%s%s%s %d", option,
            repeated_option(arena, "perf-map", &(text_list){.items = &map, .count = map != NULL}),
            repeated_option(arena, "debug-dir", &examine->debug_dirs),
            repeated_option(arena, "source-dir", &examine->source_dirs), pid));
}

struct next_step *next_step_show(struct arena *arena, const struct message *purpose,
                                 const char *path, const struct examine_options *examine)
{
    const char *exe = examine->exe, *root = examine->sysroot;
    return next_step_new(
        arena, purpose,
        arena_printf(
            arena, "inquest show%s%s%s%s %s",
            repeated_option(arena, "exe", &(text_list){.items = &exe, .count = exe != NULL}),
            repeated_option(arena, "sysroot", &(text_list){.items = &root, .count = root != NULL}),
            repeated_option(arena, "debug-dir", &examine->debug_dirs),
            repeated_option(arena, "source-dir", &examine->source_dirs),
            shell_quote_path(arena, path)));
}

// What both `run` and `why` take.
static struct run_settings settings_of_one_run(const struct run_settings *settings)
{
    return (struct run_settings){
        .timeout = settings->timeout, .recipe = settings->recipe, .examine = settings->examine};
}

// `run` has no --prepare, so the shell does that first.
static struct next_step *run_again(struct arena *arena, const struct message *purpose,
                                   const char *guard, struct user_command command)
{
    struct run_settings settings = settings_of_one_run(command.settings);
    settings.guard = guard;
    struct next_step *step =
        next_step_of(arena, purpose, "run", (struct user_command){command.line, &settings});
    if (command.settings->prepare)
        step->command = arena_printf(arena, "sh -c %s && %s",
                                     shell_quote(arena, command.settings->prepare), step->command);
    return step;
}

// The modes of the guard heap that a remedy asks for; or NULL.
static const char *guard_asked_by(const struct message *remedy)
{
    static const char *const modes[][2] = {{"run-without-sample", ""},
                                           {"run-plain-guard", ""},
                                           {"run-guard-before", "before"},
                                           {"run-guard-exact", "exact"},
                                           {"run-guard-exact-without-before", "exact"}};
    for (size_t i = 0; i < COUNT(modes); i++)
        if (message_is(remedy, modes[i][0]))
            return modes[i][1];
    return NULL;
}

static struct next_step *follow_advice(struct arena *arena, const struct report_advice *advice,
                                       struct user_command command)
{
    const struct message *remedy = advice->remedy;
    if (guard_asked_by(remedy))
        return run_again(arena, PHRASE("next-guard-mode", "to run it so"), guard_asked_by(remedy),
                         command);
    if (message_is(remedy, "run-with-guard") && !message_arg_named(remedy, "is_static").number)
        return run_again(arena, advice->problem, message_arg_named(remedy, "mode").text ?: "",
                         command);
    return NULL;
}

static struct next_step *step_for(struct arena *arena, const struct report_process *process,
                                  struct user_command command)
{
    vector_for_each (advice, &process->advice) {
        struct next_step *step = follow_advice(arena, advice, command);
        if (step)
            return step;
    }
    if (!origin_would_help(process))
        return NULL;
    struct run_settings settings = settings_of_one_run(command.settings);
    settings.prepare = command.settings->prepare;
    return next_step_of(arena, PHRASE("next-why", "to find the line that made the bad value"),
                        "why", (struct user_command){command.line, &settings});
}

struct next_step *next_step_after_crash(struct arena *arena, const struct report *report,
                                        struct user_command command)
{
    struct next_step *step = NULL;
    for (size_t i = 0; report && i < report->processes.count && !step; i++)
        step = step_for(arena, report->processes.items[i], command);
    return step;
}

// A core may have only the start of it, and a server may write its title over it.
static bool has_whole_command(const struct report_process *process)
{
    vector_for_each (gap, &process->incomplete)
        if (message_is(*gap, "core-command-cut"))
            return false;
    const char *program = process->command.count ? process->command.items[0] : "";
    return *program && *program != '-' && !strstr(program, ": ");
}

struct next_step *next_step_after_core(struct arena *arena, const struct report *report,
                                       const struct examine_options *examine)
{
    const struct report_process *process = report->processes.items[0];
    if (!has_whole_command(process))
        return NULL;
    struct run_settings settings = {.examine = examine ? *examine : (struct examine_options){0}};
    struct user_command command = {
        shell_join(arena, process->command.items, process->command.count), &settings};
    vector_for_each (advice, &process->advice)
        if (message_is(advice->remedy, "run-to-see-throw"))
            return run_again(arena, PHRASE("next-run", "to see where it is thrown"), NULL, command);
    return step_for(arena, process, command);
}

struct next_step *next_step_if_rare(struct arena *arena, const struct tally *tally,
                                    struct user_command command, message_list *hints)
{
    const struct run_settings *settings = command.settings;
    if (tally->passes == 0 || tally->unwatched || tally->crashes * RARE > tally->passes)
        return NULL;
    if (settings->guard && tally->crashes == 0)
        must_push(arena, hints,
                  PHRASE("guard-may-hide",
                         "--guard fills fresh blocks and moves them, so it can hide a "
                         "read of memory that was never set; try without it too"));
    struct run_settings plain = *settings;
    plain.guard = tally->crashes ? plain.guard : NULL;
    plain.recipe = NULL;
    return next_step_of(
        arena,
        settings->recipe
            ? PHRASE("provoke-again", "a recipe tries one order of events; to search for others")
            : PHRASE("next-provoke", "to make a rare crash come"),
        "provoke", (struct user_command){command.line, &plain});
}
