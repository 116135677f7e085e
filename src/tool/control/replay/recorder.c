#include "tool/control/replay/recorder.h"

#include "tool/control/replay/system_calls.h"
#include "tool/control/replay/tripwire.h"
#include "tool/control/replay/unrepeatable.h"
#include "tool/control/supervise/session.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/support/random.h"
#include "tool/target/dump/live_proc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

enum { LOG_LIMIT = 1 << 30, FIRST_RESTART = 512, LAST_RESTART = 516, PAUSE_TRIES = 40 };

// In seconds. Turns and the gaps between checkpoints also grow with the time that has passed.
static const double shortest_turn = 0.02, shuffled_turn = 0.002, shortest_gap = 0.05;
static const double retry_interval = 0.0002, patience = 0.005;
// The faults that follow a fork cost many times what it does.
static const double fork_share = 40, turns_so_far = 48, gaps_so_far = 12;

struct recorded_thread {
    struct cpu_state entry; // to its latest system call
    bool has_call;          // whose effects are yet to be logged
    bool is_in_kernel;      // it will stop again before it runs any of its own code
    bool will_restart;      // and will make the same call again, unless a handler runs
    bool needs_barrier;
    uint64_t ticket; // its place in the queue for a turn; 0 if we do not hold it
    int stop;
};

struct recorded_process {
    const struct observer *observer;
    struct recording *recording; // NULL until it begins
    struct recording *inherited; // its parent's, until then
    uint64_t gate;
    struct replica forker;
    struct call_context context;
    bool has_shared_memory, needs_barrier;

    struct task *turn;        // who has it, or NULL
    bool is_new_turn;         // it has not run yet
    struct run_stretch *open; // that is being run, or NULL
    uint64_t start_hash;      // of its registers
    struct cpu_state last;    // at the end of the stretch before
    uint64_t tickets, random; // the latest; the state of the shuffle
    size_t waiting;
    int exiting; // a thread whose last writes must be awaited; or 0
    double start_time, turn_end, next_checkpoint, next_pause;
    unsigned pause_tries;
};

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

static void begin(struct recorded_process *state, const struct task *task)
{
    state->forker = replica_make_forker(task->tid, state->gate);
    state->gate = 0;
    if (!state->forker.pid)
        return;
    state->recording = state->inherited ? state->inherited : recording_new(NULL);
    state->inherited = NULL;
    state->needs_barrier = true;
    state->start_time = monotonic_seconds();
}

static void lift_breakpoints(const struct observer *self, const struct process *process, int pid)
{
    int fd = process->breakpoints ? open(proc_path(pid, "mem").text, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    breakpoints_for_each (breakpoint, process->breakpoints) {
        if (breakpoint->is_planted)
            code_patch_undo(&breakpoint->patch, fd);
        for (size_t i = 0; i < BREAKPOINT_OWNERS; i++)
            if (breakpoint->owners[i].owner == self)
                unrepeatable_forbid(breakpoint->owners[i].data, fd, breakpoint->patch.address);
    }
    close(fd);
}

static void take_checkpoint(struct recorded_process *state, const struct task *task,
                            struct checkpoint checkpoint)
{
    SCRATCH_ARENA(scratch);
    double start = monotonic_seconds();
    bool is_shared = state->has_shared_memory;
    checkpoint.replica = replica_of_forker(state->forker, &is_shared);
    checkpoint.stretch = state->recording->stretches.count - 1;
    checkpoint.time = monotonic_seconds();
    state->context.spares_mprotect = is_shared;
    // By its size, since on a busy machine the time that it took says little.
    double cost = proc_status_number(task->tid, "RssAnon") * 1e-8;
    state->next_checkpoint = checkpoint.time + fmax(fmax(shortest_gap, cost * fork_share),
                                                    (start - state->start_time) / gaps_so_far);
    if (checkpoint.replica.pid) {
        cpu_write_extended(checkpoint.replica.pid, cpu_read_extended(&scratch, task->tid));
        lift_breakpoints(state->observer, task->process, checkpoint.replica.pid);
    }
    if (checkpoint.replica.pid || checkpoint.is_barrier)
        recording_add_checkpoint(state->recording, checkpoint);
}

static const struct cpu_state *keep(struct recording *recording, const struct cpu_state *cpu)
{
    recording->size += sizeof *cpu;
    return must(arena_copy(&recording->arena, cpu, sizeof *cpu));
}

static void start_log_afresh(struct recorded_process *state)
{
    recording_release(state->recording);
    state->recording = recording_new(NULL);
    state->recording->has_lost_start = state->needs_barrier = true;
}

static void open_stretch(struct recorded_process *state, struct task *task,
                         struct recorded_thread *thread, struct cpu_state cpu)
{
    if (state->recording->size > LOG_LIMIT)
        start_log_afresh(state);
    struct recording *recording = state->recording;
    size_t count = recording->stretches.count;
    bool goes_on = count && recording->stretches.items[count - 1]->tid == task->tid;
    struct run_stretch *stretch = must(arena_new(&recording->arena, struct run_stretch));
    *stretch = (struct run_stretch){.tid = task->tid,
                                    .call = thread->has_call ? (int)thread->entry.call : -1,
                                    .result = cpu.rax,
                                    .r11 = cpu.r11,
                                    .start_pc = cpu.pc,
                                    .start_sp = cpu.sp};
    state->context.tid = task->tid;
    bool is_barrier =
        (thread->has_call &&
         !system_call_log(recording, &state->context, &thread->entry, (int64_t)cpu.rax, stretch)) ||
        state->needs_barrier || thread->needs_barrier;
    cpu.call = -1;
    state->last.pc += CALL_INSTRUCTION_SIZE;
    state->last.rax = cpu.rax;
    if (!goes_on || is_barrier || cpu_hash(&state->last) != cpu_hash(&cpu) || cpu.rcx != cpu.pc) {
        stretch->cpu = keep(recording, &cpu);
        stretch->extended = is_barrier || (goes_on && !thread->has_call)
                                ? (struct bytes){0}
                                : cpu_read_extended(&recording->arena, task->tid);
    }
    recording->size += sizeof *stretch + stretch->extended.size;
    must_push(&recording->arena, &recording->stretches, stretch);
    state->open = stretch;
    state->start_hash = cpu_hash(&cpu);
    state->is_new_turn = false;
    state->pause_tries = 0;
    state->next_pause = monotonic_seconds() + (state->random ? 0 : patience);
    thread->has_call = thread->needs_barrier = state->needs_barrier = false;
    if (is_barrier || monotonic_seconds() > state->next_checkpoint)
        take_checkpoint(
            state, task,
            (struct checkpoint){.cpu = cpu, .is_at_start = true, .is_barrier = is_barrier});
}

static bool has_run(const struct recorded_process *state, const struct cpu_state *cpu)
{
    return cpu->call < 0 && cpu_hash(cpu) != state->start_hash;
}

static void close_stretch(struct recorded_process *state, enum stretch_end end,
                          struct cpu_state cpu, int signal)
{
    struct run_stretch *stretch = state->open;
    if (end == END_AT_CALL)
        cpu_rewind_call(&cpu);
    else if (end == END_INTERRUPTED && !has_run(state, &cpu))
        end = END_AT_ONCE;
    stretch->end = end;
    stretch->signal = signal;
    stretch->end_pc = cpu.pc;
    stretch->end_sp = cpu.sp;
    stretch->end_hash = cpu_hash(&cpu);
    stretch->end_cpu = end == END_INTERRUPTED ? keep(state->recording, &cpu) : NULL;
    state->needs_barrier |= signal || (end != END_AT_CALL && end != END_AT_FAULT);
    state->last = cpu;
    state->open = NULL;
}

static void at_unrepeatable(struct observer *self, struct task *task,
                            struct live_registers *registers, void *instruction)
{
    struct recorded_process *state = state_of(self, task->process);
    struct cpu_state cpu;
    if (!cpu_read(task->tid, &cpu))
        return;
    if (state && state->open && state->turn == task)
        close_stretch(state, END_AT_FAULT, cpu, 0);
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
        close_stretch(state, END_AT_CALL, *cpu, 0);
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
        close_stretch(state, END_INTERRUPTED, cpu, SIGTRAP);
    } else if (state->open && state->turn == task && stop != SIGTRAP && is_fault_signal(stop)) {
        close_stretch(state, is_own_fault(task->tid, stop) ? END_AT_FAULT : END_INTERRUPTED, cpu,
                      stop);
    }
}

// The thread runs a long way without a system call, and we have stopped it.
static void at_pause(struct recorded_process *state, struct task *task, struct cpu_state cpu)
{
    double now = monotonic_seconds();
    bool gives_way = state->waiting && now > state->turn_end;
    if (!has_run(state, &cpu) || (!gives_way && now < state->next_checkpoint))
        return;
    bool can_be_found = tripwire_fits(task->tid, cpu.pc);
    if (!can_be_found && ++state->pause_tries < PAUSE_TRIES)
        return;
    state->pause_tries = 0;
    if (gives_way)
        close_stretch(state, END_INTERRUPTED, cpu, 0);
    else if (can_be_found)
        take_checkpoint(state, task, (struct checkpoint){.cpu = cpu});
    else
        state->next_checkpoint = now + shortest_gap;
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
        close_stretch(state, END_INTERRUPTED, cpu, signal);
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
        begin(state, task);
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
        open_stretch(state, task, thread, cpu);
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
    return patience;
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
