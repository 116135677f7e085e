/* cache_watch.h: notices when later tries are far faster than the first.
 *
 * That is the mark of a build cache, which skips the stage that crashes. A zeroed watch is ready.
 * Show it the outcomes of one command on one input, in the order in which they arrive. */
#pragma once

#include "tool/trial/try.h"

struct cache_watch {
    double first_seconds; // the longest try up to the first pass, which is what fills a cache
    size_t passes, fast_passes;
    bool warned;
};

// Returns the warning, in the arena, the one time that it is due; otherwise NULL.
const struct message *cache_watch_warning(struct cache_watch *watch, struct arena *arena,
                                          const struct try_outcome *outcome);
