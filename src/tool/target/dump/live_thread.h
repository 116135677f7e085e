/* live_thread.h: one traced thread: waiting for it to stop, and its registers once it has.
 *
 * A thread can be killed at any moment, so everything here may fail, and does so quietly. */
#pragma once

#include "engine/arch/arch.h"
#include "engine/unwind/snapshot.h"

#include <sys/ptrace.h>

// ptrace, for the requests whose last argument is a number.
long live_request(int request, int tid, long value);

// A stop is what waitid tells of it: a signal, with a PTRACE_EVENT_ in the second byte.
enum { STOP_GONE = -1, STOP_LATE = -2, STOP_AT_CALL = 0x85 };

// Waits until monotonic_seconds() passes the deadline. The stop stays there for waitpid to find.
int live_await_stop(int tid, double deadline);

// Lets a thread go from that stop, with the signal that it was about to get.
void live_detach(int tid, int stop);

struct live_registers {
    int tid;
    const struct arch *arch;
    uint8_t words[LARGEST_USER_REGS];
};

bool live_registers_read(int tid, struct live_registers *out);
bool live_registers_write(struct live_registers *registers);

uint64_t live_slot(const struct live_registers *registers, int slot);
void live_set_slot(struct live_registers *registers, int slot, uint64_t value);

uint64_t live_pc(const struct live_registers *registers);
void live_set_pc(struct live_registers *registers, uint64_t pc);
uint64_t live_sp(const struct live_registers *registers);

enum call_kind live_call(const struct live_registers *registers);
uint64_t live_argument(const struct live_registers *registers, unsigned index);

// At a STOP_AT_CALL: whether the call is yet to be made.
bool live_call_is_ahead(const struct live_registers *registers);

// The pc, or where it will be after a call that it has been moved back to make again.
uint64_t live_call_end(const struct live_registers *registers);

// Whether the thread was asleep in a call until a signal, or we, woke it.
bool live_was_waiting(const struct live_registers *registers);

// Calls such as epoll_wait fail with EINTR whenever a tracer wakes them. This has such a call made
// again, unless a signal handler runs first. False if the thread is in no such call.
bool live_restart_call(struct live_registers *registers);

// At the stop before a call: skips it, and goes back to its instruction.
void live_put_off_call(struct live_registers *registers);

// Fills in all but the name. `vectors` is where out->vectors will point.
void live_thread_state(const struct live_registers *registers, struct vectors *vectors,
                       struct thread_state *out);

// Reads what the thread itself could, and returns how much of it was there.
size_t live_read(int tid, uint64_t address, void *out, size_t size);

// Writes even where the thread itself could not.
bool live_write(int tid, uint64_t address, const void *bytes, size_t size);

// A word of the thread's own size; 0 if it cannot be read.
uint64_t live_read_word(const struct live_registers *registers, uint64_t address);
