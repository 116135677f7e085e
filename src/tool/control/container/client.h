/* client.h: stands where `docker run` was about to start, and becomes it, with a changed line.
 *
 * The new line mounts inquest-static and makes it the entry point, in front of the one that the
 * container would have had. Where that cannot work, or the container would keep them, the line
 * stays as it was, and the answer says why. */
#pragma once

#include "tool/control/container/command_line.h"
#include "tool/control/container/exchange.h"

// The path of inquest-static, which lies beside this program; or NULL.
const char *static_tool_path(struct arena *arena);

// Whether a container, if it is watched, is removed by its name when its try ends.
bool container_is_removed_later(const struct container_order *order,
                                const struct engine_line *line);

// The line's own, or else the one that the client gives to a container that has no --rm.
const char *container_name(struct arena *arena, const struct engine_line *line, const char *folder,
                           size_t number);

// Takes the exchange's folder, the container's number, the file to execute, and its arguments.
// Returns an exit status only if that file cannot be executed.
int container_client(struct arena *arena, int argc, char **argv);
