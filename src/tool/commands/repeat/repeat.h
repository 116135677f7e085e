/* repeat.h: how often does one command crash, and in how many ways? */
#pragma once

#include "engine/report/render.h"
#include "tool/trial/cache_watch.h"
#include "tool/trial/series.h"
#include "tool/trial/tally.h"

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

// Set the first three fields and zero the rest. Then call series_run.
bool repeat_open(struct repeat *repeat, struct arena *arena, const struct trial_options *options,
                 struct error *err);

// Whether the number of tries was fixed beforehand, so that the exact interval holds.
bool repeat_is_exact(const struct repeat *repeat);

struct interval repeat_interval(const struct repeat *repeat);

void repeat_write_text(struct writer *out, const struct repeat *repeat,
                       const struct text_style *style);
void repeat_write_json(struct writer *out, const struct repeat *repeat);
