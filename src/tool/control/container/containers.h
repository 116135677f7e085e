/* containers.h: supervises a command together with the containers that it runs.
 *
 * A container's processes are no descendants of `docker run`. So wherever in the command's tree
 * that is about to start, it is made to start a client (client.h) instead, which puts a second
 * inquest inside (inside.h). What those find joins the result. A command that runs no container
 * has nothing changed, and nothing is made for it. INQUEST_CONTAINERS=off turns all this off,
 * and INQUEST_CONTAINERS=mount-debug-info lets containers read this machine's debug info. */
#pragma once

#include "tool/control/container/exchange.h"

// For a caller that wants more of a container than its crashes. Each is optional.
struct container_hooks {
    void *context;
    // Before the first container starts.
    void (*complete_order)(void *context, struct container_order *order);
    // Soon after each crash inside one. The result will have the same pointer for it.
    void (*at_crash)(void *context, struct report_process *process);
    // For each that answered to the end. `core` is a file that is about to be removed, or NULL.
    void (*after_answer)(void *context, const struct container_answer *answer, const char *core);
    const char *folder; // for temporary files, in the stead of TMPDIR
};

// As supervise_with_recipe(). Containers end with a contained or timed-out command; otherwise those
// that still run are let go. `hooks` may be NULL.
bool supervise_with_containers(struct arena *arena, const struct supervise_options *options,
                               const struct container_hooks *hooks, struct supervise_result *result,
                               struct error *err);

// The result's advice about containers, or NULL. That on one which is not watched comes first.
const struct report_advice *containers_advice(const struct supervise_result *result);
