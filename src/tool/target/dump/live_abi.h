/* live_abi.h: how each architecture makes system calls, as far as a tracer needs to know.
 *
 * A slot is an index into the words of user_regs_struct, as in struct arch. */
#pragma once

#include "engine/arch/arch.h"

enum call_kind {
    CALL_NONE, // the thread is in no system call
    CALL_OTHER,
    CALL_CLONE,
    CALL_CLOSE,
    CALL_CONNECT,
    CALL_EPOLL_PWAIT2,
    CALL_EPOLL_WAIT,
    CALL_EXEC,
    CALL_EXIT,
    CALL_EXIT_GROUP,
    CALL_FUTEX,
    CALL_IO_GETEVENTS,
    CALL_KILL,
    CALL_OLD_SIGRETURN,
    CALL_PTRACE,
    CALL_SEMTIMEDOP,
    CALL_SIGRETURN,
    CALL_SIGTIMEDWAIT,
    CALL_WAIT,
};

enum { CALL_ARGUMENTS = 6, LARGEST_USER_REGS = 272 };

struct call_number {
    uint16_t number;
    enum call_kind kind;
};

struct live_abi {
    const struct arch *arch;
    size_t user_regs_size;
    int number_slot, result_slot, argument_slots[CALL_ARGUMENTS];
    int entry_slot; // holds entry_mark at the stop before a call, and not at the one after
    int64_t entry_mark;
    struct bytes call_instruction;
    bool can_restart;                // a tracer can have a call made again
    int tls_selector_slot;           // where the thread pointer lies behind a segment; or NO_SLOT
    unsigned alternate_stack_offset; // of uc_stack, from sp at a handler's first instruction
    const struct call_number *calls; // ends at CALL_NONE

    // Code that calls execve with the path in argument 3, and exits with 126 if that fails.
    struct bytes exec_code;
};

// NULL for one that is not supported.
const struct live_abi *live_abi_for_size(size_t user_regs_size);
const struct live_abi *live_abi_for_arch(const struct arch *arch);

enum call_kind live_abi_call_kind(const struct live_abi *abi, uint64_t number);
