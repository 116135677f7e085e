/* decimal.h: a target's floating-point values in decimal, correctly rounded.
 *
 * libc's printf may allocate for this and knows only the host's formats.
 *
 * Signals: safe; uses 18 KiB of stack. */
#pragma once

#include "engine/base/writer.h"

// mantissa * 2^exponent
struct binary_float {
    unsigned __int128 mantissa;
    int exponent;
    unsigned round_trip_digits; // enough to tell any two values of its format apart
    bool negative, infinite, not_a_number;
};

// Takes IEEE binary16, 32, 64 or 128. With `x87`, more than 8 bytes are the 80-bit format.
bool binary_float_decode(struct bytes bytes, bool x87, struct binary_float *out);

void decimal_write_general(struct writer *w, const struct binary_float *number, unsigned digits);
void decimal_write_fixed(struct writer *w, const struct binary_float *number, unsigned decimals);
