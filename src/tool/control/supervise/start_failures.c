#include "tool/control/supervise/start_failures.h"

#include "engine/base/text.h"
#include "tool/control/supervise/dlopen_watch.h"
#include "tool/control/supervise/failed_exec.h"
#include "tool/control/supervise/findings.h"
#include "tool/control/supervise/refusal.h"
#include "tool/explain/bare_crash.h"
#include "tool/explain/load_failure.h"
#include "tool/support/must.h"
#include "tool/support/shell_status.h"

#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DIAGNOSIS_LIMIT = 256, // in a run, as each takes a few milliseconds
    START_COST = 8,        // in stops, of watching a new process
};

struct start_notes {
    bool has_execd;
    struct dlopen_watch *watch;     // or NULL
    struct report_process *failure; // of a child or from further down, which it may yet get over
    int child_status;               // of the latest child to fail
    bool has_forked_since;
};

static struct start_failures *failures_of(struct observer *observer)
{
    return CONTAINER_OF(observer, struct start_failures, observer);
}

static struct start_notes *notes_of(const struct observer *self, struct process *process)
{
    if (!process->notes[self->slot])
        process->notes[self->slot] = must(calloc(1, sizeof(struct start_notes)));
    return process->notes[self->slot];
}

static struct dlopen_watch *watch_of(const struct observer *self, const struct process *process)
{
    const struct start_notes *notes = process->notes[self->slot];
    return notes && !observers_have_withdrawn(process) ? notes->watch : NULL;
}

static void at_exec(struct observer *self, struct task *task)
{
    struct start_notes *notes = notes_of(self, task->process);
    notes->has_execd = true;
    if (!(task->process->traits & TRAIT_MAY_DLOPEN) ||
        !observer_begin_unasked(self, task, START_COST))
        return;
    notes->watch = must(calloc(1, sizeof *notes->watch));
    dlopen_watch_begin(self, notes->watch, task, &failures_of(self)->loader);
}

static void at_birth(struct observer *self, struct task *parent, struct task *child)
{
    struct start_notes *notes = notes_of(self, parent->process);
    struct dlopen_watch *watch = notes->watch;
    if (child->process == parent->process)
        return;
    notes->has_forked_since = true;
    if (!watch)
        return;
    if (!watch->words.is_final)
        watch->words.mention = MENTION_NONE;
    struct start_notes *heir = notes_of(self, child->process);
    if (!heir->watch && !heir->has_execd) {
        heir->watch = must(calloc(1, sizeof *heir->watch));
        dlopen_watch_inherit(heir->watch, watch);
    }
}

static void at_breakpoint(struct observer *self, struct task *task,
                          struct live_registers *registers, void *data)
{
    struct dlopen_watch *watch = watch_of(self, task->process);
    if (!watch)
        return;
    dlopen_watch_at_breakpoint(self, watch, task, registers);
    for (size_t i = 0; i < LOADER_SITES; i++)
        failures_of(self)->has_resting_sites |= watch->sites[i].rests;
}

static double at_time(struct observer *self)
{
    double pause = INFINITY;
    if (!failures_of(self)->has_resting_sites)
        return pause;
    tree_for_each_process (process, &self->session->tree)
        if (watch_of(self, process))
            pause = fmin(pause, dlopen_watch_wake(self, watch_of(self, process), process));
    failures_of(self)->has_resting_sites = isfinite(pause);
    return pause;
}

static void at_end(struct observer *self, struct task *task)
{
    struct start_notes *notes = task->process->notes[self->slot];
    if (!notes || task->process->task_count > 1)
        return;
    if (notes->watch)
        arena_release(&notes->watch->arena);
    free(notes->watch);
    free(notes);
    task->process->notes[self->slot] = NULL;
}

static bool may_diagnose(struct tracing *session, int tid)
{
    return session->start_failures.diagnoses++ < DIAGNOSIS_LIMIT && refusal_shares_our_root(tid);
}

static struct dlopen_cause cause_of(struct tracing *session, const struct dlopen_watch *watch,
                                    const struct kept_failure *failure, int tid)
{
    if (!failure || !failure->name || !may_diagnose(session, tid))
        return (struct dlopen_cause){0};
    return dlopen_watch_explain(session->arena, watch, failure, tid);
}

// The first advice is about the summary, which need not be said twice.
static void set_summary(struct report_process *report, const struct message *summary)
{
    report->crash->summary = summary;
    if (report->advice.count)
        report->advice.items[0].problem = summary;
}

static void mark_as_guess(struct arena *arena, struct report_process *report)
{
    const struct message *guess = MESSAGE(
        arena, "likely-cause", "probably because of this: {cause:message}", report->crash->summary);
    set_summary(report, message_uncertain_if(arena, guess, true));
}

static struct report_process *report_of(struct tracing *session, const struct task *task,
                                        struct dlopen_cause cause)
{
    SCRATCH_ARENA(scratch);
    if (!cause.summary)
        return NULL;
    struct report_process *report = bare_crash_report(
        session->arena,
        &(struct bare_crash){
            .pid = task->process->pid,
            .command = (const char *const *)proc_words(&scratch, task->tid, "cmdline").items,
            .kind = CRASH_LOAD_FAILURE,
            .summary = cause.summary});
    if (cause.problem)
        load_failure_add_problem(session->arena, report, cause.problem);
    set_summary(report, cause.summary);
    return report;
}

// A crash just after such a failure, as by an exception that carries dlerror's text.
static void at_report(struct observer *self, struct report_process *report)
{
    struct tracing *session = self->session;
    struct process *process = tree_find_process(&session->tree, report->pid);
    struct dlopen_watch *watch = process ? watch_of(self, process) : NULL;
    if (!watch || !report->crash ||
        !(report->crash->signal || report->crash->kind == CRASH_PANIC) ||
        report->crash->kind == CRASH_KILLED)
        return;
    struct dlopen_cause cause = cause_of(session, watch, dlopen_watch_conclude(watch, process),
                                         LIST_FIRST(&process->tasks)->tid);
    if (!cause.summary)
        return;
    findings_add_detail(session, report,
                        MESSAGE(session->arena, "after-failed-dlopen",
                                "just before, it could not load {cause:message}", cause.summary));
    if (cause.problem)
        load_failure_add_problem(session->arena, report, cause.problem);
}

void start_failures_observe(struct start_failures *failures)
{
    failures->observer = (struct observer){.is_unasked = true,
                                           .at_birth = at_birth,
                                           .at_exec = at_exec,
                                           .at_breakpoint = at_breakpoint,
                                           .at_report = at_report,
                                           .at_end = at_end,
                                           .at_time = at_time};
}

struct report_process *start_failures_missing_function(struct tracing *session,
                                                       const struct task *task)
{
    const struct observer *self = &session->start_failures.observer;
    struct dlopen_watch *watch = self->session ? watch_of(self, task->process) : NULL;
    if (!watch)
        return NULL;
    struct kept_failure failure = dlopen_watch_fatal_lookup(watch, task->tid);
    struct report_process *report =
        report_of(session, task, cause_of(session, watch, &failure, task->tid));
    if (report)
        report->crash->after_start = true;
    return report;
}

static struct report_process *report_failed_exec(struct tracing *session, const struct task *task,
                                                 int exit_status, bool has_execd)
{
    SCRATCH_ARENA(scratch);
    int pid = task->process->pid, tid = task->tid;
    struct failed_exec exec = failed_exec_find(&scratch, pid, tid, exit_status, has_execd);
    if (!exec.path || !may_diagnose(session, tid))
        return NULL;
    struct report_process *report = check_explain_refusal(
        session->arena, pid, exec.path, proc_words(&scratch, tid, "environ").items,
        proc_link(&scratch, tid, "cwd"));
    if (report && exec.is_guess)
        mark_as_guess(session->arena, report);
    return report;
}

// Whether a process fails because its child did. `has_said_so` is from its last words.
static bool passes_failure_on(const struct start_notes *notes, int tid, int exit_status,
                              bool has_said_so)
{
    SCRATCH_ARENA(scratch);
    const char *program = path_base_name(proc_link(&scratch, tid, "exe") ?: "");
    bool is_same = exit_status == notes->child_status;
    if (has_said_so || (is_same && exit_tells_of_exec(exit_status)))
        return true;
    if (notes->has_forked_since)
        return false;
    return word_is_listed(program, "cmake ctest gmake make ninja xargs") ||
           (is_same &&
            (program_is_shell(program) || word_is_listed(program, "flock time timeout") ||
             text_contains(program, "gcc") || text_contains(program, "g++")));
}

// A program that prints the error itself may go on, and then fail of something else in silence.
static bool is_surely_the_cause(const struct dlopen_watch *watch)
{
    const struct last_words *words = &watch->words;
    return words->mention != MENTION_VAGUE &&
           (words->is_final ||
            (words->is_in_trace && words->fd != STDOUT_FILENO && !watch->is_told_by_script));
}

static struct report_process *failure_of(struct tracing *session, struct task *task,
                                         int exit_status)
{
    struct start_notes *notes = notes_of(&session->start_failures.observer, task->process);
    const struct kept_failure *kept = watch_of(&session->start_failures.observer, task->process)
                                          ? dlopen_watch_conclude(notes->watch, task->process)
                                          : NULL;
    struct report_process *report =
        report_of(session, task, cause_of(session, notes->watch, kept, task->tid));
    if (report) {
        report->crash->in_dlopen = true;
        if (!is_surely_the_cause(notes->watch))
            mark_as_guess(session->arena, report);
        return report;
    }
    if (notes->failure && passes_failure_on(notes, task->tid, exit_status, kept && !kept->name))
        return notes->failure;
    // The command's own exec is explained by refusal.h.
    if (notes->child_status == exit_status ||
        (!notes->has_execd && task->process->pid == session->command.pid))
        return NULL;
    return report_failed_exec(session, task, exit_status, notes->has_execd);
}

void start_failures_at_end(struct tracing *session, struct task *task, int status)
{
    SCRATCH_ARENA(scratch);
    struct observer *self = &session->start_failures.observer;
    if (!self->session || status == 0)
        return;
    struct process *process = task->process;
    struct report_process *report = WIFEXITED(status) && !process->reported
                                        ? failure_of(session, task, WEXITSTATUS(status))
                                        : NULL;
    if (process->pid == session->command.pid) {
        if (report && findings_have_room(session))
            findings_add(session, report, ALWAYS_SHOWN);
        return;
    }
    bool may_matter =
        report || session->start_failures.diagnoses || WEXITSTATUS(status) >= EXIT_CANNOT_RUN;
    struct process *parent = may_matter ? tree_parent(&session->tree, process->pid) : NULL;
    if (!parent)
        return;
    struct start_notes *notes = notes_of(self, parent);
    if (!report && notes->failure && !notes->has_forked_since) // they ran side by side
        return;
    notes->failure = report;
    notes->child_status = shell_status(status);
    notes->has_forked_since = false;
    if (!report)
        return;
    if (!report->started_by)
        report->started_by = proc_name(session->arena, parent->pid);
    const char *name = report->pid == process->pid ? report->name : proc_name(&scratch, task->tid);
    if (notes->watch && name)
        dlopen_watch_expect(self, notes->watch, parent, name);
}
