/* outside.h: what the files of the outer inquest share about one command's containers.
 *
 * containers.c notices them and tells them when to stop; gather.c reads their answers. */
#pragma once

#include "engine/base/map.h"
#include "tool/control/container/command_line.h"
#include "tool/control/container/containers.h"
#include "tool/control/container/decoder.h"
#include "tool/control/supervise/observer.h"

struct container {
    struct engine_line line;
    int client;
    uint64_t client_birth; // since its pid may pass to another process
    uint64_t followed;     // how much of its answer outside_follow has read
    timeline announced;    // the crashes that it found there
};

struct outside {
    struct arena *arena;
    const struct supervise_options *options;
    struct container_hooks hooks;
    struct supervise_result *result;
    struct supervise_delegate delegate;
    struct observer follower; // for hooks.at_crash
    double next_follow_time;

    const char *folder; // of the exchange; NULL until the first container
    int request;
    struct container_order order;
    struct decoder_service decoder;
    VECTOR(struct container) containers; // by number
    bool saw_commit;                     // while a container of ours was running
    struct map waiters;                  // by pid: the clients and their ancestors

    timeline findings;  // of the processes outside
    advice_list advice; // to give in any case
    advice_list advice_on_failure;
};

// Gives hooks.at_crash the crashes that have come since the last call.
void outside_follow(struct outside *outside);

// Completes the result.
void outside_gather(struct outside *outside);
