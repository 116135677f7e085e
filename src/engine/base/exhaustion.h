/* exhaustion.h: notices when the machine refuses memory or a descriptor.
 *
 * The engine does without what it cannot get, and the result looks like a program with no debug
 * info. Whoever hands on an answer asks here whether that happened, so as to say so.
 *
 * Signals: safe. Threads: one record serves the process. */
#pragma once

#include "engine/base/message.h"

// Takes any errno, and ignores all but ENOMEM, EMFILE and ENFILE.
void exhaustion_note(int code);

// The errno that was noted since the last call, or 0.
int exhaustion_take(void);

// "memory" or "file descriptors"; NULL for 0.
const struct message *exhausted_resource(int code);

// Has a function called each time that one is noted.
void exhaustion_set_listener(void (*listener)(void));
