/* runtime.h: the language runtime's description of itself, and calls to its hooks.
 *
 * On a thread that has the watchdog, a hook that faults or hangs is abandoned and noted in the
 * report. One that has hung is not called again.
 *
 * Signals: safe if the hooks are, or under the watchdog. */
#pragma once

#include "engine/unwind/space.h"
#include "inquest.h"

enum hook { HOOK_FREEZE, HOOK_THAW, HOOK_HOLD, HOOK_RELEASE, HOOK_EXPAND, HOOK_PRINT, HOOK_COUNT };

bool runtime_is_described(void);

// Whether a hook may wait for another thread, or for a lock that one holds.
bool runtime_has_locking_hooks(void);

// For one backtrace.
struct hooks {
    struct inquest_runtime runtime;
    bool has_hung[HOOK_COUNT], has_faulted[HOOK_COUNT];
};

// The caller has entered the registry. Under a debugger only `expand` is kept: the rest may need
// what the stopped thread holds, and a fault in one would end the debugger's call.
void hooks_init(struct hooks *hooks, bool is_in_debugger);

// Each returns whether the hook is there and returned.
bool hooks_freeze(struct hooks *hooks);
bool hooks_thaw(struct hooks *hooks);
bool hooks_hold(struct hooks *hooks, uintptr_t *words, size_t count);
bool hooks_release(struct hooks *hooks, uintptr_t *words, size_t count);
bool hooks_expand(struct hooks *hooks, const struct inquest_frame *frame,
                  struct inquest_expansion *out);

// NULL if the runtime has nothing to say. `word` is read at the last moment.
const char *hooks_print(struct hooks *hooks, struct arena *arena, const uintptr_t *word);

// Says which hook went wrong and how, or NULL.
const struct message *hooks_problem(const struct hooks *hooks, struct arena *arena, enum hook hook);
