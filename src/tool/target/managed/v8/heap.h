/* heap.h: the objects of V8's heap, each checked to be of its type before it is read.
 *
 * A value is a tagged word: a small integer, or an object's address plus one. */
#pragma once

#include "engine/base/map.h"
#include "tool/target/managed/peek.h"

// What V8 publishes of its layout. heap.c has the symbol behind each.
struct v8_layout {
    int64_t map_type, first_nonstring;
    int64_t type_map, type_function, type_shared, type_scope, type_script, type_debug_info;
    int64_t type_bytecode, type_bytes, type_trusted_bytes, type_code, type_instructions;
    int64_t representation_mask, one_byte_tag, sequential_tag, cons_tag, external_tag, sliced_tag;
    int64_t thin_tag, string_length, string_characters, cons_first, cons_second;
    int64_t external_resource, sliced_parent, sliced_offset, thin_actual;
    int64_t array_length, array_items, bytecode_data, bytecode_positions;
    int64_t function_shared, shared_name, wrapped_shared, shared_script, script_name, script_source;
    int64_t scope_local_count, scope_locals;
    int64_t code_instructions, code_deoptimization, code_positions;
    int64_t inlined_count, inlined_literals, inlined_positions, inlined_into;
    int64_t frame_function, frame_marker, frame_bytecode, frame_offset, wasm_frame;
    bool scope_begins_with_position, positions_have_flags;
};

struct v8_heap {
    struct space *space;
    struct module *module;
    struct v8_layout layout;
    struct symbol *bytecode_sizes; // its size is 0 until it has been sought
    struct map line_tables;        // by script
};

// False if there is no V8; or if it is one that we don't know, which is noted.
bool heap_open(struct v8_heap *heap, struct space *space);

// The table of each bytecode's size, with a row for each scale of operands. At 0 if there is none.
struct symbol heap_bytecode_sizes(const struct v8_heap *heap);

static inline bool is_small_integer(uint64_t value)
{
    return !(value & 1);
}

static inline int64_t small_integer(uint64_t value)
{
    return (int64_t)value >> 32;
}

static inline uint64_t heap_field(struct peek *p, uint64_t object, int64_t offset)
{
    return peek_word(p, object - 1 + (uint64_t)offset);
}

// The instance type, or -1 for what is not an object.
int64_t heap_type(const struct v8_heap *heap, uint64_t value);

// Each fails the peek past the end, or on an object of another type.
uint64_t heap_item(struct peek *p, const struct v8_heap *heap, uint64_t array, int64_t index);
struct bytes heap_bytes(struct peek *p, const struct v8_heap *heap, struct arena *arena,
                        uint64_t byte_array);

struct utf16 {
    uint16_t *units;
    size_t count;
};

// False for what is not a string, or is longer than `limit`.
bool heap_string(const struct v8_heap *heap, struct arena *arena, uint64_t value, size_t limit,
                 struct utf16 *out);

// As UTF-8 in the space's arena. NULL for what is not a string, or is too long for a name.
const char *heap_text(const struct v8_heap *heap, uint64_t value);
