#include "tool/commands/run/github.h"

#include "engine/base/create.h"
#include "engine/base/text.h"
#include "tool/commands/cli/crash_line.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/support/workflow.h"
#include "tool/target/dump/live_proc.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

// GitHub shows no more annotations of a step, and drops a summary that is any larger.
enum { ANNOTATION_LIMIT = 10, SUMMARY_LIMIT = 1 << 20, OWN_SUMMARY_LIMIT = 128 << 10 };

// As the toolkit's escapeData and escapeProperty do.
static void put_escaped(struct writer *out, const char *text, bool is_property)
{
    struct writer shown = writer_to_arena(out->arena);
    shown.escapes = true; // which leaves no line's end
    writer_printf(&shown, "%s", text);
    for (const char *c = writer_text(&shown); *c; c++)
        if (strchr(is_property ? "%:," : "%", *c))
            writer_puts(out, *c == '%' ? "%25" : *c == ':' ? "%3A" : "%2C");
        else
            writer_put(out, c, 1);
}

// The innermost frame that is in the repository, with its path there.
static const struct report_frame *
find_place(struct arena *arena, const struct report_process *process, const char **path)
{
    const char *workspace = path_resolve(arena, getenv("GITHUB_WORKSPACE") ?: ".");
    const struct report_frame *first = report_own_frame(process);
    if (!first || !workspace)
        return NULL;
    const struct report_thread *thread = &process->threads.items[0];
    for (const struct report_frame *frame = first;
         frame < thread->frames.items + thread->frames.count; frame++) {
        const char *whole = frame->file && frame->line ? path_resolve(arena, frame->file) : NULL;
        *path = whole && access(whole, F_OK) == 0 ? path_within(workspace, whole) : NULL;
        if (*path)
            return frame;
    }
    return NULL;
}

static void annotate(struct writer *out, const struct report_process *process, bool is_in_log,
                     bool has_failed)
{
    struct arena *arena = out->arena;
    struct writer rest = writer_to_arena(arena);
    const char *path;
    const struct report_frame *frame = find_place(arena, process, &path);
    if (frame) {
        writer_puts(&rest, "file=");
        put_escaped(&rest, path, true);
        writer_printf(&rest, ",line=%u,", frame->line);
    }
    writer_puts(&rest, "title=");
    put_escaped(&rest, crash_kind_title(process->crash->kind), true);
    writer_puts(&rest, "::");
    put_escaped(&rest, crash_line(arena, process), false);
    if (is_in_log && process->crash->summary) {
        writer_puts(&rest, "%0A");
        put_escaped(&rest, message_text(arena, process->crash->summary), false);
    }
    writer_puts(out, has_failed ? "::error " : "::warning ");
    workflow_put_inert(out, rest.data, rest.length, "\\x", "");
    writer_puts(out, "\n");
}

static void write_out(int fd, const char *text, size_t size)
{
    struct writer whole = {.data = (char *)text, .length = size, .fd = fd};
    writer_flush(&whole);
}

// In a code block nothing is escaped, so the runner masks a secret there as it does in the log.
static void add_summary(struct arena *arena, const char *text, size_t size)
{
    const char *path = getenv("GITHUB_STEP_SUMMARY");
    int fd = path && *path ? file_create(path, O_WRONLY | O_APPEND, NULL) : -1;
    if (fd < 0)
        return;
    const char *last = size ? memrchr(text, '\n', min_u64(size, OWN_SUMMARY_LIMIT)) : NULL;
    size_t shown = last ? (size_t)(last + 1 - text) : 0, fence = 3;
    for (size_t i = 0, run = 0; i < shown; i++) {
        run = text[i] == '`' ? run + 1 : 0;
        fence = max_u64(fence, run + 1);
    }
    struct writer out = writer_to_arena(arena);
    writer_puts(&out, "\n### Inquest\n\n");
    writer_repeat(&out, '`', fence);
    writer_puts(&out, "text\n");
    writer_put(&out, text, shown);
    writer_repeat(&out, '`', fence);
    writer_puts(&out, shown < size ? "\n\nThe log has the rest.\n" : "\n");
    if (file_size_of(fd) + out.length <= SUMMARY_LIMIT)
        write_out(fd, out.data, out.length);
    close(fd);
}

static bool is_in_step(struct arena *arena, int pid)
{
    const char *own =
        arena_printf(arena, "GITHUB_STEP_SUMMARY=%s", getenv("GITHUB_STEP_SUMMARY") ?: "");
    word_list variables = proc_words(arena, pid, "environ");
    vector_for_each (variable, &variables)
        if (text_equal(*variable, own))
            return true;
    return !variables.count; // it cannot be read, and then neither can its streams
}

enum log_reach { NOT_LOGGED, MAYBE_LOGGED, LOGGED };

// The log gets what the step's first process writes. A script may send our standard error to a file
// instead, or through a filter that hides secrets, and a test may capture it.
static enum log_reach reach_of_standard_error(struct arena *arena)
{
    struct stat own, steps;
    if (fstat(STDERR_FILENO, &own) != 0 ||
        !(S_ISFIFO(own.st_mode) || S_ISSOCK(own.st_mode) || isatty(STDERR_FILENO)))
        return NOT_LOGGED;
    int first = getpid();
    for (int pid = getppid(); pid && is_in_step(arena, pid); pid = proc_status_number(pid, "PPid"))
        first = pid;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (stat(proc_path(first, arena_printf(arena, "fd/%d", fd)).text, &steps) == 0 &&
            is_same_file(&own, &steps))
            return LOGGED;
    return MAYBE_LOGGED;
}

static bool repeats_earlier(const struct report *report, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (text_equal(report->processes.items[i]->crash->signature,
                       report->processes.items[index]->crash->signature))
            return true;
    return false;
}

void github_tell(const struct report *report, const struct output *output, bool has_failed)
{
    bool is_in_log = output_is_on_standard_error(output);
    if (!workflow_is_running() || text_equal(getenv("INQUEST_GITHUB"), "off") ||
        !report->processes.count || (is_in_log && output->format != FORMAT_TEXT))
        return; // more lines would spoil a document that a program reads
    SCRATCH_ARENA(scratch);
    enum log_reach reach = reach_of_standard_error(&scratch);
    bool is_whole = is_in_log && reach == LOGGED;
    struct writer commands = writer_to_arena(&scratch);
    struct output summary = {.redaction = output->redaction,
                             .style = output->style,
                             .writer = writer_to_arena(&scratch)};
    summary.writer.escapes = true;
    summary.style.color = false;
    writer_puts(&commands, is_in_log ? "" : "\n"); // the command may have left a line open
    for (size_t i = 0, count = 0; i < report->processes.count && count < ANNOTATION_LIMIT; i++) {
        if (repeats_earlier(report, i))
            continue;
        const struct report_process *process =
            crash_as_shown(&scratch, report->processes.items[i], output->redaction);
        annotate(&commands, process, is_in_log, has_failed);
        if (!is_whole)
            writer_printf(&summary.writer, "%s\n", crash_line(&scratch, process));
        count++;
    }
    write_out(STDERR_FILENO, commands.data, commands.length);
    if (is_whole)
        output_report(&summary, report, output->style.full);
    if (reach != NOT_LOGGED)
        add_summary(&scratch, summary.writer.data, summary.writer.length);
}
