/* client.h: stands where `docker run` was about to start, and becomes it, with a changed line.
 *
 * The new line mounts inquest-static and makes it the entry point, in front of the one that the
 * container would have had. Where that cannot work, the line stays as it was, and the answer says
 * why. */
#pragma once

#include "engine/base/arena.h"

// The path of inquest-static, which lies beside this program; or NULL.
const char *static_tool_path(struct arena *arena);

// Takes the exchange's folder, the container's number, the file to execute, and its arguments.
// Returns an exit status only if that file cannot be executed.
int container_client(struct arena *arena, int argc, char **argv);
