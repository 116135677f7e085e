/* log.h: what came of following a recipe in one run, as plain data. */
#pragma once

#include "engine/report/report.h"
#include "tool/control/recipe/recipe.h"

// An instruction that ran while there was more than one thread.
struct surveyed_site {
    size_t module;   // an index into the survey's
    uint64_t offset; // as in a place
    uint64_t watch;  // the site whose word it depends on, if that is not its own; or 0
    uint64_t function_start, function_end;
    const char *function; // or NULL
    double promise;       // how likely a pause there is to matter, from 0 to 1
    size_t word;          // equal for sites that share one; or 0
    unsigned arrivals;    // at least
    bool is_hot;          // it had many more
    bool is_alone;        // in its process
    bool writes, ends_process;
    text_list threads; // a few that ran it
};

struct survey {
    VECTOR(struct recipe_place) modules;
    VECTOR(struct surveyed_site) sites;
    VECTOR(unsigned) compared_bytes; // constants that its code tests for
    bool has_threads, has_processes; // more than one at a time
    size_t traps;                    // that were met
    double seconds;                  // that they cost, at a guess
    bool left_code_out;
    bool reserves_much; // memory, which a fill would touch
};

// A thread at one moment.
struct party {
    struct recipe_place place;      // or none
    struct report_process *process; // with that thread alone
    double time;                    // in seconds since the run began
    bool writes;
};

enum hold_end { ENDED_WITH_RUN, ENDED_BY_WORD, ENDED_BY_IDLE, ENDED_BY_LIMIT };

// One time that a pause held a thread.
struct hold_record {
    size_t pause; // its index in the recipe
    unsigned arrival;
    int tid;
    double began, ended;
    enum hold_end end;
    unsigned uses; // of the word, by other threads
    // Of the last few, if the run failed or the recipe asks.
    struct party *waiter, *other;
    const char *word; // as the source has it; or NULL
};

struct pause_record {
    bool is_found;
    unsigned holds;
    struct recipe_place at, watch; // with their names, where a hold has its `waiter`
};

// What provoke made of a try, which its journal keeps.
enum try_verdict {
    VERDICT_UNJUDGED,
    VERDICT_NOTHING,
    VERDICT_SLOWED,
    VERDICT_OTHER,
    VERDICT_SOUGHT,
    VERDICT_SPOILT, // by a stop of ours
};

struct pause_log {
    VECTOR(struct pause_record) pauses; // one for each of the recipe's
    VECTOR(struct hold_record) holds;   // in the order of their start
    double seconds_paused, end_time;    // the latter is that of the first crash, if there was one
    bool is_stuck;                      // every thread waits, and none can wake another
    bool lacks_memory_setup;            // the layout or the fill could not be arranged
    bool cut_transfer_short;            // a stop of ours ended a long write or receive early
    VECTOR(int) impatient;              // threads that gave up waiting for a paused one
    struct survey *survey;              // or NULL
    enum try_verdict verdict;
};

extern const struct shape pause_log_shape;

// The hold of a pause that is likeliest to have mattered; NULL if it had none.
const struct hold_record *pause_log_key_hold(const struct pause_log *log, size_t pause);

// Whether it tells more, as that of a container may than the one from outside.
bool pause_log_is_fuller(const struct pause_log *log, const struct pause_log *other);

// Why a run that passed says nothing about the bug; or NULL. The log may be NULL.
const struct report_advice *pause_log_shortfall(struct arena *arena, const struct recipe *recipe,
                                                const struct pause_log *log);
