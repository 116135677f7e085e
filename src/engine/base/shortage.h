/* shortage.h: notices when the machine refuses memory or a descriptor.
 *
 * The engine does without what it cannot get, and the result looks like a program with no debug
 * info. Whoever hands on an answer asks here whether that happened, so as to say so.
 *
 * Signals: safe. Threads: one record serves the process. */
#pragma once

// Takes any errno, and ignores those that are no shortage.
void shortage_note(int code);

// What ran out since the last call ("memory", "file descriptors"), or NULL.
const char *shortage_take(void);

// Has each shortage told to a function as it happens.
void shortage_set_listener(void (*listener)(void));
