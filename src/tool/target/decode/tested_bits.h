/* tested_bits.h: which bits of a word some x86 code may be testing, by its masks and shifts alone.
 *
 * No data flow is followed, so it gives too many bits rather than too few. */
#pragma once

#include "engine/base/cursor.h"

// Bits count from the start of an aligned 32-bit word, also where one byte of it is tested. All are
// set if a bit is chosen by a variable, and in a build without Zydis.
uint32_t isa_tested_bits(struct bytes code, uint64_t address, unsigned word_size);
