/* shell.h: words for a command that a person will paste into a shell.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/arena.h"

// The word as it is if no shell would change it, otherwise quoted. Never NULL.
const char *shell_quote(struct arena *arena, const char *word);

// The words, each quoted, with spaces between.
const char *shell_join(struct arena *arena, const char *const *words, size_t count);
