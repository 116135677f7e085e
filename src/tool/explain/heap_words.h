/* heap_words.h: what the findings about glibc's heap say alike. */
#pragma once

#include "engine/report/analysis.h"
#include "tool/target/heap/holders.h"

// Adds a detail that lists the variables which point to a block, if any do.
void heap_describe_holders(struct analysis *analysis, const struct held_block *held);

// Advises the mode of --guard that stops at this kind of bug. It says nothing where the guard has
// run already, or could not run.
void heap_advise_guard(struct analysis *analysis, enum crash_kind kind,
                       const struct message *purpose);
