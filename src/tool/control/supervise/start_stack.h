/* start_stack.h: adds to the environment of a 64-bit process that is at its stop after exec.
 *
 * The kernel has left argc, the arguments, the environment and the auxiliary vector at the stack
 * pointer. They are moved down to make room. /proc/PID/environ does not show the change. */
#pragma once

#include "engine/base/arena.h"

// Appends the entries, each "NAME=value". False if the process is left as it was.
bool start_stack_extend_environment(int pid, const char *const *entries, size_t count);
