/* survey.h: what is noted of a run's sites while it is surveyed.
 *
 * survey.c sets the traps and takes the notes. promise.c then judges each site. */
#pragma once

#include "tool/control/pause/run.h"

enum { WORDS_KEPT = 8, SITES_BEFORE = 3, THREADS_KEPT = 3 };

enum call_role { CALLS_OTHER, CALLS_LOCK, CALLS_UNLOCK, CALLS_WAIT, CALLS_SPAWN, CALLS_FREE };

struct seen_word {
    size_t number;
    int first_tid;
    bool is_shared, is_written;
};

struct seen_site {
    const struct code_site *site;
    enum call_role role;
    unsigned depth; // in the C library: how many calls lie between the user's code and it
    unsigned arrivals, unlocked_arrivals, burst;
    bool is_hot, had_company;
    const struct seen_word *words[WORDS_KEPT];
    const struct seen_site *before[SITES_BEFORE]; // in the thread that came first; the latest first
    uint64_t threads[THREADS_KEPT];
    size_t thread_count;
};
typedef VECTOR(struct seen_site *) seen_sites;

// Adds the most promising to the survey.
void promise_judge(struct recipe_run *run, const seen_sites *sites, struct survey *survey);
