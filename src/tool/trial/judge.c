#include "tool/trial/judge.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/control/container/containers.h"
#include "tool/explain/bare_crash.h"
#include "tool/support/must.h"
#include "tool/support/shell_status.h"
#include "tool/trial/output_line.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_SUMMARY = 300 };

// False for a process that hung, or could not be loaded.
static bool process_crashed(const struct report_process *process)
{
    const struct report_crash *crash = process->crash;
    return crash && crash->kind != CRASH_HANG && crash->kind != CRASH_DEADLOCK &&
           crash->kind != CRASH_LOAD_FAILURE;
}

bool process_leaves_core(const struct report_process *process)
{
    return process_crashed(process) && process->crash->kind != CRASH_KILLED;
}

// Scripts kill their helpers, also after a failed test. So a SIGKILL is the cause of a failure only
// if the command's status shows it, or the supervisor has found why it came.
static bool may_be_clean_up(const struct report_crash *crash, int wait_status)
{
    vector_for_each (detail, &crash->details)
        if (message_is(*detail, "killed-itself") || message_is(*detail, "killed-for-memory"))
            return false;
    return text_equal(crash->signal, "SIGKILL") &&
           shell_status(wait_status) != SHELL_SIGNAL_BASE + SIGKILL;
}

// Being killed is the crash only of a try that then failed and has no better one.
static struct report_process *first_crash(const struct supervise_result *end)
{
    struct report_process *killed = NULL;
    vector_for_each (process, &end->processes) {
        if (process_leaves_core(*process))
            return *process;
        if (process_crashed(*process) && !killed &&
            !may_be_clean_up((*process)->crash, end->wait_status))
            killed = *process;
    }
    return end->wait_status != 0 && !end->timed_out ? killed : NULL;
}

// Only the part that matched tells errors apart, so the pattern sets how finely they are grouped.
static struct report_process *matched_output(struct arena *arena, const struct execution *execution)
{
    const struct try_output *output = &execution->output;
    const struct bare_crash bare = {
        .pid = execution->end.pid,
        .command = execution->command,
        .kind = CRASH_MATCHED_OUTPUT,
        .summary = MESSAGE(arena, "matched-line", "{line:text}",
                           must(arena_strndup(arena, output->matched_line, LONGEST_SUMMARY))),
    };
    struct report_process *process = bare_crash_report(arena, &bare);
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
    const struct bare_crash bare = {
        .pid = execution->end.pid,
        .command = execution->command,
        .fault.signal = WTERMSIG(execution->end.wait_status),
        .gap = PHRASE("not-examined", "the process could not be examined"),
    };
    return bare_crash_report(arena, &bare);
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
        .error_lines = execution->output.error_lines,
        .output_size = execution->output.size,
        .output_hash = execution->output.hash,
        .last_line = execution->output.last_line,
    };
}

// compare takes shell commands, so one is easily given where a program belongs.
static const struct message *why_unstarted(struct arena *arena, const char *program, int code)
{
    bool is_for_a_shell = code == ENOENT && strpbrk(program, " =;&|");
    if (code == ENOENT && !strchr(program, '/') && access(program, X_OK) == 0)
        return MESSAGE(
            arena, "try-not-on-path",
            "cannot run {program:text}: it is not on the PATH; did you mean ./{program}?", program);
    return MESSAGE(
        arena, "try-cannot-run",
        "cannot run {program:text}: {errno}{?{for_shell:flag} (a shell command needs sh -c '...')}",
        arena_printf(arena, "%.200s", program), code, is_for_a_shell);
}

static const struct message *first_unguarded(struct arena *arena,
                                             const struct supervise_result *end)
{
    vector_for_each (heap, &end->guard)
        if (!heap->method)
            return MESSAGE(arena, "try-heap-unguarded",
                           "the {allocator:name} heap of {process:text=a process} is not guarded: "
                           "{reason:message}",
                           heap->allocator, heap->name, heap->reason);
    return NULL;
}

struct try_outcome judge_command(struct arena *arena, const struct execution *execution)
{
    const struct supervise_result *end = &execution->end;
    struct try_outcome outcome = plain_outcome(execution);
    outcome.unguarded = first_unguarded(arena, end);
    const struct report_advice *advice = containers_advice(end) ?: end->unprovoked;
    if (advice)
        outcome.notice = MESSAGE(arena, "try-notice", "{problem:message}{?: {remedy:message}}",
                                 advice->problem, advice->remedy);
    struct report_process *crashed = first_crash(end);
    if (!crashed && outcome.matched)
        crashed = matched_output(arena, execution);
    if (!crashed && ended_by_fault(end->wait_status))
        crashed = unseen_crash(arena, execution);
    const struct announcement *announcement = execution->output.announcement;
    if (!crashed && announcement_counts(announcement, end->wait_status))
        crashed = announcement_report(arena, announcement, end->pid, execution->command);
    outcome.is_hung = !crashed && execution->hung;
    crashed = crashed ?: execution->hung;

    if (crashed) {
        const struct report_crash *crash = crashed->crash;
        outcome.result = TRY_CRASHED;
        outcome.signature = crash->signature ? crash->signature : crash_kind_id(crash->kind);
        outcome.summary =
            crash->summary
                ?: MESSAGE(arena, "crash-of-kind", "{kind:word}", crash_kind_id(crash->kind));
        // Its own words name a function that has no symbol.
        if (crash->kind == CRASH_INTERNAL_ERROR && announcement->kind == crash->kind)
            outcome.summary = announcement_report(arena, announcement, end->pid, execution->command)
                                  ->crash->summary;
    } else if (end->timed_out) {
        outcome.result = TRY_TIMED_OUT;
    } else if (end->start_error) {
        outcome.trouble = why_unstarted(arena, execution->command[0], end->start_error);
    }
    if (outcome.result == TRY_FAILED && execution->output.first_error)
        outcome.last_line = execution->output.first_error;
    outcome.is_unwatched = end->is_unwatched && !crashed;
    outcome.is_unprovoked = end->unprovoked && outcome.result == TRY_PASSED;
    if ((crashed || end->timed_out) && advice == end->unprovoked)
        outcome.notice = NULL;
    if (crashed || end->timed_out)
        outcome.report = supervise_report(arena, end, crashed);
    return outcome;
}

struct try_outcome judge_failed_preparation(struct arena *arena, const struct execution *execution)
{
    struct try_outcome outcome = plain_outcome(execution);
    outcome.seconds = 0;
    outcome.trouble = MESSAGE(arena, "prepare-failed",
                              "--prepare failed with status {status:number}", outcome.exit_status);
    return outcome;
}
