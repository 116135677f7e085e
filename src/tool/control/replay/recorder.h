/* recorder.h: an observer that records every x86-64 process of a run, as recording.h describes.
 *
 * A program is recorded from when its loader has mapped its libraries. Its threads take turns: one
 * gives way when it makes a call that may block, when another observer holds it, and when its time
 * is up. A recording ends with its process. */
#pragma once

#include "tool/control/replay/recording.h"
#include "tool/control/supervise/observer.h"

struct run_recorder {
    struct observer observer;
    uint64_t seed; // 0 for long, even turns; another shuffles them, to bring out races
};

// The caller may add callbacks that are left NULL, such as at_report.
void recorder_begin(struct run_recorder *recorder, uint64_t seed);

// NULL if it has none.
struct recording *recorder_recording_of(const struct run_recorder *recorder,
                                        const struct process *process);
