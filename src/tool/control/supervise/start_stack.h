/* start_stack.h: what the kernel leaves on a process's stack at exec.
 *
 * That is argc, the arguments, the environment and the auxiliary vector. */
#pragma once

#include "engine/arch/arch.h"

// An entry of the auxiliary vector, or 0.
uint64_t start_stack_auxv(int pid, const struct arch *arch, uint64_t type);

// For a 64-bit process at its stop after exec: keeps the program from seeing an entry.
bool start_stack_hide_auxv(int pid, uint64_t type);

// For a 64-bit process at its stop after exec. Appends the entries, each "NAME=value", and moves
// the rest down to make room; /proc/PID/environ does not show it. False if the process is left as
// it was.
bool start_stack_extend_environment(int pid, const char *const *entries, size_t count);

// The same, but unless `depth` is 0, the stack then starts that far below a round address, whatever
// the size of the environment.
bool start_stack_move(int pid, const char *const *entries, size_t count, uint64_t depth);
