/* side.h: one of the commands that are compared, with all that its tries showed. */
#pragma once

#include "tool/commands/compare/pair_test.h"
#include "tool/trial/cache_watch.h"
#include "tool/trial/observation.h"
#include "tool/trial/tally.h"

enum { MOST_SIDES = 26, MOST_OUTPUTS = 16 };

struct output_sample {
    const char *text;
    uint64_t hash; // of the whole, which the text may not be
};

struct side {
    const char *command; // for a shell
    const char *argv[4];
    struct tally tally;
    bool has_verdict;      // as every side has but the first
    struct pair_test test; // against the first side
    struct cache_watch cache_watch;

    // Of its first tries only.
    VECTOR(const struct observation *) observations;
    size_t observed_passes;
    VECTOR(struct output_sample) outputs; // of passes
};

// "A" for the first.
static inline const char *side_name(size_t index)
{
    return &"A\0B\0C\0D\0E\0F\0G\0H\0I\0J\0K\0L\0M\0N\0O\0P\0Q\0R\0S\0T\0U\0V\0W\0X\0Y\0Z"[2 *
                                                                                           index];
}
