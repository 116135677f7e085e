/* rules.h: unwind rules for generated code.
 *
 * Signals: safe. */
#pragma once

#include "engine/dwarf/cfi.h"

// A table over a bare .eh_frame whose relative pointers count from `origin`.
struct cfi_table rules_table(struct arena *arena, struct bytes eh_frame, uint64_t origin);

// The rules at `pc` in a function that came with none, from what its prologue has done by then.
// `skip` may be NULL.
bool rules_from_prologue(const struct arch *arch, struct memory *memory, uint64_t function_start,
                         uint64_t pc, plain_instruction_size *skip, struct cfi_row *out);
