/* reexec.h: has a process that is at its stop after exec make another exec at once.
 *
 * Exec under a tracer drops a program's setuid bit. Doing it again, once let go, gives the program
 * what it would have had alone. After a success, detach from the process. */
#pragma once

#include "engine/base/arena.h"

// Of the same program, with the same arguments.
bool reexec_prepare(int pid);

// Of the program words[0], with `words` (at most 8, and then NULL) in the place of the first
// `replaced` arguments.
bool reexec_behind(int pid, const char *const *words, size_t replaced);

// The path that its exec was given, which is a script's own; or NULL.
const char *exec_path_of(struct arena *arena, int pid);
