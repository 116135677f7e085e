/* say.h: one line to the user on standard error, apart from any report. */
#pragma once

#include "engine/base/message.h"

// Writes "inquest: ", the text and a newline. Control characters in the values are escaped.
void say(const char *format, ...) PRINTF_LIKE(1, 2);
void say_message(const struct message *message);

// Lines name files and quote programs, so they must not be mixed into a redacted answer. Held lines
// are written when they are released, or at exit, unless they were censored: then one line says so,
// for them and for all that follow.
void say_hold(void);
void say_release(void);
void say_censor(void);
