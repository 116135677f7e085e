/* input.h: what a fuzz target is given: named parts, such as files, sections and pieces of memory.
 *
 * Each is stored as its name, a NUL, a 32-bit size and its bytes. A name is KIND or KIND:DETAIL.
 * With "=" before it the part is scenery, which the mutator leaves alone. The framing is ours and
 * is never mutated, so no time goes on inputs that a target could not even unpack. */
#pragma once

#include "engine/base/cursor.h"
#include "engine/base/vector.h"

struct part {
    const char *name; // without any "="
    bool is_scenery;
    struct bytes bytes;
};

struct input {
    struct arena *arena; // lasts for one execution
    VECTOR(struct part) parts;
};

struct input input_split(struct arena *arena, struct bytes whole);

// What follows "KIND:" in the name, or NULL if the part is of another kind.
const char *part_detail(const struct part *part, const char *kind);

// The bytes of the first part with just that name; empty if there is none.
struct bytes input_bytes(const struct input *input, const char *name);

// The lines of that part, as copies. Each ends at its first NUL, and an unended last one counts.
text_list input_lines(const struct input *input, const char *name);

// A number among the settings in the part "choices", which are a byte each.
static inline unsigned input_choice(const struct input *input, size_t index, unsigned count)
{
    struct cursor c = cursor_at(input_bytes(input, "choices"), index);
    return cursor_u8(&c) % count;
}
