/* file_view.h: arranges the files that a confined try sees, in a mount namespace of its own.
 *
 * First every mount becomes read-only and loses its devices. That alone keeps the machine safe;
 * the rest gives back what commands need: overlays to write to, harmless devices, and the try's
 * folder in the place of the original. */
#pragma once

#include "engine/base/error.h"
#include "tool/trial/confine/confinement.h"
#include "tool/trial/confine/overlays.h"
#include "tool/trial/try.h"

struct layered_cache {
    const char *path;
    int lower;         // a descriptor for what is really there, or -1
    const char *upper; // in the overlays' store; or NULL
};

struct file_view {
    const struct confinement *confinement;
    const char *copy, *scratch;
    const char *folder; // where the try is to run
    struct overlays overlays;
    VECTOR(struct layered_cache) caches;
    int new_layer;
};

// Call it outside the namespace, where a path can still make an automounter act. `scratch` is an
// empty folder, which the try will find in memory.
struct file_view file_view_plan(struct arena *arena, const struct confinement *confinement,
                                const struct try_request *request, const char *scratch);

// Call it as the first process of new mount and pid namespaces. After a failure, run nothing.
bool file_view_enter(struct file_view *view, bool in_user_namespace, struct error *err);

// Fills the confinement's new cache layer, if it asks for one. False if that is not worth keeping.
bool file_view_save_caches(const struct file_view *view);
