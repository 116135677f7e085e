/* options.h: takes in a struct that begins with its size, from a caller of any version. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <string.h>

// Fields that the caller does not know are zeroed. One that we do not know must be zero.
static inline int options_copy(void *out, size_t size, const void *given)
{
    enum { LARGEST = 4096 };
    size_t given_size = given ? *(const size_t *)given : 0;
    memset(out, 0, size);
    if (given_size < sizeof given_size || given_size > LARGEST)
        return EINVAL;
    for (size_t i = size; i < given_size; i++)
        if (((const uint8_t *)given)[i])
            return ENOTSUP;
    memcpy(out, given, given_size < size ? given_size : size);
    return 0;
}
