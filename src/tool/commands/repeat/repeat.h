/* repeat.h: how often does one command crash, and in how many ways? */
#pragma once

#include "tool/commands/repeat/answer.h"
#include "tool/trial/cache_watch.h"

struct repeat {
    const char *const *command; // ends with NULL
    bool until_crash;
    const char *core_folder; // or NULL

    const char *command_line, *core_prefix;
    struct series series;
    struct tally tally;
    struct cache_watch cache_watch;
    bool passes_print;
    uint64_t next_tag;
};

// Needs `command`, `until_crash` and `core_folder`. Then call series_run.
bool repeat_open(struct repeat *repeat, struct arena *arena, const struct trial_options *options,
                 struct error *err);

// After series_run.
struct repeat_answer repeat_sum_up(struct repeat *repeat);
