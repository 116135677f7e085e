/* reach.h: whether an engine can mount this machine's files, as far as its settings tell. */
#pragma once

#include "tool/control/container/command_line.h"

enum engine_reach {
    ENGINE_IS_HERE,
    ENGINE_IS_ELSEWHERE, // by its address
    // It is reached through a context, a connection or a lent socket. Only a trial can tell.
    ENGINE_MAY_BE_ELSEWHERE,
};

enum engine_reach engine_reach(const struct engine_line *line);

// A hash of what chooses the engine.
uint64_t engine_key(const struct engine_line *line);
