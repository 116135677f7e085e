/* resource_error.h: what the command does when the machine fails it in the middle of its work.
 *
 * Memory or descriptors run out, or a mapped file shrinks and reading it raises SIGBUS. Going on
 * would give a wrong answer, so the command says what happened and exits. Work that can mark its
 * answer as partial defers these errors instead; a shrunken file then reads as zeros. */
#pragma once

#include "engine/base/message.h"

// Call it first. It also makes a write past RLIMIT_FSIZE fail rather than kill, and keeps our own
// files out of the places of standard streams that are closed.
void resource_errors_watch(void);

// They nest.
void resource_errors_defer(void);
void resource_errors_stop_deferring(void);

// What has been deferred since the last call, as a gap in a report; or NULL.
const struct message *resource_error_take(struct arena *arena);

// Whether some file has been read as zeros since then.
bool resource_error_has_misread(void);

// For a reader that finds the file shorter than it was.
void resource_error_file_shrank(const char *path);
