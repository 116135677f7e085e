/* sandbox.h: runs a confined try, in namespaces of its own.
 *
 * Its supervisor is process 1 of a new pid namespace, and sees the same files as the command does
 * (file_view.h), so a report names and shows the right ones. An ordinary user gets there through a
 * user namespace, with the same uid. The supervisor keeps the capabilities that the command loses,
 * even as root; so the command can neither undo a mount, nor get out through /proc/1. */
#pragma once

#include "engine/base/error.h"
#include "tool/trial/confine/confinement.h"
#include "tool/trial/try.h"

// As attempt_run. The caller has one thread. It stays in any user or network namespace that the
// first try needed, and later tries share those.
bool sandbox_run(struct arena *arena, const struct confinement *confinement,
                 const struct run_settings *settings, const struct try_request *request,
                 const char *folder, struct try_outcome *out, struct error *err);
