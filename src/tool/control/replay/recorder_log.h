/* recorder_log.h: the recorder's state of one process, and how that is written to its recording. */
#pragma once

#include "tool/control/replay/recorder.h"
#include "tool/control/replay/system_calls.h"

// In seconds.
static const double shortest_checkpoint_gap = 0.05, pause_patience = 0.005;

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
    int64_t user_time; // when the open stretch was last found with its first registers; or -1
    bool has_spun;     // it has run since then
};

// The task must be about to run its own code. Without a forker there is no recording.
void log_begin(struct recorded_process *state, const struct task *task);

void log_checkpoint(struct recorded_process *state, const struct task *task,
                    struct checkpoint checkpoint);

void log_open_stretch(struct recorded_process *state, struct task *task,
                      struct recorded_thread *thread, struct cpu_state cpu);

// Whether the open stretch has run an instruction.
bool log_has_run(const struct recorded_process *state, const struct cpu_state *cpu);

void log_close_stretch(struct recorded_process *state, enum stretch_end end, struct cpu_state cpu,
                       int signal);
