/* value.h: a variable's value as text, spelled as gdb spells it.
 *
 * Signals: safe. */
#pragma once

#include "engine/unwind/variable.h"

enum {
    VALUE_STRING_LIMIT = 200,
    VALUE_RECORD_LIMIT = 128, // bytes; a larger struct is shown as {...}
    VALUE_ELEMENT_LIMIT = 16,
    VALUE_DEPTH_LIMIT = 3,
};

// NULL if none of it can be read.
const char *value_text(struct arena *arena, struct variable *variable);
