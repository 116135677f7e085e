/* mishap.h: TRANSITIONAL; use resource_error.h. */
#pragma once

#include "tool/support/resource_error.h"

#define mishaps_watch resource_errors_watch
#define mishaps_tolerate resource_errors_defer
#define mishaps_stop_tolerating resource_errors_stop_deferring
#define mishap_take(arena) message_text(arena, resource_error_take(arena))
