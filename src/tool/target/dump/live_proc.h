/* live_proc.h: what /proc says about a process or a thread, which may be gone at any moment. */
#pragma once

#include "engine/arch/arch.h"
#include "engine/base/error.h"
#include "engine/base/vector.h"

struct proc_path {
    char text[96];
};
typedef VECTOR(int) id_list;
typedef VECTOR(char *) word_list;

// Fails unless /proc gives processes the ids that we know them by.
bool proc_check_mounted(struct error *err);

// "/proc/ID/NAME".
struct proc_path proc_path(int id, const char *name);

// "task/ID/NAME": some files speak of the whole process unless they are reached this way.
struct proc_path proc_own_file(int id, const char *name);

// The whole file with a NUL after it; empty if it cannot be read.
struct bytes proc_read(struct arena *arena, int id, const char *name);

// The words of "cmdline" or "environ". A NULL follows the last and is not counted.
word_list proc_words(struct arena *arena, int id, const char *name);

// Where "exe" or "cwd" leads, or NULL.
const char *proc_link(struct arena *arena, int id, const char *name);

// The kernel's short name, or NULL.
const char *proc_name(struct arena *arena, int id);

// A number in the status file, such as "PPid"; 0 if it is not there.
int proc_status_number(int id, const char *field);

// A process's or thread's ID in its own PID namespace; 0 if that is ours.
int proc_inner_id(int id);

// Whether a set in the status file, such as "SigCgt", holds the signal.
bool proc_status_has_signal(int id, const char *field, int signal);

// The letter that ps shows, such as 'S'; 0 if it is gone.
char proc_state(int id);

// The signals that it has handlers for, with bit 0 for signal 1.
uint64_t proc_caught_signals(int id);

// Likewise, with those that it ignores.
uint64_t proc_signals_with_actions(int id);

// Those that are pending for a thread or its process, and that it does not block.
uint64_t proc_deliverable_signals(int id);

// Where a thread that is not running stands. Its number is -1 outside a system call.
struct proc_call {
    long number;
    uint64_t arguments[CALL_ARGUMENTS], sp, pc;
};
bool proc_system_call(int id, struct proc_call *out);

// That of its program; ours if that cannot be read.
const struct arch *proc_arch(int id);

// Whether the thread is a zombie, or gone.
bool proc_has_exited(int id);

// Whether a signal has stopped it, with no tracer.
bool proc_is_stopped(int id);

// The main thread comes first.
id_list proc_threads(struct arena *arena, int pid);

id_list proc_descriptors(struct arena *arena, int id);
id_list proc_processes(struct arena *arena);

// Whether this process may trace any other.
bool proc_may_trace_all(void);

// Yama's ptrace_scope: 0 where it restricts nothing.
int proc_ptrace_scope(void);

// Says why attaching to `pid` failed with `code`, and what to do. Returns false.
bool proc_explain_denial(int pid, int code, struct error *err);
