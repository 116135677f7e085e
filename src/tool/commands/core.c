#include "tool/commands/cli/core_request.h"
#include "tool/commands/cli/next_step.h"
#include "tool/commands/cli/output.h"
#include "tool/commands/cli/print_options.h"
#include "tool/commands/cli/report_folder.h"
#include "tool/commands/cli/saved_core.h"
#include "tool/explain/core_report.h"
#include "tool/support/say.h"

#include <unistd.h>

extern const struct command command_core;

struct core_request {
    const char *core, *save_core;
    struct examine_options examine;
    struct output output;
};

// That one had the process's own files, which may have gone with a container or an upgrade.
static struct next_step *show_saved_report(struct arena *arena, const struct core_request *request,
                                           const struct report *report)
{
    const char *saved = report_folder_report_of(arena, request->core);
    if (!saved || !report->processes.items[0]->incomplete.count || access(saved, R_OK) != 0)
        return NULL;
    return next_step_show(
        arena, PHRASE("report-beside-core", "the report made at the crash may have more"), saved,
        &request->examine);
}

static bool answer(struct arena *arena, struct core_request *request, struct error *err)
{
    struct output *output = &request->output;
    if (!output_check_is_not(output, request->core, err) ||
        !output_check_is_not(output, request->examine.exe, err) ||
        !saved_core_check(request->save_core, output, err) ||
        !output_open(output, arena, STDOUT_FILENO, err))
        return false;
    struct report report;
    const struct core_pages *small = NULL;
    if (!core_report_and_shrink(arena, request->core, &request->examine, &report,
                                request->save_core ? &small : NULL, err)) {
        output_abandon(output);
        return false;
    }
    report.next_step = show_saved_report(arena, request, &report)
                           ?: next_step_after_core(arena, &report, &request->examine);
    output_report(output, &report, request->examine.full);
    return output_close(output, err) &&
           (!small || saved_core_write(request->save_core, small, err));
}

static int core_main(struct arena *arena, int argc, char **argv)
{
    struct core_request request = {0};
    int first = command_parse_options(&command_core, arena, &request, argc, argv);
    print_options_check(&command_core, &request.examine.print);
    struct error err;
    request.core =
        choose_core(&command_core, arena, argc - first, argv + first, &request.examine, &err);
    if (request.core && answer(arena, &request, &err))
        return 0;
    say_message(err.cause);
    return EXIT_BAD_INPUT;
}

const struct command command_core = {
    .name = "core",
    .summary = "explain the crash in a core file",
    .operands = "[[PROGRAM] CORE]",
    .description =
        "Says why a program died, and where, from its core. CORE may be compressed with gzip, xz,\n"
        "zstd or lz4, an apport .crash file, a bundle from 'inquest pack', or - for standard\n"
        "input. Without one, it takes the newest in this folder, where kernel.core_pattern\n"
        "points, or in the store of 'inquest catch', systemd or apport.\n\n"
        "examples: inquest core\n"
        "          inquest core core.zst --exe build/server --sysroot rootfs\n",
    .failure_status = EXIT_BAD_INPUT,
    .options = OPTIONS(GROUP_OF(core_options, struct core_request, examine),
                       GROUP_OF(print_options, struct core_request, examine.print),
                       GROUP_OF(save_core_option, struct core_request, save_core),
                       GROUP_OF(report_output_options, struct core_request, output),
                       GROUP_OF(examine_options, struct core_request, examine)),
    .main = core_main,
};
