#include "tool/control/supervise/expected.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/control/supervise/findings.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"

#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const double settle_timeout = 0.05; // seconds, for a parent to get from its fork to its wait

// By its program, since a script's process is named after the script.
static bool is_shell(struct arena *scratch, int pid)
{
    const char *program = proc_link(scratch, pid, "exe");
    return !program || word_is_listed(path_base_name(program),
                                      "sh ash bash busybox csh dash fish ksh mksh tcsh zsh make");
}

static const char *descriptor_target(struct arena *scratch, int pid, int fd)
{
    return proc_link(scratch, pid, arena_printf(scratch, "fd/%d", fd));
}

static bool shares_pipe(struct arena *scratch, int parent, int fd, int child)
{
    const char *pipe = descriptor_target(scratch, parent, fd);
    if (fd == STDIN_FILENO || !text_starts_with(pipe, "pipe:"))
        return false;
    id_list held = proc_descriptors(scratch, child);
    vector_for_each (each, &held)
        if (text_equal(descriptor_target(scratch, child, *each), pipe))
            return true;
    return false;
}

static bool polls_only_pipes(struct arena *scratch, int parent, const uint64_t *arguments,
                             int child)
{
    struct pollfd polled[3];
    size_t size = min_u64(arguments[1], COUNT(polled) + 1) * sizeof *polled;
    if (!size || size > sizeof polled || live_read(parent, arguments[0], polled, size) != size)
        return false;
    for (size_t i = 0; i < arguments[1]; i++)
        if (!shares_pipe(scratch, parent, polled[i].fd, child))
            return false;
    return true;
}

static size_t count_children(const struct tree *tree, const struct process *parent)
{
    size_t count = 0;
    tree_for_each_process (process, tree)
        count += tree_parent(tree, process->pid) == parent;
    return count;
}

static bool thread_awaits(const struct tree *tree, const struct task *task, int child,
                          double deadline)
{
    SCRATCH_ARENA(scratch);
    while (proc_state(task->tid) == 'R' && monotonic_seconds() < deadline)
        usleep(1000);
    struct proc_call call;
    if (!proc_system_call(task->tid, &call))
        return false;
    const uint64_t *arguments = call.arguments;
    int known_as = proc_inner_id(child) ?: child;
    switch (call.number) {
    case SYS_wait4:
        return (int)arguments[0] == known_as || ((int)arguments[0] == -1 && arguments[1] &&
                                                 count_children(tree, task->process) == 1);
    case SYS_waitid:
        return arguments[0] == P_PID && (int)arguments[1] == known_as;
    case SYS_read:
        return shares_pipe(&scratch, task->tid, (int)arguments[0], child);
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_ppoll:
        return polls_only_pipes(&scratch, task->tid, arguments, child);
    default:
        return false;
    }
}

static void at_report(struct observer *self, struct report_process *report)
{
    SCRATCH_ARENA(scratch);
    struct expectations *all = CONTAINER_OF(self, struct expectations, observer);
    const struct tree *tree = &self->session->tree;
    const struct process *parent = tree_parent(tree, report->pid);
    if (!parent || !report->crash->signal || report->crash->kind == CRASH_KILLED ||
        findings_are_passing(self->session) || is_shell(&scratch, parent->pid))
        return;
    double deadline = monotonic_seconds() + settle_timeout;
    process_for_each_task (task, parent) {
        if (thread_awaits(tree, task, report->pid, deadline)) {
            must_push(all->arena, &all->awaited,
                      (struct awaited_crash){.report = report, .parent = parent->pid});
            return;
        }
    }
}

static void at_stop(struct observer *self, struct task *task, int stop)
{
    unsigned long status;
    vector_for_each (each, &CONTAINER_OF(self, struct expectations, observer)->awaited)
        if (stop >> 8 == PTRACE_EVENT_EXIT && each->parent == task->process->pid &&
            ptrace(PTRACE_GETEVENTMSG, task->tid, NULL, &status) == 0)
            each->parent_succeeded = status == 0 && task->process->task_count == 1;
}

struct observer expected_observer(void)
{
    return (struct observer){.at_report = at_report, .at_stop = at_stop};
}

const struct awaited_crash *expected_find(const struct expectations *all,
                                          const struct report_process *report)
{
    vector_for_each (each, &all->awaited)
        if (each->report == report)
            return each;
    return NULL;
}
