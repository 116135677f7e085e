/* guarding.h: gives the guard heap to each program of a run that can take it, and keeps the count.
 *
 * The library is preloaded anew at each exec, and removes its variables again. So a program sees
 * the environment that it was given, and one that clears it does not shake the guard off.
 *
 * Every function takes NULL for a run without --guard. */
#pragma once

#include "tool/control/supervise/supervise.h"

struct guarding;

// `words` are those of --guard. It lives in `arena`. NULL on failure.
struct guarding *guarding_open(struct arena *arena, const char *words, struct error *err);

// At the process's stop after exec, and at the last stop of one of its threads.
void guarding_at_exec(struct guarding *guarding, int pid, bool is_privileged);
void guarding_at_exit(struct guarding *guarding, int pid, int tid);

// Tells the result what was guarded, in `arena`, and ends the guarding.
void guarding_close(struct guarding *guarding, struct arena *arena,
                    struct supervise_result *result);
