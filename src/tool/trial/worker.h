/* worker.h: a process on this machine that runs the tries that it is sent, one at a time.
 *
 * Orders and answers go through a socket. An answer is one line of JSON: an outcome's fields, or
 * an "error". A worker that is told to end, or whose parent dies, ends its try and gives none. */
#pragma once

#include "engine/base/cursor.h"
#include "tool/trial/try.h"

// The bytes that ask for a try.
struct bytes worker_order(struct arena *arena, const struct try_request *request);

// Call it in a new child of `parent`. It serves until the socket closes, and then removes `folder`,
// which is for its tries' temporary files.
_Noreturn void worker_serve(const struct run_settings *settings, const char *folder, int parent,
                            int socket);
