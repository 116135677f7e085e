#include "tool/commands/cli/command.h"
#include "engine/base/file.h"
#include "tool/commands/catch/handler.h"
#include "tool/commands/catch/install.h"
#include "tool/support/say.h"
#include "tool/target/dump/core_find.h"

#include <fcntl.h>
#include <unistd.h>

enum { EXIT_NOT_INSTALLED = 1 };

extern const struct command command_catch;

struct catch_request {
    bool install, uninstall;
    const char *store;
    struct examine_options examine;
};

static int handle_crash(struct arena *arena, struct catch_request *request, int count,
                        char **operands)
{
    struct dying_process process;
    if (!dying_parse(&process, count, operands) || request->install || request->uninstall ||
        geteuid() != 0 || fcntl(STDIN_FILENO, F_GETPIPE_SZ) < 0)
        command_usage_error(&command_catch, "only the kernel gives it operands; to watch one "
                                            "command: inquest run --report-dir DIR -- COMMAND");
    request->examine.no_cache = true;
    return handler_run(arena, &process, request->store ?: CATCH_STORE, &request->examine);
}

static int catch_main(struct arena *arena, int argc, char **argv)
{
    struct catch_request request = {0};
    int first = command_parse_options(&command_catch, arena, &request, argc, argv);
    if (first < argc)
        return handle_crash(arena, &request, argc - first, argv + first);
    if (request.install && request.uninstall)
        command_usage_error(&command_catch, "give --install or --uninstall, not both");
    if (!request.install && (request.store || request.examine.debug_dirs.count))
        command_usage_error(&command_catch, "--report-dir and --debug-dir go with --install");
    char buffer[PATH_LIMIT];
    struct writer out = writer_to_fd(STDOUT_FILENO, buffer, sizeof buffer);
    struct error err;
    int status = 0;
    if (!request.install && !request.uninstall)
        status = catch_describe(arena, &out) ? 0 : EXIT_NOT_INSTALLED;
    else if (request.uninstall
                 ? !catch_uninstall(arena, &out, &err)
                 : !catch_install(arena, request.store, &request.examine.debug_dirs, &out, &err))
        status = EXIT_BAD_INPUT;
    writer_flush(&out);
    if (status == EXIT_BAD_INPUT)
        say_message(err.cause);
    return status;
}

const struct command command_catch = {
    .name = "catch",
    .summary = "report every crash on this machine, as the kernel's handler of cores",
    .operands = "",
    .description =
        "Installed by root, it reads each dying process in place, keeps a report and a small core\n"
        "in " CATCH_STORE "/UID, and lets the process go. It needs no wrapper, and sees into\n"
        "containers. With no option it says whether it is installed, and exits with 1 if not.\n\n"
        "example: inquest catch --install\n",
    .failure_status = EXIT_BAD_INPUT,
    .options = OPTIONS({"install", 0, NULL, "replace kernel.core_pattern, now and at each boot",
                        set_flag, IN(struct catch_request, install)},
                       {"uninstall", 0, NULL, "put back what --install replaced", set_flag,
                        IN(struct catch_request, uninstall)},
                       {"report-dir", 0, "DIR", "keep each user's folder in DIR", set_text,
                        IN(struct catch_request, store)},
                       {"debug-dir", 0, "DIR", "also look for debug info in DIR (repeatable)",
                        add_debug_dir, IN(struct catch_request, examine.debug_dirs)}),
    .main = catch_main,
};
