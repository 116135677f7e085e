/* attempt.h: runs one try to its end in this process. Every back end's workers come here.
 *
 * It collects all of the caller's children, so call it in a process made for the purpose. */
#pragma once

#include "engine/base/error.h"
#include "tool/trial/try.h"

// `folder` holds the temporary files of one try after another; the caller removes it at the end.
// False for a failure of our own, or with err->code as EINTR if a signal told this process to end.
bool attempt_run(struct arena *arena, const struct run_settings *settings,
                 const struct try_request *request, const char *folder, struct try_outcome *out,
                 struct error *err);

// Fills in that error, and returns false.
bool attempt_stopped(struct error *err);

// Writes a reply (outcome.h) with the outcome or, without one, the error.
bool attempt_answer(int fd, const struct try_outcome *outcome, const struct error *err);
