/* vector.h: a growing array in an arena.
 *
 * A zeroed vector is empty. Always grow it in the same arena; growing moves its items.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/arena.h"

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

typedef VECTOR(const char *) text_list;

// Returns the moved items, or NULL with *capacity unchanged.
void *vector_enlarge(struct arena *arena, void *items, size_t *capacity, size_t item_size);

// Appends a value. False when out of memory.
#define vector_push(arena, vector, ...)                                                            \
    ({                                                                                             \
        __typeof__(vector) vector_ = (vector);                                                     \
        __typeof__(*vector_->items) value_ = (__VA_ARGS__);                                        \
        __typeof__(vector_->items) items_ = vector_->items;                                        \
        if (vector_->count == vector_->capacity)                                                   \
            items_ = vector_enlarge(arena, items_, &vector_->capacity, sizeof value_);             \
        if (items_) {                                                                              \
            vector_->items = items_;                                                               \
            items_[vector_->count++] = value_;                                                     \
        }                                                                                          \
        items_ != NULL;                                                                            \
    })

// Loops with `item` pointing at each in turn. The body must not grow the vector.
#define vector_for_each(item, vector)                                                              \
    for (__typeof__(*(vector)->items) *(item) = (vector)->items;                                   \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)
