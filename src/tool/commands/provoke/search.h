/* search.h: chooses the recipe of each try, from what the earlier ones showed.
 *
 * The first try is a survey. Its sites are then drawn by their promise, less the more often a pause
 * there has come to nothing. It runs nothing itself, so a test can stand in for the program. */
#pragma once

#include "engine/base/map.h"
#include "tool/control/recipe/log.h"

enum pause_style { STYLE_SWEEP, STYLE_LONG, STYLE_TOGETHER, STYLE_COUNT };

struct candidate {
    struct recipe_place place;
    struct surveyed_site site;
    double aim;                // a factor for how near it is to the failure that is sought
    double tries[STYLE_COUNT]; // a pause that was never reached counts in part
    bool has_raced;            // another thread used its word during a pause
};

struct search {
    struct arena *arena;
    uint64_t seed;
    bool may_fill;

    VECTOR(struct candidate *) candidates;
    struct map by_place;
    VECTOR(unsigned) fills; // to try first
    size_t proposed, surveys;
    bool has_threads, has_processes, has_foreign_code;
    enum survey_scope widest; // that has been proposed
    double best_promise;
    double seconds;  // that a try usually takes, less its pauses
    double patience; // seconds of pausing that the command can bear, or 0 if it can bear any
    bool wants_control, has_had_control; // a try without pauses
    const struct report_process *target; // or NULL
};

// False while it waits for the first survey.
bool search_next(struct search *search, struct arena *arena, struct recipe *out);

// `seconds` is 0 unless the try passed.
void search_learn(struct search *search, const struct recipe *recipe, const struct pause_log *log,
                  double seconds);

// From now on it prefers the code on the process's stacks, and whatever shares a word with that.
void search_aim(struct search *search, const struct report_process *target);

// Pauses of that many seconds made the command time out.
void search_shorten_pauses(struct search *search, double seconds);
