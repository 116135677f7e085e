/* stack_map.h: a frame's values from LLVM's .llvm_stackmaps, version 3.
 *
 * A record is matched in one of two ways. One whose ID marks a save area holds for its whole
 * function, and gives the words stored there. Any other holds only at its own address, just after
 * a call, and gives its live values.
 *
 * Memory: borrows the section. Signals: safe. */
#pragma once

#include "engine/base/memory.h"
#include "engine/base/vector.h"
#include "engine/unwind/frame.h"

enum { STACK_MAP_WORD_LIMIT = 64 };

struct stack_map_record {
    uint64_t address;
    uint64_t function, id;
    struct bytes locations, constants;
};
typedef VECTOR(struct stack_map_record) stack_maps;

// Reads the maps that lie back to back in a section, adding `bias` to each function's address.
// False if one is damaged or of another version; those before it are kept.
bool stack_maps_read(struct arena *arena, struct bytes section, uint64_t bias, stack_maps *out);

struct stack_map_query {
    struct memory *memory;
    const struct frame *frame;
    uint64_t function;                     // where the frame's function starts
    uint64_t save_area_id, save_area_mask; // a mask of 0 means the default
};

struct stack_map_word {
    uint64_t value;
    bool is_known;
};

// Returns how many it stored.
size_t stack_maps_words(const stack_maps *maps, const struct stack_map_query *query,
                        struct stack_map_word out[STACK_MAP_WORD_LIMIT]);
