/* run.h: one run that follows a recipe, and the observers that it takes. */
#pragma once

#include "tool/control/pause/sites.h"
#include "tool/control/recipe/log.h"
#include "tool/control/supervise/session.h"
#include "tool/support/clock.h"

struct recipe_run {
    struct arena *arena;  // the log's
    struct arena scratch; // lasts as long as the run
    const struct run_settings *settings;
    struct recipe recipe;
    struct pause_log *log;
    struct code_files files;
    double start;
    size_t holding; // how many threads are held now
};

static inline double recipe_run_time(const struct recipe_run *run)
{
    return monotonic_seconds() - run->start;
}

// A file's code in one process.
struct loaded_code {
    struct code_file *file;
    uint64_t bias, start, end;
};
typedef VECTOR(struct loaded_code) loaded_codes;

// Each lives in the run's scratch, and is NULL if the recipe has no need of it.
struct observer *memory_setup_begin(struct recipe_run *run); // the layout and the fill
struct observer *pausing_begin(struct recipe_run *run);
struct observer *surveying_begin(struct recipe_run *run);
struct observer *hang_watch_begin(struct recipe_run *run);

// Puts what it has learned in the log.
void surveying_end(struct observer *observer);
