/* imaging.h: when to copy a process that is about to handle a fault or unwind a panic.
 *
 * Whether it will survive is not known yet, and a runtime may fault all day long. So a process is
 * copied at the first fault of each class, and at others only while the copies have taken less than
 * a two-hundredth of its time. A zeroed budget is ready for use. */
#pragma once

#include "tool/target/dump/live_image.h"

enum { IMAGED_CLASSES = 16 };

struct image_budget {
    uint64_t classes[IMAGED_CLASSES];
    size_t class_count;
    double next_time;
};

struct task;

// Faults that a program takes on purpose are alike in signal, code, kind of address and region of
// the code. A panic has a zeroed fault.
bool imaging_is_due(struct image_budget *budget, const struct fault *fault, uint64_t pc);

// Stops some of the task's other threads, which then wait for the main loop. NULL if it cannot be
// read.
struct live_image *imaging_take(struct task *task, const struct fault *fault);
