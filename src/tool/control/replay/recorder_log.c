#include "tool/control/replay/recorder_log.h"

#include "tool/control/replay/unrepeatable.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

enum { LOG_LIMIT = 1 << 30 };

// The faults that follow a fork cost many times what it does. Gaps also grow with the run.
static const double fork_share = 40, gaps_so_far = 12;

void log_begin(struct recorded_process *state, const struct task *task)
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

void log_checkpoint(struct recorded_process *state, const struct task *task,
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
    state->next_checkpoint =
        checkpoint.time + fmax(fmax(shortest_checkpoint_gap, cost * fork_share),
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

void log_open_stretch(struct recorded_process *state, struct task *task,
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
    state->user_time = -1;
    state->has_spun = false;
    state->next_pause = monotonic_seconds() + (state->random ? 0 : pause_patience);
    thread->has_call = thread->needs_barrier = state->needs_barrier = false;
    if (is_barrier || monotonic_seconds() > state->next_checkpoint)
        log_checkpoint(
            state, task,
            (struct checkpoint){.cpu = cpu, .is_at_start = true, .is_barrier = is_barrier});
}

bool log_has_run(const struct recorded_process *state, const struct cpu_state *cpu)
{
    return cpu->call < 0 && (state->has_spun || cpu_hash(cpu) != state->start_hash);
}

void log_close_stretch(struct recorded_process *state, enum stretch_end end, struct cpu_state cpu,
                       int signal)
{
    struct run_stretch *stretch = state->open;
    if (end == END_AT_CALL)
        cpu_rewind_call(&cpu);
    else if (end == END_INTERRUPTED && !log_has_run(state, &cpu))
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
