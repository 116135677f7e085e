/* binfmt.h: the emulators that this machine's kernel starts by itself, through binfmt_misc. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/cursor.h"

// The interpreter that is registered for a file that begins so, or NULL.
const char *binfmt_interpreter_for(struct arena *arena, struct bytes file);
