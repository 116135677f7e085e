/* shell.h: words for a command that a person will paste into a shell.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/arena.h"

// The word as it is if no shell would change it, otherwise quoted. Never NULL. It holds no control
// character, so it is the same word after it has been shown on a terminal or put in JSON.
const char *shell_quote(struct arena *arena, const char *word);

// Likewise for a file's name, which must not be taken for an option.
const char *shell_quote_path(struct arena *arena, const char *path);

// The words, each quoted, with spaces between.
const char *shell_join(struct arena *arena, const char *const *words, size_t count);
