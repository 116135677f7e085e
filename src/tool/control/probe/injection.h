/* injection.h: has a stopped x86 thread run one instruction of our choice.
 *
 * The instruction must already be in its memory. The thread takes no signal meanwhile, and gets its
 * registers and its mask back. */
#pragma once

#include "tool/target/dump/live_thread.h"

// Steps once from the registers in `wanted`, which then hold the outcome. False if the thread has
// come to some other stop.
bool inject_step(const struct live_registers *saved, struct live_registers *wanted);

// Makes a system call by the instruction at `gate`. Returns its result, or UINT64_MAX.
uint64_t inject_call(const struct live_registers *saved, uint64_t gate, unsigned number,
                     const uint64_t *arguments, size_t count);
