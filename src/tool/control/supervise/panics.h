/* panics.h: what became of each panic that unwound in a Rust process.
 *
 * By the time that a panic ends a process, its stack is gone. So the thread is saved when the
 * unwinding begins, and the message when it is caught: by the program, or at last by the runtime.
 *
 * Memory: a watch owns its panics; a zeroed one is empty. */
#pragma once

#include "tool/control/supervise/breakpoints.h"
#include "tool/control/supervise/faults.h"

enum { KEPT_PANICS = 8 };
enum panic_fate { PANIC_UNWINDING, PANIC_CAUGHT, PANIC_ENDED_MAIN };

struct panic {
    struct fault_record *record;
    enum panic_fate fate;
    char *message;         // or NULL
    uint64_t payload[2];   // the Box<dyn Any>; zeroed once the program has dropped it
    uint64_t payload_head; // its first word, which the allocator overwrites then
};

struct panic_watch {
    bool is_rust, is_unwatched;
    struct breakpoints breakpoints;
    unsigned closes_to_follow;      // while the loader has yet to map the standard library
    struct panic kept[KEPT_PANICS]; // the latest, oldest first
    size_t kept_count, count;
    uint64_t own_catch_sp; // the outermost at which the main thread is known to catch its own
};

struct tracing;
struct task;

// Each is for one kind of stop.
void panics_at_exec(struct tracing *session, struct task *task);
void panics_at_close(struct tracing *session, struct task *task);
void panics_at_fork(struct tracing *session, const struct task *parent, const struct task *child);

// When it has started a thread.
void panics_spare_sigtrap(struct task *task);

// At a SIGTRAP. Returns whether it was ours, and so must be dropped.
bool panics_at_trap(struct task *task, struct live_registers *registers);

void panics_clear(struct panic_watch *watch);
