#include "engine/base/text.h"
#include "engine/elf/elf.h"
#include "tool/cli/command.h"
#include "tool/cli/output.h"
#include "tool/dump/core.h"
#include "tool/dump/core_find.h"
#include "tool/dump/core_input.h"
#include "tool/explain/examine.h"
#include "tool/support/must.h"
#include "tool/support/progress.h"
#include "tool/support/say.h"

#include <errno.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

extern const struct command command_core;

struct request {
    const char *core; // NULL until one is named or found
    struct examine_options examine;
    struct output output;
};

static void parse_request(struct arena *arena, int argc, char **argv, struct request *request)
{
    struct examine_options *examine = &request->examine;
    const struct command_option options[] = {
        {"exe", 0, "FILE", "the program, if it has moved or was stripped", set_text, &examine->exe},
        {"sysroot", 0, "DIR", "the folder that holds the crashed machine's files", set_text,
         &examine->sysroot},
        REPORT_OPTIONS(&request->output, examine),
    };
    int first = command_parse(&command_core, arena, options, COUNT(options), argc, argv);
    int count = argc - first;
    if (count > 2 || (count == 2 && examine->exe))
        command_usage_error(&command_core, "it takes one core and at most one program");
    request->core = count ? argv[argc - 1] : NULL;
    if (count == 2) { // gdb's order, or the other
        bool core_is_first = text_equal(argv[first], "-") || core_input_is_core(argv[first]);
        request->core = argv[first + !core_is_first];
        examine->exe = argv[first + core_is_first];
    }
}

static bool check_named_files(const struct examine_options *examine, struct error *err)
{
    SCRATCH_ARENA(scratch);
    struct stat status;
    if (examine->sysroot && stat(examine->sysroot, &status) != 0)
        return error_set_errno(err, errno, "cannot use --sysroot %s", examine->sysroot);
    if (examine->sysroot && !S_ISDIR(status.st_mode))
        return error_set_errno(err, ENOTDIR, "cannot use --sysroot %s", examine->sysroot);
    if (!examine->exe)
        return true;
    const struct elf *exe = elf_open(&scratch, NULL, examine->exe, err);
    return exe &&
           (exe->type != ET_CORE ||
            error_set(err, "%s is a core, not a program; give one core at a time", exe->path));
}

static bool choose_core(struct arena *arena, struct request *request, struct error *err)
{
    if (!request->core && core_input_is_on_stdin())
        request->core = "-";
    if (request->core)
        return true;
    struct found_core found;
    if (!core_find(arena, request->examine.sysroot, &found, err))
        return false;
    enum { DAY = 24 * 60 * 60 };
    int64_t age = time(NULL) > found.time ? time(NULL) - found.time : 1;
    say("reading %s, the newest core: written %s ago, %s", found.path,
        age < 2 * DAY ? duration_text(arena, (double)age)
                      : arena_printf(arena, "%.0f days", (double)age / DAY),
        found.place);
    if (found.unreadable)
        say("%s is newer, but not yours to read", found.unreadable);
    request->core = found.path;
    return true;
}

static bool make_report(struct arena *arena, const struct request *request, struct report *report,
                        struct error *err)
{
    struct core_options options = {request->examine.exe, request->examine.sysroot};
    struct snapshot *snapshot = core_open(arena, request->core, &options, err);
    if (!snapshot)
        return false;
    struct report_process *process = examine(arena, snapshot, &request->examine, err);
    report_init(arena, report, snapshot->time);
    core_close(snapshot);
    return process && must(vector_push(arena, &report->processes, process));
}

static bool answer(struct arena *arena, struct request *request, struct error *err)
{
    struct output *output = &request->output;
    if (!check_named_files(&request->examine, err) || !choose_core(arena, request, err) ||
        !output_check_is_not(output, request->core, err) ||
        !output_check_is_not(output, request->examine.exe, err) ||
        !output_open(output, arena, STDOUT_FILENO, err))
        return false;
    struct report report;
    if (!make_report(arena, request, &report, err)) {
        output_abandon(output);
        return false;
    }
    output_report(output, &report, request->examine.full);
    return output_close(output, err);
}

static int core_main(struct arena *arena, int argc, char **argv)
{
    struct request request = {0};
    struct error err;
    parse_request(arena, argc, argv, &request);
    if (answer(arena, &request, &err))
        return 0;
    say("%s", err.message);
    return EXIT_BAD_INPUT;
}

const struct command command_core = {
    .name = "core",
    .summary = "explain the crash in a core file",
    .operands = "[[PROGRAM] CORE]",
    .description =
        "Says why a program died, and where, from its core. CORE may be compressed with gzip, xz,\n"
        "zstd or lz4, an apport .crash file, or - for standard input. Without one, it takes the\n"
        "newest in this folder, where kernel.core_pattern points, or in systemd's or apport's "
        "store.\n\n"
        "examples: inquest core\n"
        "          inquest core core.zst --exe build/server --sysroot rootfs\n",
    .failure_status = EXIT_BAD_INPUT,
    .main = core_main,
};
