#include "tool/trial/cache_watch.h"

#include "tool/support/progress.h"

#include <math.h>

enum { TIMES_FASTER = 3, FAST_PASSES_NEEDED = 2 };
static const double least_saving = 0.5;  // seconds; a cold disk or a busy machine explains less
static const double time_to_examine = 2; // at most, as a rule; a crashed try's time includes it

const struct message *cache_watch_warning(struct cache_watch *watch, struct arena *arena,
                                          const struct try_outcome *outcome)
{
    double first = watch->first_seconds, now = outcome->seconds;
    if (watch->passes == 0 && (outcome->result == TRY_PASSED || outcome->result == TRY_CRASHED))
        watch->first_seconds =
            fmax(first, outcome->result == TRY_CRASHED && now < time_to_examine ? 0 : now);
    if (watch->warned || outcome->result != TRY_PASSED) // any other try ends early anyway
        return NULL;

    watch->passes++;
    watch->fast_passes += now * TIMES_FASTER < first && first - now > least_saving;
    if (watch->fast_passes < FAST_PASSES_NEEDED || watch->fast_passes * 2 <= watch->passes)
        return NULL;
    watch->warned = true;
    return MESSAGE(arena, "cache-may-skip-crash",
                   "the first try took {first:text} and later ones {later:text}: a build cache may "
                   "be skipping "
                   "the stage that crashes (see --fresh-cache and --prepare)",
                   duration_text(arena, first), duration_text(arena, now));
}
