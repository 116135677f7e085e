/* panics.h: what became of each panic that unwound in a Rust process.
 *
 * By the time that a panic ends a process, its stack is gone. So the thread is saved when the
 * unwinding begins, and the message when it is caught: by the program, or at last by the runtime.
 *
 * Memory: a watch owns its panics; a zeroed one is empty. */
#pragma once

#include "tool/control/supervise/faults.h"
#include "tool/control/supervise/panic_sites.h"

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
    const struct panic_sites *sites; // that have breakpoints; or NULL
    uint64_t text;                   // the address that they count from
    unsigned closes_to_follow;       // while the loader has yet to map the standard library
    struct panic kept[KEPT_PANICS];  // the latest, oldest first
    size_t kept_count, count;
    uint64_t own_catch_sp; // the outermost at which the main thread is known to catch its own
};

struct observer;
struct tracing;
struct task;

// Each is for one kind of stop.
void panics_at_exec(struct tracing *session, struct task *task);
void panics_at_close(struct tracing *session, struct task *task);

// The owner of the breakpoints.
void panics_observe(struct observer *observer);

void panics_clear(struct panic_watch *watch);
