/* recorded_throws.h: the C++ throws that a supervisor saw, for a snapshot to carry.
 *
 * Memory: borrows everything. */
#pragma once

#include "engine/unwind/snapshot.h"

struct recorded_throw {
    uint64_t object, type;
    uint64_t fingerprint; // of the object as it was thrown
    const struct thread_state *thread;
    uint64_t stack_address;
    struct bytes stack;
};

struct recorded_throws {
    VECTOR(struct recorded_throw) kept; // oldest first; one for each address of an object
    bool has_gaps;                      // some went unseen
    VECTOR(uint64_t) unseen_types;      // that the places which are no longer watched had thrown
};

// Tells one exception from another that later takes its address: by its first words, and by the
// text that the second one leads to in the standard library's classes.
uint64_t throw_fingerprint(struct memory *memory, const struct arch *arch, uint64_t object);
