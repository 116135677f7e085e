#include "tool/commands/run/reports.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/commands/cli/answer_file.h"
#include "tool/commands/cli/crash_line.h"
#include "tool/commands/cli/report_folder.h"
#include "tool/commands/cli/saved_core.h"
#include "tool/commands/run/github.h"
#include "tool/control/supervise/findings.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/support/say.h"
#include "tool/target/dump/live_proc.h"

#include <limits.h>
#include <math.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

// In seconds. A command that ends of its crash does so sooner, and is reported only once.
static const double file_delay = 0.2, stream_delay = 1, retry_delay = 0.1;

static struct run_reports *reports_of(struct observer *observer)
{
    return CONTAINER_OF(observer, struct run_reports, observer);
}

// A line of ours would spoil a document that shares standard error.
static bool may_say(const struct run_reports *r)
{
    return r->output.format == FORMAT_TEXT || !output_is_on_standard_error(&r->output);
}

// For PIPE_BUF bytes. A stream that has failed counts too, since a write to it does not wait.
static bool has_room(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, 0) != 0;
}

// False if some is left, which with `may_wait` is never so.
static bool send_backlog(struct run_reports *r, bool may_wait)
{
    struct writer *stream = &r->output.writer;
    while (r->unsent.size && (may_wait || has_room(stream->fd))) {
        size_t size = min_u64(r->unsent.size, PIPE_BUF);
        writer_put(stream, (const char *)r->unsent.data, size);
        writer_flush(stream);
        r->unsent = bytes_clip(r->unsent, size, UINT64_MAX);
    }
    while (!r->unsent.size && r->unsaid.count && (may_wait || has_room(STDERR_FILENO))) {
        say("%s", r->unsaid.items[0]);
        memmove(r->unsaid.items, r->unsaid.items + 1, --r->unsaid.count * sizeof *r->unsaid.items);
    }
    return !r->unsent.size && !r->unsaid.count;
}

// A full disk would otherwise get a line for each turn of a crash loop.
static void say_soon(struct run_reports *r, const char *line)
{
    enum { LINE_LIMIT = 20 };
    if (++r->line_count > LINE_LIMIT + 1)
        return;
    line = r->line_count > LINE_LIMIT ? "more files that cannot be written will not be mentioned"
                                      : must(arena_strdup(r->arena, line));
    must_push(r->arena, &r->unsaid, line);
    send_backlog(r, false);
}

static void complain(struct run_reports *r, const struct error *err)
{
    SCRATCH_ARENA(scratch);
    if (!r->output.redaction || !output_is_on_standard_error(&r->output))
        say_soon(r, message_text(&scratch, err->cause));
    else
        say_soon(r, "a file could not be written; without --redact you see which, and why");
    r->has_failed = true;
}

// A repeat gets no core. Nor does a redacted report, since a core has all that it leaves out.
static bool file_report(struct run_reports *r, struct arena *scratch,
                        struct report_process *process, struct filed_crash *filed)
{
    struct crash_label label;
    struct error err;
    struct bytes report = report_folder_prepare(scratch, process, r->output.redaction, &label);
    if (report_folder_add(scratch, r->folder, &label, report, filed, &err))
        return !filed->repeats && !r->output.redaction;
    complain(r, &err);
    return false;
}

static const struct early_core *find_early_core(const struct run_reports *r,
                                                const struct report_process *report)
{
    vector_for_each (early, &r->early_cores)
        if (early->report == report)
            return early;
    return NULL;
}

static void free_spent_cores(struct run_reports *r)
{
    size_t kept = 0;
    vector_for_each (early, &r->early_cores) {
        bool is_needed = false;
        tree_for_each_process (process, &r->observer.session->tree)
            is_needed |= process->before_exec == early->report;
        if (is_needed)
            r->early_cores.items[kept++] = *early;
        else
            arena_release(&early->arena);
    }
    r->early_cores.count = kept;
}

static void keep_crash(struct run_reports *r, struct report_process *process)
{
    SCRATCH_ARENA(scratch);
    struct filed_crash filed;
    struct error err;
    bool is_awaited = expected_find(&r->expectations, process);
    bool for_folder = r->folder && file_report(r, &scratch, process, &filed);
    bool for_file = r->core_path && r->core_state < (is_awaited ? CORE_OF_AWAITED : CORE_SETTLED);
    if (!for_folder && !for_file)
        return;
    const struct early_core *early = find_early_core(r, process);
    const struct core_pages *core =
        early ? early->core : findings_small_core(r->observer.session, &scratch, process);
    if (core && for_file) {
        r->core_state = is_awaited ? CORE_OF_AWAITED : CORE_SETTLED;
        if (!saved_core_write(r->core_path, core, &err))
            complain(r, &err);
    }
    if (core && for_folder && !core->problem &&
        !report_folder_add_core(r->folder, &filed, core_pages_join(&scratch, core), &err) &&
        may_say(r) && !r->output.redaction)
        say_soon(
            r, arena_printf(&scratch, "no core was saved: %s", message_text(&scratch, err.cause)));
}

static void queue_for_output(struct run_reports *r, struct report_process *process)
{
    must_push(r->arena, &r->crashes, process);
    if (r->due == 0)
        r->due = monotonic_seconds() + (r->output.writer.fd < 0 ? file_delay : stream_delay);
}

void run_reports_add_contained(void *reports, struct report_process *process)
{
    struct run_reports *r = reports;
    SCRATCH_ARENA(scratch);
    if (r->folder)
        file_report(r, &scratch, process, &(struct filed_crash){0});
    queue_for_output(r, process);
}

static void at_report(struct observer *self, struct report_process *process)
{
    struct run_reports *r = reports_of(self);
    if (self->session->latest_relevance == ALWAYS_SHOWN) {
        keep_crash(r, process);
        if (!findings_are_passing(self->session))
            queue_for_output(r, process);
    }
    free_spent_cores(r);
}

static void before_resume(struct observer *self, struct task *task, int signal)
{
    struct run_reports *r = reports_of(self);
    const struct report_process *report = task->process->before_exec;
    if (!report || !(r->folder || r->core_path) || find_early_core(r, report))
        return;
    struct early_core early = {.report = report};
    early.core = findings_small_core(self->session, &early.arena, report);
    must_push(r->arena, &r->early_cores, early);
}

// A message that the report hides often stands just above it, in the command's own words.
static void warn_of_own_output(const struct output *output)
{
    int fd = output->writer.fd;
    off_t written = lseek(fd, 0, SEEK_CUR); // a pipe does not tell, but JSON in one is for a parser
    if (output->redaction && !output->path &&
        (isatty(fd) || written > 0 || (written < 0 && output->format != FORMAT_JSON)))
        say("only what follows is redacted; -o FILE keeps it apart from the command's output");
}

static void write_line(struct run_reports *r, struct report_process *process, const char *remark)
{
    SCRATCH_ARENA(scratch);
    output_line(&r->output, arena_printf(&scratch, "%s; %s",
                                         crash_line(&scratch, crash_as_shown(&scratch, process,
                                                                             r->output.redaction)),
                                         remark));
}

static bool is_text_stream(const struct output *output)
{
    return output->format == FORMAT_TEXT && output->writer.fd >= 0;
}

static bool may_be_brief(const struct run_reports *r, const struct report_process *process)
{
    return !r->full && !r->output.path && expected_find(&r->expectations, process);
}

static void tell_stream(struct run_reports *r, struct arena *scratch, struct report *report)
{
    warn_of_own_output(&r->output);
    struct writer stream = r->output.writer;
    r->output.writer = writer_to_arena(r->arena);
    r->output.writer.escapes = stream.escapes;
    for (size_t i = r->told; i < r->crashes.count; i++)
        if (may_be_brief(r, r->crashes.items[i]))
            write_line(r, r->crashes.items[i], "its parent was waiting for it");
        else
            must_push(scratch, &report->processes, r->crashes.items[i]);
    if (report->processes.count)
        output_report(&r->output, report, r->full);
    r->unsent = (struct bytes){(const uint8_t *)r->output.writer.data, r->output.writer.length};
    r->output.writer = stream;
}

static void tell_file(struct run_reports *r, struct arena *scratch, struct report *report)
{
    vector_for_each (process, &r->crashes)
        must_push(scratch, &report->processes, *process);
    struct output draft = r->output;
    draft.writer = writer_to_arena(scratch);
    draft.writer.escapes = true;
    output_report(&draft, report, r->full);
    if (!draft.writer.error)
        answer_file_preview(r->output.file,
                            (struct bytes){(uint8_t *)draft.writer.data, draft.writer.length});
}

static double at_time(struct observer *self)
{
    struct run_reports *r = reports_of(self);
    if (!send_backlog(r, false) && r->unsent.size)
        return retry_delay;
    double next_retry = r->unsaid.count ? retry_delay : INFINITY;
    if (r->due == 0)
        return next_retry;
    double left = r->due - monotonic_seconds();
    if (left > 0)
        return fmin(left, next_retry);
    if (is_text_stream(&r->output) && !has_room(r->output.writer.fd))
        return retry_delay;
    SCRATCH_ARENA(scratch);
    struct report report;
    report_init(&scratch, &report, 0);
    if (r->output.writer.fd < 0)
        tell_file(r, &scratch, &report);
    else if (is_text_stream(&r->output))
        tell_stream(r, &scratch, &report);
    r->told = r->crashes.count;
    r->due = 0;
    return send_backlog(r, false) ? INFINITY : retry_delay;
}

// With the file that it reads, if standard input is one.
static const char *command_line_of(struct arena *arena, const struct supervise_options *options)
{
    const char *const *words = (const char *const *)options->argv;
    const char *line = shell_join(arena, words, texts_count(words));
    struct stat input;
    bool is_file = fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode) && input.st_nlink;
    const char *path = is_file ? proc_link(arena, getpid(), "fd/0") : NULL;
    return path ? arena_printf(arena, "%s <%s", line, shell_quote(arena, path)) : line;
}

bool run_reports_begin(struct run_reports *r, struct arena *arena,
                       struct supervise_options *options, struct error *err)
{
    if (!saved_core_check(r->core_path, &r->output, err) ||
        (r->folder && !report_folder_make(r->folder, err)) ||
        !output_open(&r->output, arena, STDERR_FILENO, err))
        return false;
    r->arena = arena;
    r->command = (struct user_command){command_line_of(arena, options), &options->settings};
    r->full = options->settings.examine.full;
    r->expectations = (struct expectations){.observer = expected_observer(), .arena = arena};
    r->observer = (struct observer){
        .at_report = at_report, .before_resume = before_resume, .at_time = at_time};
    // The first place is for an observer that steers a rerun, and turns the usual ones off.
    options->observers[1] = &r->expectations.observer;
    options->observers[2] = &r->observer;
    options->examines_all = r->folder;
    return true;
}

// Its index among `crashes`, or their count.
static size_t index_of(const struct run_reports *r, const struct report_process *process)
{
    size_t i = 0;
    while (i < r->crashes.count && r->crashes.items[i] != process)
        i++;
    return i;
}

static bool was_expected(const struct run_reports *r, const struct report_process *process,
                         bool has_succeeded)
{
    const struct awaited_crash *awaited = expected_find(&r->expectations, process);
    return has_succeeded && awaited && awaited->parent_succeeded;
}

// Leaves in the report only those that the stream has yet to show whole.
static void write_lines(struct run_reports *r, struct report *report, bool has_succeeded)
{
    __typeof__(report->processes) all = report->processes;
    report->processes = (__typeof__(all)){0};
    vector_for_each (process, &all) {
        bool is_told = index_of(r, *process) < r->told, is_brief = may_be_brief(r, *process);
        if (is_brief && was_expected(r, *process, has_succeeded)) {
            if (!is_told)
                write_line(r, *process, "its parent seems to have expected that (--full shows it)");
        } else if (is_told && !is_brief) {
            write_line(r, *process, "its report is above");
        } else {
            must_push(r->arena, &report->processes, *process);
        }
    }
}

static void mention_daemon(struct run_reports *r, struct report *report,
                           const struct message *daemon)
{
    struct report_advice advice =
        advice_of(MESSAGE(r->arena, "daemon-let-go",
                          "{process:message} runs on as a daemon, and was let go", daemon),
                  PHRASE("follow-daemons", "--follow-daemons watches it until it ends"));
    // A file of text stays empty where nothing crashed.
    if (r->output.format != FORMAT_TEXT || !r->output.path || report->processes.count)
        must_push(r->arena, &report->advice, advice);
    else
        say("%s: %s", message_text(r->arena, advice.problem),
            message_text(r->arena, advice.remedy));
}

bool run_reports_end(struct run_reports *r, const struct supervise_result *result)
{
    struct output *output = &r->output;
    bool has_succeeded = result->wait_status == 0 && !result->timed_out && !result->still_running;
    struct report report = *supervise_report(r->arena, result, NULL), unexpected = report;
    unexpected.processes = (__typeof__(report.processes)){0};
    vector_for_each (process, &report.processes) {
        // Such as the last in a container, or a kill that matters only now that the command has
        // failed.
        if (r->folder && index_of(r, *process) == r->crashes.count)
            file_report(r, r->arena, *process, &(struct filed_crash){0});
        if (!was_expected(r, *process, has_succeeded))
            must_push(r->arena, &unexpected.processes, *process);
    }
    send_backlog(r, true);
    report.next_step = unexpected.next_step =
        next_step_after_crash(r->arena, &unexpected, r->command);
    if (r->core_path && r->core_state == NO_CORE && report.processes.count)
        must_push(r->arena, &report.advice,
                  advice_of(PHRASE("no-core-saved", "no core was saved, since the process was gone "
                                                    "or in a container when it was reported"),
                            NULL));
    if (result->daemon)
        mention_daemon(r, &report, result->daemon);
    if (is_text_stream(output))
        write_lines(r, &report, has_succeeded);
    output->style.all_threads |= result->timed_out;
    if (output->format != FORMAT_TEXT || report.processes.count || report.advice.count ||
        report.guard.count || report.next_step) {
        warn_of_own_output(output);
        output_report(output, &report, r->full);
    }
    struct error err;
    bool is_closed = output_close(output, &err);
    if (!is_closed)
        say_message(err.cause);
    github_tell(&unexpected, output, !has_succeeded);
    vector_for_each (early, &r->early_cores)
        arena_release(&early->arena);
    return (is_closed || !output->path) && !r->has_failed;
}
