/* faults.h: what became of each fault that a thread took.
 *
 * A fault is open from its signal until its handler is left. A handler is left by returning, which
 * retries the instruction or redirects the thread elsewhere, or by escaping with longjmp. While a
 * fault is open the thread's system calls are followed: sigreturn on that fault's own frame closes
 * it, and so does any call made from outside the handler's stack. After an escape the thread may be
 * as deep as the handler was, so in doubt its stack is unwound to look for the kernel's frame.
 *
 * Memory: a history owns its records; a zeroed one is empty. */
#pragma once

#include "tool/target/dump/live_image.h"
#include "tool/target/dump/live_thread.h"

enum fault_fate { FAULT_OPEN, FAULT_RETRIED, FAULT_REDIRECTED, FAULT_ESCAPED };
enum { NESTED_FAULT_LIMIT = 8 };

// The thread as it was at the fault.
struct fault_record {
    struct fault fault;
    enum fault_fate fate;
    double time;
    struct thread_state thread;
    struct vectors vectors;
    uint64_t pc, sp;
    uint64_t stack_address;
    uint8_t *stack;
    size_t stack_size;
    struct live_image *image; // the rest of the process then, or NULL
    bool is_retry;            // of the fault before it, whose image it takes over
    bool has_run_on;          // since then
    bool has_no_handler;      // known only of a fault that was due an image

    uint64_t frame;           // sp at the handler's first instruction; 0 until it gets there
    uint64_t alternate_stack; // its lowest address, if the handler runs on one
};

struct fault_history {
    struct fault_record *open[NESTED_FAULT_LIMIT]; // outermost first
    size_t open_count;
    struct fault_record *retried;  // the fault before this one, if it was retried
    struct fault_record *diverted; // the latest that was redirected or escaped
    double retried_at;
    size_t survived;  // how many have closed
    unsigned repeats; // of the very same fault, with nothing done in between
    unsigned calls_to_follow;
    bool entering_handler; // so the thread must stop again before it runs
};

// Whether a signal tells of a fault in the program, rather than asks it to end.
bool is_fault_signal(int signal);

// Saves a thread's registers and up to `stack_size` bytes of its stack, for a moment with no
// signal.
struct fault_record *fault_record_take(const struct live_registers *registers, size_t stack_size);
void fault_record_free(struct fault_record *record);

// Each is for one kind of stop. The first returns the new record, or NULL if it made none.
struct fault_record *faults_at_signal(struct fault_history *history,
                                      const struct live_registers *registers);
void faults_at_handler(struct fault_history *history, const struct live_registers *registers);
void faults_at_call(struct fault_history *history, const struct live_registers *registers);

// Closes the faults whose handlers the thread has left unseen. Call it before any verdict.
void faults_settle(struct fault_history *history, const struct live_registers *registers);

bool faults_need_calls(const struct fault_history *history);

// Whether the handler keeps returning to an instruction that keeps faulting.
bool faults_are_spinning(const struct fault_history *history);

void faults_clear(struct fault_history *history);
