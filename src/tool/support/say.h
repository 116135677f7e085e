/* say.h: one line to the user on standard error, apart from any report. */
#pragma once

#include "engine/base/macros.h"

// Writes "inquest: ", the text and a newline. Control characters in the values are escaped.
void say(const char *format, ...) PRINTF_LIKE(1, 2);
