/* difference.h: the bug that two commands print different things.
 *
 * Both must succeed, and each must print the same twice. Otherwise the smallest such program is
 * one that reads a variable that was never set. One run of a shell script tells all of that, so it
 * is confined, or sent to a cluster, as any command is. */
#pragma once

#include "engine/base/arena.h"

// The script's exit status; 0 is the bug.
enum {
    DIFFERENCE_ABSENT = 100,
    DIFFERENCE_FIRST_FAILS,
    DIFFERENCE_OTHER_FAILS,
    DIFFERENCE_UNSTABLE
};

// `other` is a line of shell.
const char *const *difference_command(struct arena *arena, const char *const *command,
                                      const char *other);
