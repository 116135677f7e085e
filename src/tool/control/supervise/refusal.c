#include "tool/control/supervise/refusal.h"

#include "tool/control/supervise/findings.h"
#include "tool/control/supervise/start_stack.h"
#include "tool/explain/load_failure.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/target/dump/live_proc.h"

#include <elf.h>
#include <errno.h>
#include <sys/wait.h>

enum { LOADER_SIZE_LIMIT = 1 << 20, EXIT_VERSION_MISSING = 1, EXIT_LIBRARY_MISSING = 127 };

static bool is_in_loader(int tid)
{
    struct live_registers registers;
    if (!live_registers_read(tid, &registers))
        return false;
    uint64_t loader = start_stack_auxv(tid, registers.arch, AT_BASE);
    return loader && live_pc(&registers) - loader < LOADER_SIZE_LIMIT;
}

bool refusal_shares_our_root(int tid)
{
    return paths_lead_to_same_file("/", proc_path(tid, "root").text);
}

static void add_refusal(struct tracing *session, struct report_process *report,
                        char *const *command)
{
    if (!report || !findings_have_room(session))
        return;
    report->command.count = 0;
    for (; *command; command++) {
        const char *word = must(arena_strdup(session->arena, *command));
        must_push(session->arena, &report->command, word);
    }
    findings_add(session, report, ALWAYS_SHOWN);
}

static void report_loader_exit(struct tracing *session, const struct task *task, int status)
{
    SCRATCH_ARENA(scratch);
    int tid = task->tid;
    if (status != W_EXITCODE(EXIT_VERSION_MISSING, 0) &&
        status != W_EXITCODE(EXIT_LIBRARY_MISSING, 0))
        return;
    if (task->process->reported || !is_in_loader(tid) || !refusal_shares_our_root(tid))
        return;
    const char *program = proc_link(&scratch, tid, "exe");
    if (!program)
        return;
    struct report_process *report = check_explain_refusal(
        session->arena, task->process->pid, program,
        proc_words(session->arena, tid, "environ").items, proc_link(session->arena, tid, "cwd"));
    if (!report && status == W_EXITCODE(EXIT_LIBRARY_MISSING, 0))
        report = start_failures_missing_function(session, task);
    task->process->reported |= report != NULL;
    if (report && report->crash->after_start) { // so there is a caller to show
        const struct report_process *seen = findings_as_is(session, task, 0);
        report->threads = seen->threads;
        report->modules = seen->modules;
        report->crash->frame = seen->crash->frame;
        report_sign(session->arena, report);
    }
    add_refusal(session, report, proc_words(&scratch, tid, "cmdline").items);
}

void refusal_at_exit(struct tracing *session, struct task *task, int status)
{
    report_loader_exit(session, task, status);
    start_failures_at_end(session, task, status);
}

void refusal_of_command(struct tracing *session, const struct launch_failure *failure)
{
    const struct supervise_options *options = session->options;
    if (failure->program &&
        (failure->code == ENOENT || failure->code == ENOEXEC || failure->code == ELIBBAD))
        add_refusal(session,
                    check_explain_refusal(session->arena, session->command.pid, failure->program,
                                          options->environment, options->folder),
                    options->argv);
}
