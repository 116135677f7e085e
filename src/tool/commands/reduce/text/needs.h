/* needs.h: guesses which unit cannot stay without which other.
 *
 * A child needs its parent, and a unit that mentions a name needs the unit that defines it. Where
 * several might define it, as with overloads, it needs them all, but only as a hunch. Cycles are
 * allowed. */
#pragma once

#include "tool/commands/reduce/search/need.h"
#include "tool/commands/reduce/text/imports.h"
#include "tool/commands/reduce/text/names.h"

struct needs {
    // The outline's units come first. Each further node is a hub: it stands for all the
    // definitions of one name, so that n uses of m definitions take n + m edges.
    uint32_t node_count;
    need_list edges;
};

struct needs needs_find(struct arena *arena, const struct names *names, struct imports *imports);
