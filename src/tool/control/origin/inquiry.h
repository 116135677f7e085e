/* inquiry.h: records a supervised run, and gives each crash in it its origin.
 *
 * The search is made while the crashed process is still there, and before its report is passed on.
 * Ctrl-C or the end of the time leaves it with the part of the chain that has been proved. */
#pragma once

#include "tool/control/replay/recorder.h"
#include "tool/control/supervise/supervise.h"
#include "tool/support/progress.h"

struct inquiry {
    struct run_recorder recorder;
    const struct origin_settings *settings;
    double start_time;
    size_t crashes; // that have been looked into
    struct progress progress;
    bool shows_progress;
};

// Adds its observer to the options if their settings ask for origins.
void inquiry_attach(struct inquiry *inquiry, struct supervise_options *options,
                    bool shows_progress);
