/* imports.h: sends one loaded object's calls of another's functions somewhere else.
 *
 * It rewrites slots of the object's global offset table, as the loader would have for a preloaded
 * library. A static program has none.
 *
 * Threads: one at a time. */
#pragma once

#include <stdint.h>

// Where calls of that name should go, or NULL to leave them.
typedef void *import_chooser(const char *name);

// For the object that holds `address`, if any does.
void imports_redirect(uint64_t address, import_chooser *choose);
void imports_restore(void);
