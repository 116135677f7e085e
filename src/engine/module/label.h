/* label.h: a function's name as a report shows it.
 *
 * names.h gives gdb's spelling, which scripts and signatures rely on. A label is for people: it
 * names a lambda by the function that it is in and a Rust method by its type, and it may be short.
 *
 * Signals: as names.h. */
#pragma once

#include "engine/module/place.h"

enum label_length {
    LABEL_WHOLE,
    LABEL_SHORT, // without default template arguments, and with as many others as fit a stack's
                 // line
    LABEL_BARE,  // without any
};

// What the debug info knows of a call's name that its `function` leaves out; or NULL.
const char *label_of_call(struct arena *arena, const struct source_call *call);

// From a function's name, or from what label_of_call() gave. Never NULL.
const char *label_of_name(struct arena *arena, const char *name, enum label_length length);
