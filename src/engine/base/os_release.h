/* os_release.h: what a system says that it is, in os-release(5).
 *
 * Signals: safe. */
#pragma once

#include "engine/base/arena.h"

// The value of a key such as "ID", without its quotes; or NULL. A NULL root is this machine.
const char *os_release_value(struct arena *arena, const char *root, const char *key);
