/* small_core.h: chooses the pages of a snapshot that matter.
 *
 * First come the stacks, all that a full report reads, and what a debugger needs of the loader.
 * Then, for the questions that better debug info will raise, come the modules' writable data and
 * what lies up to two pointers away from a thread or from that data. Each has its budget. */
#pragma once

#include "tool/target/bundle/examine_options.h"
#include "tool/target/dump/core_pages.h"

// The result is laid out, lives in the arena, and does not refer to the snapshot; or it has a
// `problem`. `tid` is a thread of the process if /proc says what may be dumped, or else 0.
const struct core_pages *small_core_take(struct arena *arena, struct snapshot *snapshot, int tid,
                                         examiner *examine, const struct examine_options *options);
