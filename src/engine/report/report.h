/* report.h: what Inquest found out, as plain data that every format renders.
 *
 * The model holds no reference to a target, so it outlives one and can be saved and read back.
 * NULL, or 0 where a field says so, is "not known", and is left out of the output.
 *
 * Memory: one arena owns it all. Signals: safe. */
#pragma once

#include "engine/base/message.h"
#include "engine/module/label.h"
#include "engine/module/owner.h"
#include "engine/unwind/frame.h"
#include "engine/value/report_value.h"

enum { NO_MODULE = -1, NO_FRAME = -1 };

#define CRASH_KINDS(X)                                                                             \
    X(OTHER, "other", "fatal signal")                                                              \
    X(NULL_DEREFERENCE, "null-dereference", "null pointer dereference")                            \
    X(BAD_ACCESS, "bad-access", "bad memory access")                                               \
    X(BAD_JUMP, "bad-jump", "jump to a bad address")                                               \
    X(STACK_OVERFLOW, "stack-overflow", "stack overflow")                                          \
    X(STACK_SMASH, "stack-smash", "smashed stack")                                                 \
    X(HEAP_OVERFLOW, "heap-overflow", "heap overflow")                                             \
    X(HEAP_UNDERFLOW, "heap-underflow", "heap underflow")                                          \
    X(USE_AFTER_FREE, "use-after-free", "use after free")                                          \
    X(DOUBLE_FREE, "double-free", "double free")                                                   \
    X(INVALID_FREE, "invalid-free", "invalid free")                                                \
    X(HEAP_CORRUPTION, "heap-corruption", "heap corruption")                                       \
    X(ASSERTION, "assertion", "failed assertion")                                                  \
    X(UNCAUGHT_EXCEPTION, "uncaught-exception", "uncaught exception")                              \
    X(PANIC, "panic", "panic")                                                                     \
    X(ABORT, "abort", "abort")                                                                     \
    X(ILLEGAL_INSTRUCTION, "illegal-instruction", "illegal instruction")                           \
    X(ARITHMETIC, "arithmetic", "arithmetic error")                                                \
    X(BUS_ERROR, "bus-error", "bus error")                                                         \
    X(HANG, "hang", "hang")                                                                        \
    X(DEADLOCK, "deadlock", "deadlock")                                                            \
    X(KILLED, "killed", "killed")                                                                  \
    X(LOAD_FAILURE, "load-failure", "cannot be loaded")                                            \
    X(MATCHED_OUTPUT, "matched-output", "its output matched")                                      \
    X(INTERNAL_ERROR, "internal-error", "internal compiler error")                                 \
    X(SANITIZER, "sanitizer-report", "a sanitizer's report")

enum crash_kind {
#define X(constant, id, title) CRASH_##constant,
    CRASH_KINDS(X)
#undef X
};

const char *crash_kind_id(enum crash_kind kind);    // for JSON
const char *crash_kind_title(enum crash_kind kind); // for people

// "SIGSEGV"; one that has no name is "SIG34".
const char *signal_name(struct arena *arena, int signal);

struct report_frame {
    uint64_t address;
    uint64_t offset; // within the module's file, if module_index is not NO_MODULE
    int module_index;
    bool return_address; // so the call lies just before `address`
    bool has_address;    // a redacted report has none that may be data
    bool inlined;
    bool signal_handler; // the kernel's frame between a handler and what it interrupted
    bool unverified;     // its names come from a file that may be another build's or process's
    bool line_uncertain; // it may be that of a statement nearby
    const char *function;
    const char *label;       // a better name for people, where the debug info has one
    const char *merged_with; // the linker made these functions one, and any may have run
    const char *runtime;     // of a managed frame
    const char *mode;        // how its runtime ran it: "interpreted" or "compiled"
    const char *file;
    unsigned line, column; // or 0
    enum trust trust;
    report_values args, locals;
};

// Frames [start, start + length) stand for `count` turns of themselves.
struct report_cycle {
    size_t start, length, count;
};

enum thread_activity { THREAD_UNKNOWN, THREAD_RUNNING, THREAD_SLEEPING, THREAD_BLOCKED };

enum wait_kind {
    WAIT_NONE,
    WAIT_MUTEX,
    WAIT_RWLOCK,
    WAIT_ONCE,
    WAIT_GIL,
    WAIT_FILE_LOCK,
    WAIT_THREAD,
    WAIT_PROCESS,
    WAIT_CONDITION,
    WAIT_DESCRIPTOR,
};

static inline bool wait_is_for_lock(enum wait_kind kind)
{
    return kind >= WAIT_MUTEX && kind <= WAIT_FILE_LOCK;
}

// Whether it is how a thread with nothing to do waits.
static inline bool wait_may_be_idle(enum wait_kind kind)
{
    return kind >= WAIT_PROCESS;
}

struct report_thread {
    int id;
    const char *name;
    const char *stop_reason;         // why the stack ends where it does
    const struct message *waits_for; // such as a lock, and who holds it
    enum wait_kind wait_kind;
    enum thread_activity state;
    unsigned cpu_percent; // if it was watched and never slept; or 0
    VECTOR(struct report_frame) frames;
    VECTOR(struct report_cycle) cycles;
    size_t omitted_at, omitted_count; // frames left out, past the limit, before this index
    report_values registers;
};
typedef VECTOR(struct report_thread) report_threads;

struct report_module {
    const char *path;
    uint64_t base;
    const char *build_id;
    const char *symbols; // "dwarf", "symtab", "dynsym" or "none"; NULL if no frame needed them
};

struct report_mapping {
    uint64_t start, end, offset;
    const char *access, *path;
};

struct report_source_line {
    unsigned number;
    const char *text;
};
typedef VECTOR(struct report_source_line) report_source_lines;

// The lines around a place that frames of the user's code have.
struct report_excerpt {
    const char *file; // as those frames have it
    unsigned line;
    report_source_lines lines;
};

// A call that was recorded before the crash. Those of the guard heap have no arguments.
struct report_heap_call {
    const char *function; // such as "calloc"; or NULL
    struct report_thread thread;
};

// The block of the guard heap that was misused.
struct report_block {
    uint64_t address, size;
    bool has_size;
    const char *access;   // "read", "write" or "free"
    uint64_t access_size; // or 0
    int64_t offset;       // of the access, from the block's start
    uint64_t distance;    // of the access, past the block's end or before its start
    const char *found_at; // "access"; or by a canary, at "free", "reuse", "exit" or "exec"
    struct report_heap_call *allocated, *freed;
};

// How much of one of a process's heaps was guarded.
struct report_coverage {
    int pid;
    const char *name;      // the process's
    const char *allocator; // "malloc", or another's name
    const char *method;    // "madvise" or "mprotect"; NULL, with no counts, if it was not guarded
    uint64_t blocks, guarded_blocks;
    const struct message *reason; // why not all were
};
typedef VECTOR(struct report_coverage) report_coverages;

struct report_heap_pointer {
    const char *expression;
    const char *function; // in whose frame it holds; NULL for a global
    uint64_t offset;      // into the block
};

struct report_heap_block {
    uint64_t address;  // 0 for no block
    uint64_t size;     // that may be used, or 0
    const char *state; // "in-use", "freed" or "top"
    VECTOR(struct report_heap_pointer) pointers;
};

// One finding of the walk of glibc's heap.
struct report_heap_damage {
    enum crash_kind kind;
    bool uncertain;
    uint64_t freed;    // the pointer that should not have been, or 0
    uint64_t address;  // of the overwritten word, or 0
    const char *bytes; // there, in hex
    struct report_heap_block block, neighbour;
};

enum origin_kind {
    ORIGIN_RETURNED,
    ORIGIN_ASSIGNED,
    ORIGIN_COMPUTED,
    ORIGIN_OVERWRITTEN,
    ORIGIN_INPUT,
    ORIGIN_FREED,
    ORIGIN_DEAD_FRAME,
    ORIGIN_NEVER_SET,
};

// One step of a bad value's way to the crash.
struct report_link {
    const struct message *what;
    const char *variable; // that then held it
    const char *function, *file;
    unsigned line;
    int thread;
};

// Where the bad value came from, as a replay has shown.
struct report_origin {
    bool has_kind; // or else it was not found, and there is at most the end of the chain
    enum origin_kind kind;
    const char *function, *file;
    unsigned line;
    bool uncertain;
    const struct message *summary;
    const struct message *incomplete; // why the search stopped short; or NULL
    struct report_thread thread;      // at that moment
    int frame;                        // of those, the one that is named; or NO_FRAME
    report_source_lines source;
    VECTOR(struct report_link) chain; // in order of time
    size_t replays;
};

struct report_crash {
    const char *signal; // NULL for a hang, or a panic that ended in an exit
    bool has_address;
    uint64_t address;
    enum crash_kind kind;
    int frame;                     // of the first thread: the one that faulted, or NO_FRAME
    bool after_start;              // a load failure that came at a function's first call
    bool in_dlopen;                // or one that came when it opened a library
    const struct message *summary; // the first finding: the cause in one line
    message_list details;          // the others
    const char *abort_message;     // glibc's last words
    const char *instruction;
    const char *signature, *signature_basis;
    int source_frame; // whose lines `source` holds
    report_source_lines source;
    const char *source_path;         // where they were found, if that is under a --source-dir
    report_values variables;         // that the line uses, and the object that holds a bad pointer
    struct report_heap_call *thrown; // the exception, if that stack has since been unwound
    struct report_origin *origin;    // from `inquest why`; or NULL
    struct report_block *block;
    VECTOR(struct report_heap_damage) heap_damage;
};

struct report_advice {
    const char *id; // stable
    const struct message *problem, *remedy;
    int module_index; // the one that it is about, or NO_MODULE
};

// The answer to one --print.
struct report_printed {
    const char *expression, *type;
    struct report_value value;
    const struct message *error; // in the stead of a value
    bool has_size, has_frame;
    uint64_t size;        // of a container, in elements
    size_t frame;         // the number of the frame whose variable it used
    const char *function; // of that frame
};

struct report_process {
    int pid;
    const char *name;       // what to call it in a sentence
    const char *started_by; // its parent's name
    text_list command;
    const char *arch;
    struct report_crash *crash; // NULL for a process that is merely looked at
    report_threads threads;
    report_threads goroutines; // those that are on no thread
    VECTOR(struct report_module) modules;
    VECTOR(struct report_mapping) mappings;
    VECTOR(struct report_excerpt) excerpts;
    VECTOR(struct report_printed) printed;
    message_list incomplete;
    VECTOR(struct report_advice) advice;
    report_coverages guard;
};

// The one command that would help most. An answer ends with it.
struct next_step {
    const struct message *purpose; // advice whose problem this is need not be shown as well
    const char *command;           // as a shell takes it
};

struct report {
    const char *tool_version, *redacted, *time;
    const char *os, *kernel, *cpu;
    size_t runs; // of the command, by `inquest why`; or 0
    VECTOR(struct report_process *) processes;
    VECTOR(struct report_advice) advice; // about the whole run rather than one process
    report_coverages guard;              // of every process of a guarded run
    struct next_step *next_step;         // or NULL
};

// Starts a report with this version, this machine and a time (0 for now).
void report_init(struct arena *arena, struct report *report, int64_t when);

// Advice that is about no module, and has the id of its problem. `remedy` may be NULL.
static inline struct report_advice advice_of(const struct message *problem,
                                             const struct message *remedy)
{
    return (struct report_advice){
        .id = problem->kind->id, .problem = problem, .remedy = remedy, .module_index = NO_MODULE};
}

// Whether the step, which may be NULL, says all that the advice does.
static inline bool next_step_covers(const struct next_step *step,
                                    const struct report_advice *advice)
{
    return step && message_equal(step->purpose, advice->problem);
}

// A crash that names no frame yet. NULL when out of memory.
struct report_crash *report_crash_new(struct arena *arena, enum crash_kind kind);

// How many frames lie inside this one, with recursion unfolded.
size_t report_frame_number(const struct report_thread *thread, size_t index);

// Each gives NULL if there is none.
const struct report_cycle *report_longest_cycle(const struct report_thread *thread);
const struct report_cycle *report_cycle_holding(const struct report_thread *thread, size_t index);
const struct report_module *report_frame_module(const struct report_process *process,
                                                const struct report_frame *frame);
const struct report_excerpt *report_frame_excerpt(const struct report_process *process,
                                                  const struct report_frame *frame);

// What to call the frame's function before a person; NULL if it has no name.
const char *report_frame_label(struct arena *arena, const struct report_frame *frame,
                               enum label_length length);

// The frame of main, outside which there is only start-up code; or NULL.
const struct report_frame *report_main_frame(const struct report_thread *thread);

// Whether a frame is in the C or C++ runtime, as signatures see it.
bool report_frame_is_system(const struct report_process *process, const struct report_frame *frame);

enum code_owner report_frame_owner(const struct report_process *process,
                                   const struct report_frame *frame);

// Whether it is anyone's but the user's.
static inline bool report_frame_is_library(const struct report_process *process,
                                           const struct report_frame *frame)
{
    return report_frame_owner(process, frame) != OWNER_USER;
}

// The innermost frame from index `first` on that is the user's, or else the innermost of the next
// best owner. NULL if all are the runtime's.
const struct report_frame *report_first_own_frame(const struct report_process *process,
                                                  const struct report_thread *thread, size_t first);

// The crashed thread's frame that best tells where the bug is: the innermost that is no
// library's, or the recursion's if the stack overflowed. NULL if there is none.
const struct report_frame *report_own_frame(const struct report_process *process);

// The last step in making a process's report, taken once by its maker. The signature comes from the
// crash's fields and the first thread's frames, never from a finding's words, so a saved report
// signs alike. Does nothing without a crash.
void report_sign(struct arena *arena, struct report_process *process);

// Whether an earlier release made it, so that it equals none of today's.
bool signature_is_outdated(const char *signature);
