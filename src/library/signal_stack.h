/* signal_stack.h: each thread's stack for signals, on which its overflow can be handled.
 *
 * The kernel puts every fault there for the library's sake, so the library's stack stands in for
 * one of the program's that is too small for that.
 *
 * Signals: safe, once the thread has the library's stack. */
#pragma once

#include <signal.h>

// For when the program has set this thread's stack.
void signal_stack_after_change(void);

// Turns the kernel's answer into the stack that the program has set.
void signal_stack_show(stack_t *stack);
