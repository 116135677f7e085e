/* reexec.h: has a process exec its program a second time.
 *
 * Exec under a tracer drops a program's setuid bit. Doing it again, once let go, gives the program
 * what it would have had alone. */
#pragma once

#include <stdbool.h>

// For a process at its stop after exec. On success, detach from it at once.
bool reexec_prepare(int pid);
