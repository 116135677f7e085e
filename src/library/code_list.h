/* code_list.h: this process's registry of generated code, in the layout of engine/jit/registry.h.
 *
 * Writers take a lock, and readers never do. A reader says when it enters and leaves, and what is
 * removed meanwhile is not reused until it has left.
 *
 * Signals: reading is safe; writing is not. */
#pragma once

#include "engine/base/sorted.h"
#include "engine/jit/registry.h"

extern struct registry inquest_registry_v1 __attribute__((visibility("default")));

// One block holds this and all that it points to.
struct code_details {
    struct registry_details shared;
    size_t size;
    range_table functions; // the index of its .eh_frame, since a reader cannot build one
    range_table sections;  // of an object's code
};

unsigned code_list_enter(void);
void code_list_leave(unsigned ticket);
// NULL if no node holds the address. The caller has entered, or holds the lock.
const struct registry_node *code_list_find(uint64_t address);

// Changes whenever code has been removed.
uint64_t code_list_generation(void);

void code_list_lock(void);
void code_list_unlock(void);

// These need the lock. `name` and `details` may be NULL. Returns 0, EEXIST or ENOMEM.
int code_list_insert(uint64_t start, uint32_t length, const char *name, void *cookie,
                     const struct code_details *details);
void code_list_remove(const struct registry_node *node);
// Returns a block to the pool once no reader can see it.
void code_list_retire(const void *block, size_t size);
