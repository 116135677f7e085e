/* macros.h: the few macros that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index, first_value)                                                     \
    __attribute__((format(printf, format_index, first_value)))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

enum {
    PAGE = 4096,           // the smallest that any architecture has
    NULL_PAGES = 64 << 10, // Linux maps nothing below this
};

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

// The alignment is a power of two.
static inline uint64_t align_down(uint64_t value, uint64_t alignment)
{
    return value & ~(alignment - 1);
}

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return align_down(value + alignment - 1, alignment);
}

// Keeps the low `size` bytes of value.
static inline uint64_t zero_extend(uint64_t value, unsigned size)
{
    return size >= 8 ? value : value & ((UINT64_C(1) << size * 8) - 1);
}

static inline int64_t sign_extend(uint64_t value, unsigned size)
{
    unsigned shift = size == 0 || size >= 8 ? 0 : 64 - size * 8;
    return (int64_t)(value << shift) >> shift;
}
