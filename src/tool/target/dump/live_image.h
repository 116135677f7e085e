/* live_image.h: a copy of a stopped process, for a report that may be wanted after it has run on.
 *
 * It has every thread's registers and stack. A small process's data is copied whole; of a large
 * one's, the small mappings and what the threads point to. */
#pragma once

#include "tool/target/dump/live.h"

struct live_image;

// `tid` is the thread that matters most, and comes first. NULL if the memory cannot be read.
struct live_image *live_image_take(int pid, int tid);
void live_image_free(struct live_image *image);

// Whether it has all of the process's private data.
bool live_image_is_whole(const struct live_image *image);

// Gives an opened process the image's mappings, threads and stacks, and perhaps its data. They are
// borrowed. The caller seals it.
void live_image_restore(struct arena *arena, const struct live_image *image, bool with_data,
                        struct live_process *live);
