#include "tool/commands/provoke/slowed.h"

#include "engine/base/text.h"
#include "tool/support/shell_status.h"

#include <regex.h>
#include <signal.h>

enum { TIMEOUT_STATUS = 124, TIMEOUT_MARGIN = 3, OUTPUT_END = 400 };

const struct report_process *failed_process(const struct report *report)
{
    return report && report->processes.count ? report->processes.items[0] : NULL;
}

// As a word of its own, so not in `conn->timeout`; or in an assertion on a timed wait.
static bool speaks_of_time(const char *text)
{
    static const char words[] =
        "(^|[^_>.[:alnum:]])(timed?[ -]?out|etimedout|deadline|watchdog|too (slow|long|late)|"
        "in time)($|[^_[:alnum:]])|(wait_for|wait_until|timedwait|timedlock|timedjoin_np) ?\\(";
    regex_t pattern;
    if (!text || regcomp(&pattern, words, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        return false;
    bool speaks = regexec(&pattern, text, 0, NULL, 0) == 0;
    regfree(&pattern);
    return speaks;
}

// A bad access is a bug however it came about. These are how a program gives up by choice.
static bool is_deliberate(const struct report_process *process)
{
    enum crash_kind kind = process && process->crash ? process->crash->kind : CRASH_ABORT;
    return kind == CRASH_ABORT || kind == CRASH_ASSERTION || kind == CRASH_PANIC ||
           kind == CRASH_UNCAUGHT_EXCEPTION || kind == CRASH_MATCHED_OUTPUT || kind == CRASH_KILLED;
}

static bool was_impatient(const struct pause_log *log, const struct report_process *process)
{
    vector_for_each (tid, &log->impatient)
        if (!process ||
            *tid == (process->threads.count ? process->threads.items[0].id : process->pid))
            return true;
    return false;
}

// After a lost wake-up a test times out too, but long after the pause.
static bool follows_pause_closely(const struct pause_log *log)
{
    vector_for_each (hold, &log->holds)
        if (hold->end == ENDED_WITH_RUN || log->end_time - hold->ended < log->seconds_paused)
            return true;
    return false;
}

bool try_was_spoilt(const struct try_outcome *outcome)
{
    return outcome->pauses->cut_transfer_short && outcome->result != TRY_PASSED &&
           (outcome->result == TRY_TIMED_OUT || is_deliberate(failed_process(outcome->report)));
}

bool try_was_slowed(const struct try_outcome *outcome, double usual_seconds, double timeout)
{
    const struct pause_log *log = outcome->pauses;
    const struct report_process *process = failed_process(outcome->report);
    const struct report_crash *crash = process ? process->crash : NULL;
    bool was_surveyed = log && log->survey && log->survey->traps > 0;
    if (!log || (!was_surveyed && !log->holds.count) || log->is_stuck ||
        outcome->result == TRY_PASSED)
        return false;
    if (outcome->result == TRY_TIMED_OUT)
        return (!crash || crash->kind != CRASH_DEADLOCK) &&
               (was_surveyed || usual_seconds == 0 ||
                (timeout > 0 && usual_seconds * TIMEOUT_MARGIN > timeout));
    // A program that copies its own code copies a survey's traps.
    if (was_surveyed && crash)
        return is_deliberate(process) || text_equal(crash->signal, "SIGTRAP");
    if (!is_deliberate(process) || (!was_surveyed && !follows_pause_closely(log)))
        return false;
    size_t length = strlen(outcome->output);
    return outcome->exit_status == TIMEOUT_STATUS ||
           outcome->exit_status == SHELL_SIGNAL_BASE + SIGALRM ||
           (crash && crash->kind == CRASH_KILLED) || was_impatient(log, process) ||
           speaks_of_time(crash ? crash->abort_message : NULL) ||
           speaks_of_time(outcome->output + length - min_u64(length, OUTPUT_END));
}
