#include "tool/control/replay/recorder.h"

#include "tool/control/replay/recorder_log.h"
#include "tool/control/replay/tripwire.h"
#include "tool/control/replay/unrepeatable.h"
#include "tool/control/supervise/session.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/support/random.h"
#include "tool/target/dump/live_proc.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { FIRST_RESTART = 512, LAST_RESTART = 516, PAUSE_TRIES = 40 };

// In seconds. Turns also grow with the time that has passed.
static const double shortest_turn = 0.02, shuffled_turn = 0.002, retry_interval = 0.0002;
static const double turns_so_far = 48;

static struct recorded_process *state_of(const struct observer *self, const struct process *process)
{
    return process->notes[self->slot];
}

static struct recorded_thread *thread_of(const struct observer *self, struct task *task)
{
    if (!task->notes[self->slot])
        task->notes[self->slot] = must(calloc(1, sizeof(struct recorded_thread)));
    return task->notes[self->slot];
}

struct recording *recorder_recording_of(const struct run_recorder *recorder,
                                        const struct process *process)
{
    struct recorded_process *state = state_of(&recorder->observer, process);
    return state ? state->recording : NULL;
}

static struct recorded_process *add_state(struct observer *self, struct process *process,
                                          uint64_t gate)
{
    struct recorded_process *state = must(calloc(1, sizeof *state));
    state->observer = self;
    state->gate = gate;
    state->random = CONTAINER_OF(self, struct run_recorder, observer)->seed;
    return process->notes[self->slot] = state;
}

static void at_exec(struct observer *self, struct task *task)
{
    struct cpu_state cpu;
    uint64_t gate = cpu_read(task->tid, &cpu) ? replica_prepare_program(task->tid) : 0;
    if (!gate)
        return;
    add_state(self, task->process, gate);
    observer_follow_modules(self, task);
}

static void at_module(struct observer *self, struct task *task,
                      const struct observed_module *module)
{
    static struct { // for all the runs of a command
        struct arena arena;
        struct map unrepeatables;
    } files;
    struct recorded_process *state = state_of(self, task->process);
    const unrepeatables *all = unrepeatables_of(&files.arena, &files.unrepeatables, module);
    vector_for_each (each, all)
        observer_break_at(self, task->process, module->bias + each->offset, each);
    if (state && all->count)
        state->needs_barrier = true;
}

// A vforked child shares its parent's memory, and does little but exec.
static void at_birth(struct observer *self, struct task *parent, struct task *child)
{
    const struct recorded_process *maker = state_of(self, parent->process);
    if (!maker || !maker->recording || child->process == parent->process ||
        thread_of(self, parent)->stop >> 8 != PTRACE_EVENT_FORK)
        return;
    struct recorded_process *state = add_state(self, child->process, maker->forker.gate);
    state->inherited = recording_new(maker->recording);
    state->has_shared_memory = maker->has_shared_memory;
    state->context.brk = maker->context.brk;
}

static void at_unrepeatable(struct observer *self, struct task *task,
                            struct live_registers *registers, void *instruction)
{
    struct recorded_process *state = state_of(self, task->process);
    struct cpu_state cpu;
    if (!cpu_read(task->tid, &cpu))
        return;
    if (state && state->open && state->turn == task)
        log_close_stretch(state, END_AT_FAULT, cpu, 0);
    unrepeatable_carry_out(instruction, &cpu);
    cpu_write(task->tid, &cpu);
    live_registers_read(task->tid, registers);
}

static void give_turn(struct recorded_process *state, struct task *task)
{
    double now = monotonic_seconds();
    double length = fmax(state->random ? shuffled_turn : shortest_turn,
                         (now - state->start_time) / turns_so_far);
    state->turn = task;
    state->is_new_turn = true;
    state->turn_end =
        now + (state->random ? length * (double)(random_next(&state->random) % 256) / 256 : length);
}

static void pass_turn(struct observer *self, struct process *process)
{
    struct recorded_process *state = state_of(self, process);
    struct task *next = NULL;
    state->turn = NULL;
    if (!state->waiting || state->exiting)
        return;
    process_for_each_task (task, process) {
        uint64_t ticket = thread_of(self, task)->ticket;
        if (ticket && (!next || ticket < thread_of(self, next)->ticket))
            next = task;
    }
    if (!next)
        return;
    thread_of(self, next)->ticket = 0;
    state->waiting--;
    if (next->holds == 1)
        give_turn(state, next);
    observer_let_go(self, next);
    if (!state->turn)
        pass_turn(self, process);
}

static void queue(struct recorded_process *state, struct task *task, struct recorded_thread *thread)
{
    if (thread->ticket)
        return;
    thread->ticket = ++state->tickets + (state->random ? random_next(&state->random) % 4 : 0);
    state->waiting++;
    observer_hold(task);
}

static bool will_restart(const struct cpu_state *cpu)
{
    return cpu->call >= 0 && -cpu->rax >= FIRST_RESTART && -cpu->rax <= LAST_RESTART;
}

static void before_call(struct observer *self, struct task *task, struct cpu_state *cpu)
{
    struct recorded_process *state = state_of(self, task->process);
    struct recorded_thread *thread = thread_of(self, task);
    enum system_call_role role = system_call_role(cpu);
    if (!thread->is_in_kernel) // or else it is the same call again
        thread->entry = *cpu;
    thread->has_call = thread->is_in_kernel = true;
    state->has_shared_memory |= system_call_shares_memory(cpu);
    if (state->open && state->turn == task)
        log_close_stretch(state, END_AT_CALL, *cpu, 0);
    if (role == ROLE_REGISTERS_RSEQ) { // the kernel would write to memory at any time
        cpu->call = -1;
        cpu_write(task->tid, cpu);
    }
    if (role == ROLE_MAY_BLOCK && state->turn == task)
        pass_turn(self, task->process);
}

static bool is_own_fault(int tid, int stop)
{
    siginfo_t info;
    return stop != SIGTRAP && stop != SIGSYS && is_fault_signal(stop) &&
           ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) == 0 && info.si_code > 0;
}

// A panic may prove to be the crash, long after it has unwound.
static bool is_at_panic_site(const struct observer *self, const struct task *task,
                             struct cpu_state *cpu)
{
    const struct breakpoint *breakpoint = breakpoints_find(task->process->breakpoints, cpu->pc - 1);
    for (size_t i = 0; breakpoint && i < BREAKPOINT_OWNERS; i++) {
        if (breakpoint->owners[i].owner == &self->session->panic_observer) {
            cpu->pc--;
            return true;
        }
    }
    return false;
}

static void at_stop(struct observer *self, struct task *task, int stop)
{
    struct recorded_process *state = state_of(self, task->process);
    struct recorded_thread *thread = thread_of(self, task);
    struct cpu_state cpu;
    thread->stop = stop;
    if (!state || stop >> 8 || !cpu_read(task->tid, &cpu))
        return;
    bool is_entry = cpu.rax == (uint64_t)-ENOSYS && cpu.call >= 0 &&
                    (!thread->is_in_kernel || thread->will_restart);
    if (stop == STOP_AT_CALL && is_entry) {
        before_call(self, task, &cpu);
        thread->will_restart = false;
    } else if (stop == STOP_AT_CALL) {
        thread->is_in_kernel = thread->will_restart = will_restart(&cpu);
    } else if (state->open && state->turn == task && stop == SIGTRAP &&
               is_at_panic_site(self, task, &cpu)) {
        log_close_stretch(state, END_INTERRUPTED, cpu, SIGTRAP);
    } else if (state->open && state->turn == task && stop != SIGTRAP && is_fault_signal(stop)) {
        log_close_stretch(state, is_own_fault(task->tid, stop) ? END_AT_FAULT : END_INTERRUPTED,
                          cpu, stop);
    }
}

// In nanoseconds, of a whole process.
static int64_t user_time(int pid)
{
    enum { CLOCK_KIND = 3, USER_ONLY = 1 }; // in the id of a process's clock
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime((clock & ~CLOCK_KIND) | USER_ONLY, &used);
    return used.tv_sec * INT64_C(1000000000) + used.tv_nsec;
}

// A spin-wait may be stopped at the same instruction every time, with the registers that it began
// with. Only its time tells it from a thread that has not been scheduled.
static void notice_spinning(struct recorded_process *state, const struct task *task)
{
    int64_t used = user_time(task->process->pid);
    state->has_spun = state->user_time >= 0 && used > state->user_time;
    state->user_time = used;
}

// The thread runs a long way without a system call, and we have stopped it.
static void at_pause(struct recorded_process *state, struct task *task, struct cpu_state cpu)
{
    double now = monotonic_seconds();
    bool gives_way = state->waiting && now > state->turn_end;
    if (!log_has_run(state, &cpu))
        notice_spinning(state, task);
    if (!log_has_run(state, &cpu) || (!gives_way && now < state->next_checkpoint))
        return;
    bool can_be_found = tripwire_fits(task->tid, cpu.pc);
    if (!can_be_found && ++state->pause_tries < PAUSE_TRIES)
        return;
    state->pause_tries = 0;
    if (gives_way)
        log_close_stretch(state, END_INTERRUPTED, cpu, 0);
    else if (can_be_found)
        log_checkpoint(state, task, (struct checkpoint){.cpu = cpu});
    else
        state->next_checkpoint = now + shortest_checkpoint_gap;
}

// Ends the stretch of the thread that has the turn, if it cannot simply go on.
static void interrupt_stretch(struct recorded_process *state, struct task *task,
                              struct recorded_thread *thread, bool is_handled, int signal)
{
    struct cpu_state cpu;
    if (!cpu_read(task->tid, &cpu))
        return;
    if (will_restart(&cpu)) // the supervisor has had an interrupted call made again
        thread->is_in_kernel = thread->will_restart = thread->has_call = true;
    if (is_handled || signal == SIGTRAP || task->holds || thread->is_in_kernel)
        log_close_stretch(state, END_INTERRUPTED, cpu, signal);
    else if (thread->stop >> 8 == PTRACE_EVENT_STOP)
        at_pause(state, task, cpu);
}

static void before_resume(struct observer *self, struct task *task, int signal)
{
    struct recorded_process *state = state_of(self, task->process);
    struct recorded_thread *thread = thread_of(self, task);
    if (!state)
        return;
    if (state->gate && !thread->is_in_kernel && !signal && !task->holds &&
        task->process->task_count == 1 &&
        (state->inherited || system_call_role(&thread->entry) == ROLE_SETS_THREAD_POINTER))
        log_begin(state, task);
    if (state->gate || state->recording)
        task->calls_to_follow = UINT_MAX;
    if (!state->recording)
        return;
    bool is_new_turn = state->turn == task && state->is_new_turn;
    bool is_handled = signal && proc_status_has_signal(task->tid, "SigCgt", signal);
    if (state->open && state->turn == task)
        interrupt_stretch(state, task, thread, is_handled, signal);
    if (is_handled) { // it stops again at the handler's first instruction
        thread->is_in_kernel = thread->will_restart = thread->has_call = false;
        thread->needs_barrier = true;
        task_interrupt(task);
    }
    bool is_fatal = !is_handled && is_fault_signal(signal) &&
                    !proc_status_has_signal(task->tid, "SigIgn", signal);
    if (thread->will_restart && state->turn == task)
        pass_turn(self, task->process);
    if (is_handled || is_fatal || thread->is_in_kernel || (state->open && state->turn == task))
        return;
    // What a quick call has done to the mappings must be logged before another thread runs.
    bool has_mapped = thread->has_call && system_call_role(&thread->entry) == ROLE_MAPS;
    if (state->turn == task &&
        (task->holds || (state->waiting && !has_mapped && monotonic_seconds() > state->turn_end &&
                         !is_new_turn))) {
        state->needs_barrier |= has_mapped;
        if (!task->holds)
            queue(state, task, thread);
        pass_turn(self, task->process);
    }
    struct cpu_state cpu;
    if (task->holds || !cpu_read(task->tid, &cpu))
        return;
    if (!state->turn && !state->exiting)
        give_turn(state, task);
    if (state->turn == task)
        log_open_stretch(state, task, thread, cpu);
    else
        queue(state, task, thread);
}

static void at_end(struct observer *self, struct task *task)
{
    struct recorded_process *state = state_of(self, task->process);
    struct recorded_thread *thread = thread_of(self, task);
    if (state && state->turn == task) {
        // The kernel has yet to clear the word that a joiner waits on. If the whole process is
        // ending, nobody gets another turn.
        state->exiting = task->tid;
        state->turn = NULL;
        state->open = NULL;
        state->needs_barrier = true;
    }
    if (state)
        state->waiting -= thread->ticket != 0;
    free(thread);
    task->notes[self->slot] = NULL;
    if (!state || task->process->task_count > 1)
        return;
    recording_release(state->recording);
    recording_release(state->inherited);
    replica_end(&state->forker);
    free(state);
    task->process->notes[self->slot] = NULL;
}

static double tend(struct observer *self, struct process *process, double now)
{
    struct recorded_process *state = state_of(self, process);
    if (state->exiting) {
        if (!proc_has_exited(state->exiting))
            return retry_interval;
        state->exiting = 0;
        pass_turn(self, process);
    }
    if (!state->open)
        return INFINITY;
    double due = fmin(state->next_checkpoint, state->waiting ? state->turn_end : INFINITY);
    due = fmax(due, state->next_pause);
    if (now < due)
        return due - now;
    if (!state->turn->interrupted)
        task_interrupt(state->turn);
    state->next_pause = now + retry_interval;
    return pause_patience;
}

static double at_time(struct observer *self)
{
    double pause = INFINITY, now = monotonic_seconds();
    tree_for_each_process (process, &self->session->tree)
        if (state_of(self, process))
            pause = fmin(pause, tend(self, process, now));
    return pause;
}

void recorder_begin(struct run_recorder *recorder, uint64_t seed)
{
    *recorder = (struct run_recorder){
        .observer = {.at_birth = at_birth,
                     .at_exec = at_exec,
                     .at_module = at_module,
                     .at_breakpoint = at_unrepeatable,
                     .at_stop = at_stop,
                     .before_resume = before_resume,
                     .at_end = at_end,
                     .at_time = at_time},
        .seed = seed,
    };
}
