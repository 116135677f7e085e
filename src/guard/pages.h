/* pages.h: opens and closes the pages of slots.
 *
 * Where the kernel has MADV_GUARD_INSTALL (Linux 6.13), a closed page is a marker in the page
 * table. Elsewhere it is a mapping of its own, and a process can have only so many. A page that has
 * been closed reads as zeros when it is opened again. */
#pragma once

#include "guard/state.h"

enum { PAGE_BATCH = 64 };

// Finds out what the kernel offers.
void pages_start(void);

// How many of the mappings that a process may have are for guards, of which `spent` are in use.
uint64_t pages_mapping_limit(uint64_t spent);

// Maps granules that are all closed. 0 if the kernel refuses.
uintptr_t pages_map_closed(size_t size, bool *has_markers);

// Closes one page of an ordinary mapping, if that is cheap.
void pages_mark(uintptr_t page);

// Has the kernel provide these pages now, which is cheaper than a fault for each.
void pages_fill(uintptr_t start, size_t size);

// False once the kernel has begun to refuse this span's method.
bool pages_can_change(const struct guard_span *span);

bool pages_open(const struct guard_span *span, uintptr_t start, uintptr_t end);
bool pages_close(const struct guard_span *span, uintptr_t start, uintptr_t end);

// Closes them, and undoes whatever the program has done to their mapping.
bool pages_renew(const struct guard_span *span, uintptr_t start, uintptr_t end);

// Opens up to PAGE_BATCH single pages that have markers, and may fill them, which is cheaper than
// one by one. False, with none sure to be open, if the kernel cannot.
bool pages_open_batch(const uintptr_t *pages, size_t count, bool fills);
bool pages_can_batch(void);
