/* bad_pointer.h: the question of what a bad pointer is, and the places where the answer may lie.
 *
 * Each function adds its finding and returns true, or does nothing. */
#pragma once

#include "tool/explain/bad_value.h"
#include "tool/target/heap/lookup.h"

// A link of a heap that lies low, as that of a program which is not position-independent does, may
// be as small as this.
enum { LEAST_LINK = 0x400 };

struct bad_pointer {
    struct analysis *analysis;
    struct space *space;
    struct bad_value value;
    bool is_null;      // or nearly: that is commonest and tells least, so it gets only a glance
    addresses at_hand; // empty for a glance
    struct heap_question question;
    struct chunk_map *heap;
    bool sought_heap;
    const struct message *doubt; // about a live block, to be said if no cause is found; or NULL
};

// It is opened on first use. NULL if malloc is not glibc's, or its heap is not as at the fault.
struct chunk_map *bad_pointer_heap(struct bad_pointer *p);

// What is there, or CHUNK_UNKNOWN. An address on a stack or in a module costs nothing.
struct heap_spot bad_pointer_look_up(struct bad_pointer *p, uint64_t address);

// Makes a use after free the crash's cause, above the fault itself.
void bad_pointer_blame_free(struct bad_pointer *p, const struct message *cause, bool is_unsure);

bool explain_freed_block(struct bad_pointer *p);
bool explain_reused_block(struct bad_pointer *p);
bool explain_dead_frame(struct bad_pointer *p);
bool explain_text_in_pointer(struct bad_pointer *p);
bool explain_halved_pointer(struct bad_pointer *p);

// Whether a pointer into free memory may have run there from an array in the live block before.
bool may_have_left_array(struct bad_pointer *p, uint64_t pointer, struct heap_spot spot,
                         struct heap_block array);
