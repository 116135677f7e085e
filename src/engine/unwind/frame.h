/* frame.h: one function's activation, as the machine has it.
 *
 * Signals: safe. */
#pragma once

#include "engine/arch/arch.h"

// How a frame was found, from sure to guessed.
enum trust {
    TRUST_CONTEXT,
    TRUST_CFI,
    TRUST_FRAME_POINTER,
    TRUST_RUNTIME,
    TRUST_CALL_SITE,
    TRUST_PROLOGUE,
    TRUST_SCAN,
};

// Why a frame has no caller.
enum stop_reason {
    STOP_NOT_YET,
    STOP_OUTERMOST,
    STOP_UNREADABLE,
    STOP_NO_RULES,
    STOP_CORRUPT,
    STOP_LIMIT,
};

struct frame {
    uint64_t pc;
    uint64_t cfa;        // sp before the call to it; 0 until the step to its caller finds it
    uint64_t clobbered;  // the registers that its callee was free to change
    uint64_t vectors_at; // where the kernel saved them for a handler, or 0
    const struct vectors *vectors; // of the innermost frame
    enum trust trust;
    bool is_return_address;
    bool is_broken;                             // its callee's return address points at no code
    const struct signal_trampoline *trampoline; // if this is the kernel's frame under a handler
    const struct fault *fault;  // that stopped it, if a runtime left no kernel frame to tell of it
    struct code_source *source; // that claims its code, or NULL
    struct registers registers; // last, so that the rest can be cleared without it
};

// The address to look up: a return address may already belong to the next line or function.
static inline uint64_t frame_lookup_address(const struct frame *frame)
{
    return frame->pc - frame->is_return_address;
}

// Starts the caller of a frame whose CFA is known, with the registers that a call leaves alone.
static inline void frame_begin_caller(const struct arch *arch, const struct frame *frame,
                                      enum trust trust, struct frame *caller)
{
    // This runs for every frame, so it neither clears nor copies more registers than it must.
    memset(caller, 0, offsetof(struct frame, registers));
    for (unsigned i = 0; i < arch->register_count; i++)
        caller->registers.value[i] = frame->registers.value[i];
    caller->registers.known = frame->registers.known;
    caller->clobbered = ~(arch->callee_saved | UINT64_C(1) << arch->sp | UINT64_C(1) << arch->pc);
    caller->trust = trust;
    caller->is_return_address = true;
    registers_set(&caller->registers, arch->sp, frame->cfa);
}
