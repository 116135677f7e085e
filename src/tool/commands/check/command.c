#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/commands/check/answer.h"
#include "tool/commands/check/link_build.h"
#include "tool/commands/cli/mistakes.h"
#include "tool/commands/cli/next_step.h"
#include "tool/commands/cli/output.h"
#include "tool/support/activity.h"
#include "tool/support/say.h"
#include "tool/target/loader/check_path.h"
#include "tool/target/loader/plugins.h"

#include <unistd.h>

enum { EXIT_FAILS = 1, EXIT_UNSURE = 3 };

extern const struct command command_check;

struct check_request {
    struct output output;
    struct target_options target;
    struct checker checker;
    const char *host;
    bool link;
};

static int status_of(const struct check_results *results)
{
    int status = 0;
    vector_for_each (diagnosis, &results->files)
        if (status != EXIT_FAILS && (*diagnosis)->verdict != VERDICT_RUNS)
            status = (*diagnosis)->verdict == VERDICT_FAILS ? EXIT_FAILS : EXIT_UNSURE;
    return results->unreadable.count ? EXIT_BAD_INPUT : status;
}

// What fails has its remedy. A doubt is settled only by a run, unless the file is in a package.
static struct next_step *step_after(struct arena *arena, const struct check_results *results,
                                    const struct target_machine *target)
{
    if (status_of(results) != EXIT_UNSURE)
        return NULL;
    vector_for_each (each, &results->files) {
        const struct diagnosis *file = *each;
        if (file->verdict != VERDICT_UNSURE || target->root || access(file->path, X_OK) != 0 ||
            (file->kind != KIND_PROGRAM && file->kind != KIND_SCRIPT))
            continue;
        const char *path =
            arena_printf(arena, "%s%s", strchr(file->path, '/') ? "" : "./", file->path);
        return next_step_new(
            arena,
            MESSAGE(arena, "next-try-it", "to find out, run it on {target:message}", target->noun),
            arena_printf(arena, "inquest run -- %s", shell_quote(arena, path)));
    }
    return NULL;
}

static int answer(struct output *output, const struct check_results *results,
                  const struct target_machine *target)
{
    struct error err;
    bool has_answer = results->files.count || output->format == FORMAT_JSON;
    // On a terminal the answer's own lines are enough.
    if (!has_answer || output->format != FORMAT_TEXT || output->redaction ||
        !isatty(output->writer.fd))
        vector_for_each (line, &results->unreadable)
            say_message(*line);
    if (!has_answer) {
        output_abandon(output);
        return EXIT_BAD_INPUT;
    }
    struct check_answer whole = check_answer_of(output->arena, target, *results);
    whole.next_step = step_after(output->arena, results, target);
    output_answer(output, &check_answer, &whole);
    if (output_close(output, &err))
        return status_of(results);
    say_message(err.cause);
    return EXIT_BAD_INPUT;
}

static int check_main(struct arena *arena, int argc, char **argv)
{
    struct target_machine target;
    struct check_request request = {.checker = {.arena = arena,
                                                .target = &target,
                                                .jobs = max_u64(sysconf(_SC_NPROCESSORS_ONLN), 1)}};
    int first = command_parse_options(&command_check, arena, &request, argc, argv);
    bool link = request.link;
    if (first == argc)
        command_usage_error(&command_check,
                            link ? "give the build command after --" : "name a file or a folder");
    if (link)
        command_require_dashes(&command_check, argv + first);

    struct error err;
    if (!output_check_is_not(&request.output, request.target.profile, &err) ||
        !target_from_options(arena, &request.target, &target, &err) ||
        (request.host && !plugins_use_host(&request.checker, request.host, &err)) ||
        !output_open(&request.output, arena, STDOUT_FILENO, &err)) {
        say_message(err.cause);
        return EXIT_BAD_INPUT;
    }
    struct check_results results = {0};
    bool are_files = !link; // each operand is one file that can be checked
    if (link)
        check_build(&request.checker, argv + first, &results);
    for (int i = first; i < argc && !link; i++) {
        activity_begin("checking %s", argv[i]);
        size_t known = results.unreadable.count;
        check_path(&request.checker, argv[i], &results);
        are_files &= results.files.count == (size_t)(i - first) + 1 &&
                     text_equal(results.files.items[i - first]->path, argv[i]);
        const struct message *hint = hint_at_path(arena, argv[i]);
        if (hint && results.unreadable.count > known)
            results.unreadable.items[known] =
                MESSAGE(arena, "unreadable-with-hint", "{cause:message}; {hint:message}",
                        results.unreadable.items[known], hint);
        activity_end();
    }
    if (are_files)
        plugins_reconsider(&request.checker, &results, true);
    return answer(&request.output, &results, &target);
}

#define R struct check_request
const struct command command_check = {
    .name = "check",
    .summary = "will this start on that machine? If not, whose fault is it?",
    .operands = "FILE... | --link -- BUILD-COMMAND...",
    .description =
        "Says whether programs, scripts, libraries and objects will start on a target, which is\n"
        "this machine unless options say otherwise. It never runs them. They may be in folders,\n"
        "wheels, debs, RPMs, tarballs or ZIP files.\n"
        "Exits with 0 if all will, 1 if one will not, 3 if unsure, and 2 for bad input.\n\n"
        "examples: inquest check --cpu x86-64-v2 --glibc 2.28 ./app\n"
        "          inquest check --on server.profile --link -- make\n",
    .failure_status = EXIT_BAD_INPUT,
    .answer = &check_answer,
    .options = OPTIONS(
        {"on", 0, "PROFILE", "the target: a profile, /proc/cpuinfo or lscpu's output", set_text,
         IN(R, target.profile)},
        {"cpu", 0, "NAME", "its processor: x86-64-v2, haswell, znver3...", set_text,
         IN(R, target.cpu)},
        {"glibc", 0, "VERSION", "its glibc, such as 2.31", set_text, IN(R, target.glibc)},
        {"root", 0, "DIR", "its files, such as an unpacked container", set_text,
         IN(R, target.root)},
        {"sysroot", 0, "DIR", "the same as --root", set_text, IN(R, target.root)},
        {"host", 0, "PROGRAM", "check libraries as plugins of this program", set_text, IN(R, host)},
        {"link", 0, NULL, "run a build, and blame the inputs of its link", set_flag, IN(R, link)},
        {"no-scan", 0, NULL, "do not read the instructions", set_flag,
         IN(R, checker.skip_instructions)},
        {"full", 0, NULL, "among many files, also list those that start", set_flag,
         IN(R, output.style.full)},
        {"jobs", 'j', "N", "read instructions on N threads", set_count, IN(R, checker.jobs)},
        GROUP_OF(output_options, R, output)),
    .main = check_main,
};
