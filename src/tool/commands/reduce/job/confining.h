/* confining.h: how each of a reduction's runs is confined, and which cache layer it gets.
 *
 * The layer comes from the first run of a known tree that crashed, so it holds the work that led up
 * to the crash. A cache can hide a crash; so candidates get the layer only once a known tree has
 * crashed with it, and it is given up if none does. */
#pragma once

#include "tool/commands/reduce/job/input.h"
#include "tool/commands/reduce/search/oracle.h"
#include "tool/trial/confine/confinement.h"

// What the user allows the runs.
struct permissions {
    bool unconfined, network;
    text_list writable;
};

enum layer_state { LAYER_WANTED, LAYER_ON_TRIAL, LAYER_PROVEN, LAYER_NONE };

struct confining {
    bool is_on;
    struct confinement confinement;
    enum layer_state state;
    const char *layer;
    size_t misses; // on trial
};

// Refuses a command that cannot work in confinement, and a writable path that is not there.
bool confining_begin(struct confining *confining, struct arena *arena,
                     const struct permissions *permissions, const struct input *input,
                     const char *const *command, struct error *err);

// `spare` is a path that the run may make into a layer.
struct confinement confining_choose(const struct confining *confining, enum purpose purpose,
                                    const char *spare);

// Takes in how a run ended that had this confinement.
void confining_learn(struct confining *confining, struct arena *arena,
                     const struct confinement *used, const struct run *run);
