#include "tool/commands/check/link_build.h"
#include "tool/commands/check/render.h"
#include "tool/commands/cli/mistakes.h"
#include "tool/commands/cli/output.h"
#include "tool/support/activity.h"
#include "tool/support/say.h"

#include <unistd.h>

enum { EXIT_FAILS = 1, EXIT_UNSURE = 3 };

extern const struct command command_check;

static int status_of(const struct findings *findings)
{
    enum verdict worst = VERDICT_RUNS;
    vector_for_each (finding, &findings->files)
        worst = max_u64(worst, finding_verdict(*finding));
    if (findings->unreadable.count)
        return EXIT_BAD_INPUT;
    return worst == VERDICT_FAILS ? EXIT_FAILS : worst == VERDICT_UNSURE ? EXIT_UNSURE : 0;
}

static int answer(struct output *output, const struct findings *findings,
                  const struct target *target, bool full)
{
    struct error err;
    vector_for_each (line, &findings->unreadable)
        say("%s", *line);
    output->style.full = full;
    if (!output_is_own_text(output) && (findings->files.count || output->format == FORMAT_JSON)) {
        findings_write_json(&(output)->writer, findings, target);
    } else if (findings->files.count) {
        findings_write_text(&output->writer, findings, target, output->style.color, full);
    } else {
        output_abandon(output);
        return EXIT_BAD_INPUT;
    }
    if (output_close(output, &err))
        return status_of(findings);
    say("%s", err.message);
    return EXIT_BAD_INPUT;
}

static int check_main(struct arena *arena, int argc, char **argv)
{
    struct output output = {0};
    struct target_options wanted = {0};
    struct target target;
    struct checker checker = {arena, &target, .jobs = max_u64(sysconf(_SC_NPROCESSORS_ONLN), 1)};
    bool link = false, full = false;
    const struct command_option options[] = {
        {"on", 0, "PROFILE", "the target: a profile, /proc/cpuinfo or lscpu's output", set_text,
         &wanted.profile},
        {"cpu", 0, "NAME", "its processor: x86-64-v2, haswell, znver3...", set_text, &wanted.cpu},
        {"glibc", 0, "VERSION", "its glibc, such as 2.31", set_text, &wanted.glibc},
        {"root", 0, "DIR", "its files, such as an unpacked container", set_text, &wanted.root},
        {"sysroot", 0, "DIR", "the same as --root", set_text, &wanted.root},
        {"link", 0, NULL, "run a build, and blame the inputs of its link", set_flag, &link},
        {"no-scan", 0, NULL, "do not read the instructions", set_flag, &checker.skip_instructions},
        {"full", 0, NULL, "among many files, also list those that start", set_flag, &full},
        {"jobs", 'j', "N", "read instructions on N threads", set_count, &checker.jobs},
        OUTPUT_OPTIONS(&output),
    };
    int first = command_parse(&command_check, arena, options, COUNT(options), argc, argv);
    if (first == argc)
        command_usage_error(&command_check,
                            link ? "give the build command after --" : "name a file or a folder");
    if (link)
        command_require_dashes(&command_check, argv + first);

    struct error err;
    if (!output_check_is_not(&output, wanted.profile, &err) ||
        !target_from_options(arena, &wanted, &target, &err) ||
        !output_open(&output, arena, STDOUT_FILENO, &err)) {
        say("%s", err.message);
        return EXIT_BAD_INPUT;
    }
    struct findings findings = {0};
    if (link)
        check_build(&checker, argv + first, &findings);
    for (int i = first; i < argc && !link; i++) {
        activity_begin("checking %s", argv[i]);
        size_t known = findings.unreadable.count;
        check_path(&checker, argv[i], &findings);
        if (findings.unreadable.count > known)
            findings.unreadable.items[known] =
                arena_printf(arena, "%s%s", findings.unreadable.items[known],
                             hint_for_missing_file(arena, argv[i]));
        activity_end();
    }
    return answer(&output, &findings, &target, full);
}

const struct command command_check = {
    .name = "check",
    .summary = "will this start on that machine? If not, whose fault is it?",
    .operands = "FILE... | --link -- BUILD-COMMAND...",
    .description =
        "Says whether programs, libraries, objects or folders of them will start on a target,\n"
        "which is this machine unless options say otherwise. It never runs them.\n"
        "Exits with 0 if all will, 1 if one will not, 3 if unsure, and 2 for bad input.\n\n"
        "examples: inquest check --cpu x86-64-v2 --glibc 2.28 ./app\n"
        "          inquest check --on server.profile --link -- make\n",
    .failure_status = EXIT_BAD_INPUT,
    .main = check_main,
};
