#include "tool/commands/cli/command.h"
#include "engine/base/text.h"
#include "tool/commands/cli/mistakes.h"
#include "tool/commands/cli/output.h"
#include "tool/commands/symbolize/annotate.h"
#include "tool/support/activity.h"
#include "tool/support/path.h"
#include "tool/support/say.h"
#include "tool/target/symbols/remedy.h"
#include "tool/target/symbols/search.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

extern const struct command command_symbolize;

struct symbolize_request {
    const char *log; // NULL for standard input
    text_list programs;
    text_list debug_dirs;
    bool no_cache, folds;
    struct output output;
};

static void parse_request(struct arena *arena, int argc, char **argv,
                          struct symbolize_request *request)
{
    int first = command_parse_options(&command_symbolize, arena, request, argc, argv);
    if (argc - first > 1)
        command_usage_error(&command_symbolize, "it takes one log; give programs with --exe");
    if (first == argc && isatty(STDIN_FILENO))
        say("paste the log, then press Ctrl-D");
    request->log = first < argc && !text_equal(argv[first], "-") ? argv[first] : NULL;
}

// A log may hold any bytes, so only what is certainly something else is refused.
static bool check_is_log(struct arena *arena, const char *log, struct error *err)
{
    enum operand_kind kind = operand_kind(log);
    if (kind == OPERAND_REPORT)
        say_with_hint(MESSAGE(arena, "log-is-report", "{file} is no log", log),
                      hint_at_command(arena, NULL, log));
    if (kind == OPERAND_CORE)
        return FAIL(err, "log-is-core", "{file} is a core, not a log{?; {hint:message}}", log,
                    hint_at_command(arena, NULL, log));
    if (kind == OPERAND_ELF)
        return FAIL(err, "log-is-elf", "{file} is an ELF file, not a log; give it with --exe", log);
    if (text_starts_with(log, "0x") && access(log, F_OK) != 0)
        return FAIL(err, "log-is-address",
                    "{operand:text} is no file; to name one address: inquest addr2line -fie "
                    "PROGRAM {operand:text}",
                    log);
    return true;
}

// Only a package's debug info can be had by a command. A new build would not be the log's.
static void say_what_to_install(struct arena *arena, const binary_list *without_lines)
{
    for (size_t i = 0; i < min_u64(without_lines->count, TALLY_FILE_LIMIT); i++) {
        const struct log_binary *binary = without_lines->items[i];
        if (module_dwarf(binary->module))
            continue;
        const char *path = path_resolve(arena, binary->elf->path) ?: binary->elf->path;
        struct package_origin origin = package_origin_of(arena, NULL, path);
        const struct message *remedy = debug_info_remedy_from(arena, NULL, origin, binary->elf);
        if (origin.package.name && !message_is(remedy, "no-debug-package")) {
            say("next: no debug info for %s: %s", binary->name, message_text(arena, remedy));
            return;
        }
    }
}

static bool symbolize(struct arena *arena, struct symbolize_request *request, struct error *err)
{
    if (!check_is_log(arena, request->log, err))
        return false;
    struct log_binaries binaries = {
        .arena = arena,
        .options.search = usual_search(NULL, request->debug_dirs.items, request->debug_dirs.count),
        .options.no_cache = request->no_cache,
    };
    vector_for_each (program, &request->programs)
        if (!binaries_add_given(&binaries, *program, err))
            return false;
    binaries_add_needed(&binaries);

    int fd = request->log ? open(request->log, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (fd < 0)
        return FAIL_ERRNO(err, errno, "log-not-opened", "cannot open {file}", request->log);
    struct output *output = &request->output;
    output->grows = lseek(fd, 0, SEEK_CUR) < 0;
    if (!output_check_is_not(output, request->log ? request->log : "-", err) ||
        !output_open(output, arena, STDOUT_FILENO, err))
        return false;
    // Waiting for a pipe is no work, and on a terminal the answer itself shows the progress.
    const char *name = request->log ? request->log : "the log";
    bool is_silent = !output->grows && output_is_stored(output);
    if (is_silent)
        activity_begin("reading %s", name);
    struct log_tally tally = {0};
    bool is_done = log_annotate(fd, name, &binaries, request->folds, &output->writer, &tally, err);
    if (is_silent)
        activity_end();
    if (!is_done)
        output_abandon(output);
    if (!is_done || !output_close(output, err))
        return false;
    vector_for_each (symbolizer, &binaries.opened)
        symbolizer_keep_answers(*symbolizer);
    log_tally_say(&tally, arena, binaries.given.count > 0);
    say_what_to_install(arena, &binaries.without_lines);
    return true;
}

static int symbolize_main(struct arena *arena, int argc, char **argv)
{
    struct symbolize_request request = {0};
    struct error err;
    parse_request(arena, argc, argv, &request);
    if (symbolize(arena, &request, &err))
        return 0;
    say_message(err.cause);
    return EXIT_BAD_INPUT;
}

const struct command command_symbolize = {
    .name = "symbolize",
    .summary = "add names and lines to the stack traces in a log",
    .operands = "[LOG]",
    .description =
        "Copies a log, or standard input, and adds to each frame its function, file and line.\n"
        "For bare addresses, or a layout that it does not know, give the program with --exe.\n"
        "\n"
        "example: inquest symbolize --exe ./compiler build.log\n",
    .failure_status = EXIT_BAD_INPUT,
    .options = OPTIONS({"exe", 0, "FILE", "a program or library that the log is from (repeatable)",
                        add_text, IN(struct symbolize_request, programs)},
                       {"fold", 0, NULL, "show one turn of each recursion", set_flag,
                        IN(struct symbolize_request, folds)},
                       {"debug-dir", 0, "DIR", "also look for debug info in DIR (repeatable)",
                        add_debug_dir, IN(struct symbolize_request, debug_dirs)},
                       {"no-cache", 0, NULL, "neither read nor write the cache", set_flag,
                        IN(struct symbolize_request, no_cache)},
                       {"output", 'o', "FILE", "write the answer to FILE", set_text,
                        IN(struct symbolize_request, output.path)}),
    .main = symbolize_main,
};
