/* steps.h: a history, one instruction at a time and backwards.
 *
 * The few dozen instructions before a landmark are found by stepping forward from an earlier one,
 * which is put at the last call, return or turn of a loop. They are kept, so a second look is free.
 *
 * Whatever gives NULL may have done so because the history has failed. */
#pragma once

#include "tool/control/replay/search.h"

// The moment before an instruction.
struct replay_step {
    struct cpu_state cpu;
    size_t stretch;
    const struct dataflow *flow;   // NULL for the bare moment of a landmark
    const struct cpu_state *after; // likewise
    uint64_t addresses[FLOW_OPERANDS];
    uint64_t values[FLOW_OPERANDS]; // before it; of memory, the eight bytes there; 0 for a vector
    uint8_t overwritten[WIDEST_OPERAND], stored[WIDEST_OPERAND]; // the first of the bytes it writes
    struct replay_step *previous;                                // if that is known
    struct landmark *landmark;                                   // if there is one here
};

struct replay_step *step_at_landmark(struct replay_history *history, struct landmark *landmark);
struct landmark *step_landmark(struct replay_history *history, struct replay_step *step);

// The same moment with its instruction, which is not run, so there is no `after`.
struct replay_step *step_with_instruction(struct replay_history *history,
                                          struct landmark *landmark);

// The same, and it is run.
struct replay_step *step_from_landmark(struct replay_history *history, struct landmark *landmark);

// NULL at the start of a stretch.
struct replay_step *step_before(struct replay_history *history, struct replay_step *step);
bool step_before_is_known(const struct replay_step *step);

// From the start of a stretch: the moment at which its registers were last in use, which is before
// its thread's system call or interruption. NULL for a new thread or a signal handler.
struct replay_step *step_before_stretch(struct replay_history *history, struct replay_step *step);

// The index of the operand by which it writes any of those bytes, or -1.
int step_store_operand(const struct replay_step *step, uint64_t address, unsigned size);

// How many bytes an operand in memory covers.
uint64_t step_extent(const struct replay_step *step, int operand);

// The last write to any of the bytes before `step`. One by the kernel is a bare moment, at the
// start of a stretch. Of the query only `floor` and `is_hasty` are used.
struct replay_step *step_last_write(struct replay_history *history, struct replay_step *step,
                                    struct replay_trap bytes, struct hit_query query);

// Calls `visit` for each instruction of the function around an address, as a replica has it.
typedef void instruction_visitor(void *context, uint64_t address, const struct dataflow *flow);
bool steps_visit_function(struct replay_history *history, int pid, uint64_t address,
                          instruction_visitor *visit, void *context);
