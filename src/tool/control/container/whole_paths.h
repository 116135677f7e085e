/* whole_paths.h: makes the paths in the mounts and the working folder of a `run` line absolute.
 *
 * `reduce` makes paths into its input relative, so that they lead into the copy that a try runs in.
 * Engines want them whole. */
#pragma once

#include "tool/control/container/command_line.h"

// `words` is a copy of the line's, at least as far as its options go. Paths are taken from
// `folder`.
void make_paths_whole(struct arena *arena, const struct engine_line *line, const char *folder,
                      const char **words);
