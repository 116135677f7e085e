/* loaded.h: the objects that the dynamic loader has mapped, found without its lock.
 *
 * Signals: safe. These may change errno. */
#pragma once

#include "engine/dwarf/cfi.h"

struct loaded_object {
    uint64_t start, end; // its ELF header is at the start
    uint64_t bias;
    uint64_t name; // from loaded_next: where the loader keeps its path; empty for the program
};

static inline bool loaded_holds(const struct loaded_object *object, uint64_t address)
{
    return address >= object->start && address < object->end;
}

// Follows the loader's list with checked reads, so the list may be in any state. Start with a
// zeroed cursor.
struct loaded_cursor {
    uint64_t next;
    size_t count;
};
bool loaded_next(struct loaded_cursor *cursor, struct loaded_object *out);

// These read an object directly. That is sound for one whose code is on the caller's stack.
bool loaded_object_at(uint64_t address, struct loaded_object *out);
bool loaded_find_row(const struct loaded_object *object, uint64_t address, struct cfi_row *out);

// Its dynamic section, or NULL.
const Elf64_Dyn *loaded_dynamic(const struct loaded_object *object);

// A number that differs for another build, or another place. 0 if the object has no build ID.
uint64_t loaded_stamp(const struct loaded_object *object);

// Whether it is sure to stay for as long as this library does.
bool loaded_is_permanent(const struct loaded_object *object);
