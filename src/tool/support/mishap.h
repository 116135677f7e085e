/* mishap.h: what the command does when the machine fails it in the middle of its work.
 *
 * Memory or descriptors run out, or a mapped file shrinks and reading it raises SIGBUS. Going on
 * would give a wrong answer, so the command says what happened and exits. Work that can mark its
 * answer as partial tolerates mishaps instead; a shrunken file then reads as zeros. */
#pragma once

#include "engine/base/arena.h"

// Call it first. It also makes a write past RLIMIT_FSIZE fail rather than kill, and keeps our own
// files out of the places of standard streams that are closed.
void mishaps_watch(void);

// They nest.
void mishaps_tolerate(void);
void mishaps_stop_tolerating(void);

// What has been tolerated since the last call, as a line for a report; or NULL.
const char *mishap_take(struct arena *arena);

// For a reader that finds the file shorter than it was.
void mishap_file_shrank(const char *path);
