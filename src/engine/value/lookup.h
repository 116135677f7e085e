/* lookup.h: finds the entries that no address leads to: types and globals, by name.
 *
 * DWARF has no index that every compiler writes, so each search reads units. A report that nobody
 * asked a question of must stay fast: its searches share a budget, and then find nothing.
 *
 * Signals: safe. */
#pragma once

#include "engine/unwind/space.h"

enum { LOOKUP_BUDGET = 16 << 20 }; // bytes of debug info

// Lifts the budget, for a user who is waiting for an answer.
void lookup_without_limit(struct space *space);

// Returns true to end the search.
typedef bool entry_visitor(void *context, struct die entry);

// Visits what a unit declares at its top and in namespaces, and with `enters_records` in classes.
bool lookup_in_unit(struct space *space, struct dwarf_unit *unit, bool enters_records,
                    entry_visitor *visit, void *context);
// The same for each unit in turn, `first` before the others. Either may be NULL.
bool lookup_in_dwarf(struct space *space, struct dwarf *dwarf, struct dwarf_unit *first,
                     bool enters_records, entry_visitor *visit, void *context);

// What follows the last "::" that is not inside brackets.
const char *name_last_part(const char *qualified);

// The type with exactly this name: in `near`'s file, or else the program's. `near` may be NULL.
struct die lookup_definition(struct space *space, struct dwarf_unit *near, const char *qualified);

// Keeps what a search found, or that it found nothing, in one of the space's maps. Never NULL.
const struct die *lookup_remember(struct space *space, struct map *map, uint64_t key,
                                  struct die found);
