#include "tool/commands/cli/output.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/commands/cli/answer_file.h"
#include "tool/explain/examine.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/support/say.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUFFER_SIZE = 64 << 10 };

static const char *const formats[] = {"text", "json", "markdown", "html", NULL};
static const char *const color_times[] = {"auto", "always", "never", NULL};

static bool set_choice(unsigned *target, const char *const *choices, const char *value)
{
    for (*target = 0; choices[*target] && !text_equal(value, choices[*target]);)
        ++*target;
    return choices[*target];
}

bool set_format(struct arena *arena, void *target, const char *value, struct error *err)
{
    return set_choice(target, formats, text_equal(value, "md") ? "markdown" : value) ||
           FAIL(err, "expects-format", "text, json, markdown or html");
}

// As after 2>&1. On a terminal, people see what they copy.
static bool is_mixed_with_messages(int fd)
{
    struct stat answer, messages;
    return !isatty(fd) && fstat(fd, &answer) == 0 && fstat(STDERR_FILENO, &messages) == 0 &&
           is_same_file(&answer, &messages);
}

bool set_redaction(struct arena *arena, void *target, const char *value, struct error *err)
{
    enum redaction *level = target; // a second option never undoes the first
    if (is_mixed_with_messages(STDOUT_FILENO))
        say_hold();
    *level = max_u64(*level, text_equal(value, "names") ? REDACT_NAMES : REDACT_VALUES);
    return !value || text_equal(value, "names") || text_equal(value, "values") ||
           FAIL(err, "expects-level", "values or names");
}

bool set_json(struct arena *arena, void *target, const char *value, struct error *err)
{
    return set_format(arena, target, "json", err);
}

bool set_color(struct arena *arena, void *target, const char *value, struct error *err)
{
    return set_choice(target, color_times, value) ||
           FAIL(err, "expects-when", "auto, always or never");
}

const struct command_option format_options[] = {
    {"format", 0, "FORMAT", "text (the default), json, markdown or html", set_format,
     IN(struct output, format), .choices = formats},
    {"json", 0, NULL, "the same as --format json", set_json, IN(struct output, format)},
    {"redact", 0, "[=names]", "leave out what is private; with names, your code's names too",
     set_redaction, IN(struct output, redaction), WORDS("values", "names")},
    {"color", 0, "WHEN", "auto, always or never", set_color, IN(struct output, when_color),
     .choices = color_times},
    {0},
};

const struct command_option output_options[] = {
    {.group = format_options},
    {"output", 'o', "FILE", "write the answer to FILE", set_text, IN(struct output, path)},
    {0},
};

const struct command_option report_output_options[] = {
    {.group = output_options},
    {"all-threads", 0, NULL, "show every thread's stack", set_flag,
     IN(struct output, style.all_threads)},
    {0},
};

// A try may run in another folder.
static bool add_source_dir(struct arena *arena, void *target, const char *value, struct error *err)
{
    if (*value && access(value, F_OK) != 0)
        say("warning: --source-dir %s: %s", value, strerror(errno));
    return add_text(arena, target, *value ? path_resolve(arena, value) ?: value : value, err);
}

const struct command_option debug_info_options[] = {
    {"no-cache", 0, NULL, "neither read nor write inquest's cache", set_flag,
     IN(struct examine_options, no_cache)},
    {"debug-dir", 0, "DIR", "also look for debug info in DIR (repeatable)", add_debug_dir,
     IN(struct examine_options, debug_dirs)},
    {"source-dir", 0, "DIR", "look for source files under DIR (repeatable)", add_source_dir,
     IN(struct examine_options, source_dirs)},
    {0},
};

const struct command_option examine_options[] = {
    {"full", 0, NULL, "add locals, registers and mappings; shorten nothing", set_flag,
     IN(struct examine_options, full)},
    {.group = debug_info_options},
    {"perf-map", 0, "FILE", "name JIT code by this perf map or jitdump", set_text,
     IN(struct examine_options, perf_map)},
    {0},
};

static bool wants_color(enum output_color when, int fd)
{
    const char *no_color = getenv("NO_COLOR");
    if (when != COLOR_AUTO)
        return when == COLOR_ALWAYS;
    return !(no_color && *no_color) && isatty(fd) && !text_equal(getenv("TERM"), "dumb");
}

bool output_check_is_not(const struct output *output, const char *input, struct error *err)
{
    struct stat written, read;
    bool same = output->path && input && stat(output->path, &written) == 0 &&
                (text_equal(input, "-") ? fstat(STDIN_FILENO, &read) : stat(input, &read)) == 0 &&
                S_ISREG(read.st_mode) && is_same_file(&written, &read);
    return !same || FAIL(err, "output-is-input",
                         "-o {text} would overwrite a file that is being read", output->path);
}

bool output_open(struct output *output, struct arena *arena, int usual_fd, struct error *err)
{
    int fd = usual_fd;
    char *buffer = must(arena_alloc(arena, BUFFER_SIZE));
    if (text_equal(output->path, "-")) {
        output->path = NULL;
        fd = STDOUT_FILENO;
    } else if (output->path) {
        output->file = answer_file_open(arena, output->path, output->grows, err);
        if (!output->file)
            return false;
        fd = answer_file_direct_fd(output->file);
    }
    // What run's command prints shares the stream in any case.
    if (usual_fd == STDERR_FILENO || !is_mixed_with_messages(fd))
        say_release();
    output->arena = arena;
    output->writer = output->file
                         ? writer_to_sink(answer_file_take, output->file, buffer, BUFFER_SIZE)
                         : writer_to_fd(fd, buffer, BUFFER_SIZE);
    output->writer.fd = fd; // for those who ask whether it is a terminal
    output->style.color = wants_color(output->when_color, fd);
    output->style.folder = getcwd(must(arena_alloc(arena, PATH_LIMIT)), PATH_LIMIT);
    return true;
}

void output_report(struct output *output, const struct report *report, bool full)
{
    output->style.full = full;
    output_answer(output, &report_answer, report);
}

bool output_is_stored(const struct output *output)
{
    return output->writer.fd < 0 || lseek(output->writer.fd, 0, SEEK_CUR) >= 0;
}

bool output_is_on_standard_error(const struct output *output)
{
    struct stat answer, messages;
    return fstat(output->writer.fd, &answer) == 0 && fstat(STDERR_FILENO, &messages) == 0 &&
           is_same_file(&answer, &messages);
}

bool output_close(struct output *output, struct error *err)
{
    struct writer *w = &output->writer;
    writer_flush(w);
    say_censor();
    if (output->file)
        return answer_file_close(output->file, err);
    return !w->error || FAIL_ERRNO(err, w->error, "answer-not-written", "cannot write the answer");
}

void output_abandon(struct output *output)
{
    if (output->file)
        answer_file_abandon(output->file);
}
