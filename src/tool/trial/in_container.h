/* in_container.h: the part of a try that happens inside a container, seen from both sides: what it
 * ran, and the core of its crash. */
#pragma once

#include "tool/control/container/containers.h"
#include "tool/trial/kept_core.h"
#include "tool/trial/observation.h"
#include "tool/trial/try.h"

struct try_containers {
    struct arena *arena;
    const struct try_request *request;
    struct observation *observation; // of the try, or NULL
    struct kept_core *core;
    bool has_observed;
};

// `folder` is for temporary files.
struct container_hooks try_containers_hooks(struct try_containers *containers, const char *folder);

// The main function of the inquest inside, for a try or a run. Takes the words after ROLE_INSIDE.
int in_container_main(struct arena *arena, int argc, char **argv);
