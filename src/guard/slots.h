/* slots.h: guarded blocks.
 *
 * Only the pages that a live block touches are open, and canaries lie on both sides of it. A freed
 * slot is closed at once, and waits in a long queue before it is used again. */
#pragma once

#include "guard/state.h"

// The block is zeroed for calloc. `alignment` is one that was asked for, or 0. NULL if the kernel
// refuses.
void *slot_allocate(size_t size, size_t alignment, struct entry_call call);

// These stop the process unless `block` is live and its canaries are whole.
void slot_free(struct guard_span *span, void *block, struct entry_call call);
// Moves the block to another slot, except one that keeps growing a little, which would take for
// ever. NULL if the kernel refuses.
void *slot_resize(struct guard_span *span, void *block, size_t size, struct entry_call call);

// False if no live block starts there.
bool slot_block_size(const struct guard_span *span, const void *block, size_t *out);

// How many bytes from there on are open. SIZE_MAX for an address in no block's slot.
size_t slot_reach(const void *address);

enum slot_change { CHANGED_MAPPING = 1, CHANGED_CONTENTS = 2 };

// The program is about to protect, or give advice on, the pages of what may be a block.
void slot_note_change(const void *start, size_t size, enum slot_change change);

void slots_check_all(const struct guard_span *span, enum guard_moment moment);
