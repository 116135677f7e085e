/* side.h: one of the commands that are compared, with all that its tries showed. */
#pragma once

#include "tool/commands/compare/duel.h"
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
    struct duel duel; // against the first side
    struct cache_watch cache_watch;

    // Of its first tries only.
    VECTOR(const struct observation *) observations;
    size_t observed_passes;
    VECTOR(struct output_sample) outputs; // of passes
};

static inline char side_letter(size_t index)
{
    return (char)('A' + index);
}
