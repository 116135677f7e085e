/* shortage.h: TRANSITIONAL; use exhaustion.h. */
#pragma once

#include "engine/base/exhaustion.h"

#include <errno.h>

static inline const char *shortage_take(void)
{
    int code = exhaustion_take();
    return code == ENOMEM ? "memory" : code ? "file descriptors" : NULL;
}
