#include "tool/trial/judge.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/support/shell_status.h"
#include "tool/trial/output_line.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_SUMMARY = 300 };

bool process_crashed(const struct report_process *process)
{
    const struct report_crash *crash = process->crash;
    return crash && crash->kind != CRASH_HANG && crash->kind != CRASH_DEADLOCK &&
           crash->kind != CRASH_LOAD_FAILURE;
}

// Scripts kill their helpers, also after a failed test. So a SIGKILL is the cause of a failure only
// if the command's status shows it, or the supervisor has a detail on why it came: lack of memory,
// or the process's own call.
static bool may_be_clean_up(const struct report_crash *crash, int wait_status)
{
    return text_equal(crash->signal, "SIGKILL") && crash->details.count == 0 &&
           shell_status(wait_status) != SHELL_SIGNAL_BASE + SIGKILL;
}

// Being killed is the crash only of a try that then failed and has no better one.
static struct report_process *first_crash(const struct supervise_result *end)
{
    struct report_process *killed = NULL;
    vector_for_each (process, &end->processes) {
        if (process_crashed(*process) && (*process)->crash->kind != CRASH_KILLED)
            return *process;
        if (process_crashed(*process) && !killed &&
            !may_be_clean_up((*process)->crash, end->wait_status))
            killed = *process;
    }
    return end->wait_status != 0 && !end->timed_out ? killed : NULL;
}

// For a crash of which the supervisor has no report.
static struct report_process *whole_command(struct arena *arena, const struct execution *execution,
                                            enum crash_kind kind)
{
    struct report_process *process = must(arena_new(arena, struct report_process));
    process->pid = execution->end.pid;
    process->name = path_base_name(execution->command[0]);
    for (const char *const *word = execution->command; *word; word++)
        must_push(arena, &process->command, *word);
    process->crash = must(report_crash_new(arena, kind));
    return process;
}

// Only the part that matched tells errors apart, so the pattern sets how finely they are grouped.
static struct report_process *matched_output(struct arena *arena, const struct execution *execution)
{
    struct report_process *process = whole_command(arena, execution, CRASH_MATCHED_OUTPUT);
    const struct captured *output = &execution->output;
    process->crash->summary =
        OLD_SENTENCE(must(arena_strndup(arena, output->matched_line, LONGEST_SUMMARY)));
    process->crash->signature =
        arena_printf(arena, "match1:%016lx", output_line_shape(output->matched_part));
    process->crash->signature_basis = "output";
    return process;
}

static bool ended_by_fault(int wait_status)
{
    int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

static struct report_process *unseen_crash(struct arena *arena, const struct execution *execution)
{
    struct report_process *process = whole_command(arena, execution, CRASH_OTHER);
    process->crash->signal = signal_name(arena, WTERMSIG(execution->end.wait_status));
    process->crash->summary = OLD_SENTENCE(process->crash->signal);
    must_push(arena, &process->incomplete, OLD_SENTENCE("the process could not be examined"));
    report_sign(arena, process);
    return process;
}

static struct report *make_report(struct arena *arena, const struct supervise_result *end,
                                  struct report_process *first)
{
    struct report *report = must(arena_new(arena, struct report));
    report_init(arena, report, 0);
    report->os = end->os ? end->os : report->os;
    if (first)
        must_push(arena, &report->processes, first);
    vector_for_each (process, &end->processes)
        if (*process != first)
            must_push(arena, &report->processes, *process);
    vector_for_each (advice, &end->advice)
        must_push(arena, &report->advice, *advice);
    report->guard = end->guard;
    return report;
}

static struct try_outcome plain_outcome(const struct execution *execution)
{
    int status = execution->end.wait_status;
    return (struct try_outcome){
        .result = status == 0 ? TRY_PASSED : TRY_FAILED,
        .exit_status = shell_status(status),
        .seconds = execution->seconds,
        .matched = execution->output.matched_line != NULL,
        .output = execution->output.text,
        .output_size = execution->output.size,
        .output_hash = execution->output.hash,
        .last_line = execution->output.last_line,
    };
}

// compare takes shell commands, so one is easily given where a program belongs.
static const char *why_unstarted(struct arena *arena, const char *program, int code)
{
    bool is_for_a_shell = code == ENOENT && strpbrk(program, " =;&|");
    if (code == ENOENT && !strchr(program, '/') && access(program, X_OK) == 0)
        return arena_printf(arena, "cannot run %s: it is not on the PATH; did you mean ./%s?",
                            program, program);
    return arena_printf(arena, "cannot run %.200s: %s%s", program, strerror(code),
                        is_for_a_shell ? " (a shell command needs sh -c '...')" : "");
}

static const char *first_unguarded(struct arena *arena, const struct supervise_result *end)
{
    vector_for_each (heap, &end->guard)
        if (!heap->method)
            return arena_printf(arena, "the %s heap of %s is not guarded: %s", heap->allocator,
                                heap->name ? heap->name : "a process", OLD_WORDS(heap->reason));
    return NULL;
}

struct try_outcome judge_command(struct arena *arena, const struct execution *execution)
{
    const struct supervise_result *end = &execution->end;
    struct try_outcome outcome = plain_outcome(execution);
    outcome.unguarded = OLD_SENTENCE(first_unguarded(arena, end));
    struct report_process *crashed = first_crash(end);
    if (!crashed && outcome.matched)
        crashed = matched_output(arena, execution);
    if (!crashed && ended_by_fault(end->wait_status))
        crashed = unseen_crash(arena, execution);

    if (crashed) {
        const struct report_crash *crash = crashed->crash;
        outcome.result = TRY_CRASHED;
        outcome.signature = crash->signature ? crash->signature : crash_kind_id(crash->kind);
        outcome.summary = OLD_SENTENCE(crash->summary ? OLD_WORDS(crash->summary)
                                                      : crash_kind_title(crash->kind));

    } else if (end->timed_out) {
        outcome.result = TRY_TIMED_OUT;
    } else if (end->start_error) {
        outcome.trouble =
            OLD_SENTENCE(why_unstarted(arena, execution->command[0], end->start_error));
    }
    if (crashed || end->timed_out)
        outcome.report = make_report(arena, end, crashed);
    return outcome;
}

struct try_outcome judge_failed_preparation(struct arena *arena, const struct execution *execution)
{
    struct try_outcome outcome = plain_outcome(execution);
    outcome.seconds = 0;
    outcome.trouble =
        OLD_SENTENCE(arena_printf(arena, "--prepare failed with status %d", outcome.exit_status));
    return outcome;
}
