#include "tool/control/supervise/tree.h"

#include "tool/control/supervise/traits.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct task *tree_find(const struct tree *tree, int tid)
{
    struct task *task = LIST_FIRST(&tree->buckets[tid % TREE_BUCKETS]);
    while (task && task->tid != tid)
        task = LIST_NEXT(task, in_bucket);
    return task;
}

struct process *tree_find_process(const struct tree *tree, int pid)
{
    struct task *task = tree_find(tree, pid);
    if (task)
        return task->process;
    tree_for_each_process (process, tree) // its main thread may have exited
        if (process->pid == pid)
            return process;
    return NULL;
}

struct process *tree_parent(const struct tree *tree, int pid)
{
    return tree_find_process(tree, proc_status_number(pid, "PPid"));
}

struct task *tree_add(struct tree *tree, struct process *process, int tid)
{
    if (!process) {
        process = must(calloc(1, sizeof *process));
        process->pid = tid;
        process->start_time = monotonic_seconds();
        LIST_INSERT_HEAD(&tree->processes, process, in_tree);
    }
    struct task *task = must(calloc(1, sizeof *task));
    task->tid = tid;
    task->process = process;
    LIST_INSERT_HEAD(&tree->buckets[tid % TREE_BUCKETS], task, in_bucket);
    LIST_INSERT_HEAD(&process->tasks, task, in_process);
    process->task_count++;
    return task;
}

static void inherit(struct process *child, const struct process *maker)
{
    child->panics.sites = maker->panics.sites;
    child->panics.text = maker->panics.text;
    child->breakpoints = breakpoints_inherit(maker->breakpoints, LIST_FIRST(&maker->tasks)->tid,
                                             child->pid, maker->task_count > 1);
    child->module_followers = maker->module_followers;
    child->code_count = maker->code_count;
    if (child->code_count)
        child->code = memcpy(must(calloc(child->code_count, sizeof *child->code)), maker->code,
                             child->code_count * sizeof *child->code);
}

static struct task *add_descendant(struct tree *tree, struct process *maker, int tid,
                                   bool is_thread)
{
    struct task *task = tree_add(tree, is_thread ? maker : NULL, tid);
    task->process->traits = maker ? maker->traits : 0;
    if (maker && !is_thread)
        inherit(task->process, maker);
    task->calls_to_follow = task->process->traits & TRAIT_TRACER ? TRACER_FORK_STOPS : 0;
    return task;
}

static bool is_thread_of(int pid, int tid)
{
    return syscall(SYS_tgkill, pid, tid, 0) == 0 || errno != ESRCH;
}

static bool is_still_traced(int tid)
{
    siginfo_t info;
    return waitid(P_PID, tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

struct task *tree_add_child(struct tree *tree, struct task *parent)
{
    unsigned long message;
    if (ptrace(PTRACE_GETEVENTMSG, parent->tid, NULL, &message) != 0)
        return NULL;
    int tid = (int)message;
    struct task *known = tree_find(tree, tid);
    if (known || !is_still_traced(tid))
        return known;
    return add_descendant(tree, parent->process, tid, is_thread_of(parent->process->pid, tid));
}

struct task *tree_adopt(struct tree *tree, int tid)
{
    bool is_thread = !is_thread_of(tid, tid);
    int maker = proc_status_number(tid, is_thread ? "Tgid" : "PPid");
    struct task *task = add_descendant(tree, tree_find_process(tree, maker), tid, is_thread);
    if (is_thread)
        task->process->pid = maker;
    return task;
}

void tree_remove(struct task *task)
{
    struct process *process = task->process;
    process->survived_faults += task->faults.survived;
    faults_clear(&task->faults);
    LIST_REMOVE(task, in_bucket);
    LIST_REMOVE(task, in_process);
    free(task);
    if (--process->task_count == 0) {
        LIST_REMOVE(process, in_tree);
        panics_clear(&process->panics);
        breakpoints_close(process->breakpoints);
        free(process->code);
        free(process);
    }
}

void tree_clear(struct tree *tree)
{
    for (size_t i = 0; i < TREE_BUCKETS; i++) {
        for (struct task *task = LIST_FIRST(&tree->buckets[i]), *next; task; task = next) {
            next = LIST_NEXT(task, in_bucket);
            tree_remove(task);
        }
    }
}

int task_await_stop(const struct task *task, double deadline)
{
    // One that is held leaves its stop when another thread's death kills it, and stops once more.
    bool is_there = task->is_held && ptrace(PTRACE_GETEVENTMSG, task->tid, 0, &(long){0}) == 0;
    return is_there ? 0 : live_await_stop(task->tid, deadline);
}

void task_interrupt(struct task *task)
{
    if (task->is_held)
        return;
    task->interrupted = true;
    live_request(PTRACE_INTERRUPT, task->tid, 0);
}

void process_interrupt(struct process *process, const struct task *current)
{
    process_for_each_task (task, process)
        if (task != current)
            task_interrupt(task);
}
