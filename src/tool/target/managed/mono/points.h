/* points.h: the sequence points of a method that the JIT compiled.
 *
 * From Mono 6 on, its MonoJitInfo points at them. Before that they are only in a hash table of
 * its domain's, which is told from its neighbours by what it holds for known methods. */
#pragma once

#include "tool/target/managed/mono/lines.h"
#include "tool/target/managed/mono/runtime.h"

// Empty if it has none.
struct sequence_points points_of(struct mono *mono, uint64_t domain, uint64_t info);
