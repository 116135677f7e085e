/* peek.h: reads a runtime's structures from a target, where any pointer may be wild.
 *
 * A read that fails yields zero and fails the peek for good, as with a cursor, so a chain of
 * pointers is followed in one expression and checked once. Targets are 64-bit. */
#pragma once

#include "engine/unwind/space.h"

struct peek {
    struct space *space;
    bool failed;
};

static inline uint64_t peek_uint(struct peek *p, uint64_t address, unsigned size)
{
    uint64_t value = 0;
    p->failed = p->failed || !memory_read_uint(&p->space->memory, address, size, &value);
    return p->failed ? 0 : value;
}

static inline int64_t peek_int(struct peek *p, uint64_t address, unsigned size)
{
    return sign_extend(peek_uint(p, address, size), size);
}

static inline uint64_t peek_word(struct peek *p, uint64_t address)
{
    return peek_uint(p, address, 8);
}

// Fails the peek unless something holds that must. Returns whether all is still well.
static inline bool peek_expect(struct peek *p, bool holds)
{
    p->failed |= !holds;
    return !p->failed;
}

// A copy, with a NUL after it. More than 64 MiB fails.
struct bytes peek_bytes(struct peek *p, struct arena *arena, uint64_t address, uint64_t size);
