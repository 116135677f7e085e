/* snapshot.h: a process at one instant, which is the engine's only input.
 *
 * A core is one; so is a stopped process, or this one inside its crash handler.
 *
 * Memory: borrows everything that it points to. Signals: safe. */
#pragma once

#include "engine/arch/arch.h"
#include "engine/base/memory.h"
#include "engine/base/message.h"

enum { MAY_EXECUTE = 1, MAY_WRITE = 2, MAY_READ = 4, ACCESS_UNKNOWN = 8 };
enum { TASK_FORKED_WITHOUT_EXEC = 0x40 }; // among the kernel's flags, in /proc and in a core

struct mapping {
    uint64_t start, end;
    uint64_t file_offset;
    const char *path; // as the process saw it; NULL if anonymous; or a name such as "[stack]"
    uint8_t access;   // MAY_ bits, which equal ELF's PF_ bits
    bool deleted;     // the kernel said " (deleted)", which is no part of the path
};

struct thread_state {
    int id;
    int inner_id;     // as the process itself knows it, if that differs; else 0
    const char *name; // or NULL
    struct registers registers;
    const struct vectors *vectors; // or NULL
    uint64_t thread_pointer;       // or 0
    bool in_system_call;
    uint64_t system_call; // its number
    // As the kernel gave them, with the flags and segments that a core wants; or zeroed.
    uint8_t user_regs[LARGEST_USER_REGS];
};

static inline void thread_keep_user_regs(struct thread_state *thread, struct bytes user_regs)
{
    if (user_regs.size)
        memcpy(thread->user_regs, user_regs.data, min_u64(user_regs.size, LARGEST_USER_REGS));
}

// What a siginfo tells.
struct fault {
    int signal; // 0 if there was none
    bool has_code, has_address, has_sender;
    int code;
    uint64_t address;
    int sender_pid;
    unsigned sender_uid;
};

// Reads a siginfo as the target lays it out.
struct fault fault_from_siginfo(const struct arch *arch, struct bytes siginfo);

struct snapshot {
    const struct arch *arch;
    int pid;
    int inner_pid;    // in its own PID namespace, if that is not ours; else 0
    const char *name; // the kernel's short name for it, or NULL
    text_list command;
    int64_t time;   // seconds since 1970, or 0 for now
    bool is_saved;  // as a core is, so that its paths may since have come to name other files
    bool is_forked; // it was made by fork, and has started no program since

    struct memory *memory;
    VECTOR(struct mapping) mappings;     // sorted by start, and not overlapping
    VECTOR(struct thread_state) threads; // the one that has the fault comes first
    struct bytes auxv;

    struct fault fault;
    bool is_first_fault; // no earlier one need be looked for under a handler's frames
    bool is_panicking;   // with no fault: the first thread is in a panic that ends the process
    const char *panic_message; // of a Rust panic whose payload has left the stack; or NULL
    const struct recorded_throws *throws; // that a supervisor saw; or NULL

    // The folder that was the process's "/", such as /proc/PID/root; NULL for ours.
    const char *root;
    // Optional. Opens the very file behind a mapping, even a deleted one: a descriptor, or -1.
    int (*open_mapping)(const struct snapshot *snapshot, const struct mapping *mapping);
    // Optional. Whether memory there is read later than the instant, from a process that ran on.
    bool (*may_be_stale)(const struct snapshot *snapshot, uint64_t address);
    // Optional. Whether the process had memory there which a small core did not save.
    bool (*was_left_out)(const struct snapshot *snapshot, uint64_t address);

    message_list incomplete; // what its maker could not read, and why, for the report
};

const struct mapping *snapshot_mapping_at(const struct snapshot *snapshot, uint64_t address);

static inline bool snapshot_left_out(const struct snapshot *snapshot, uint64_t address)
{
    return snapshot->was_left_out && snapshot->was_left_out(snapshot, address);
}

// Whether the process sent the signal to itself.
static inline bool snapshot_is_sender(const struct snapshot *snapshot, const struct fault *fault)
{
    return fault->has_sender &&
           fault->sender_pid == (snapshot->inner_pid ? snapshot->inner_pid : snapshot->pid);
}

// io_uring's and vhost's threads run only in the kernel, which gives them a pc and a sp of 0. The
// first thread is the main one or has crashed, so it is none of those.
static inline bool snapshot_is_kernel_worker(const struct snapshot *snapshot,
                                             const struct thread_state *thread)
{
    uint64_t pc, sp;
    return registers_get(&thread->registers, snapshot->arch->pc, &pc) && !pc &&
           registers_get(&thread->registers, snapshot->arch->sp, &sp) && !sp &&
           snapshot->threads.count && thread->id != snapshot->threads.items[0].id;
}

// The value of an AT_ entry, or 0.
uint64_t snapshot_auxv(const struct snapshot *snapshot, uint64_t type);

// Adds the mappings in the text of /proc/PID/maps. False when out of memory.
bool snapshot_add_proc_maps(struct arena *arena, struct snapshot *snapshot, const char *text);

// Sets the path from the kernel's spelling of it, which may end in " (deleted)".
bool mapping_set_path(struct arena *arena, struct mapping *mapping, const char *path,
                      size_t length);
