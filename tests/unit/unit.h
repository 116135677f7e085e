/* unit.h: cmocka, and what every unit test wants beside it. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/cursor.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

// The bytes of a string literal, less its terminator.
#define BYTES(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

// SplitMix64: property tests are seeded, so a failure repeats.
static inline uint64_t next_random(uint64_t *state)
{
    uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}
