/* ask_tool.h: asks a tool of the build a question. */
#pragma once

#include "engine/base/arena.h"

// Runs `program` in `folder` with `environment` (NULL is ours for each), and returns up to 256 MiB
// of its standard output. Empty if it cannot be run.
char *ask_tool(struct arena *arena, const char *program, const char *const *argv,
               const char *const *environment, const char *folder);
