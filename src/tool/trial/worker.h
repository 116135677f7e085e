/* worker.h: a process on this machine that runs the tries that it is sent, one at a time.
 *
 * Orders and answers go through a socket. An answer is one line of JSON: an outcome's fields, or
 * an "error". A worker that is told to end, or whose parent dies, ends its try and gives none. */
#pragma once

#include "engine/base/cursor.h"
#include "tool/trial/try.h"

// The bytes that ask for a try. `folder` is an empty one for its files, which the worker removes.
struct bytes worker_order(struct arena *arena, const struct try_request *request,
                          const char *folder);

// Call it in a new child of `parent`. It serves until the socket closes.
_Noreturn void worker_serve(const struct try_settings *settings, int parent, int socket);
