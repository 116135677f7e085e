/* survey.h: what is noted of a run's sites while it is surveyed.
 *
 * survey.c sets the traps, survey_notes.c takes the notes, and promise.c then judges each site. */
#pragma once

#include "tool/control/pause/run.h"

enum { WORDS_KEPT = 8, SITES_BEFORE = 3, THREADS_KEPT = 3 };

enum call_role {
    CALLS_OTHER,
    CALLS_LOCK,
    CALLS_UNLOCK,
    CALLS_WAIT,
    CALLS_FREE,
    CALLS_SPAWN,
    CALLS_JOIN
};

// An actor is a thread, or in Go a goroutine. Uses are numbered in the order in which they came.
struct seen_use {
    uint64_t actor;
    size_t number;
};

struct seen_word {
    size_t number;
    struct seen_use uses[2], writes[2]; // the latest, and the latest by another actor
};

// A site's first use of a word.
struct site_word {
    const struct seen_word *word;
    struct seen_use use;
};

struct seen_site {
    const struct code_site *site;
    enum call_role role;
    unsigned depth; // in the C library: how many calls lie between the user's code and it
    unsigned arrivals, unlocked_arrivals, burst;
    bool is_hot, had_company, is_in_threaded; // the last, a process that has had threads
    struct site_word words[WORDS_KEPT];
    const struct seen_site *before[SITES_BEFORE]; // in the thread that came first; the latest first
    uint64_t threads[THREADS_KEPT];
    size_t thread_count;
};
typedef VECTOR(struct seen_site *) seen_sites;

struct resting_trap {
    struct seen_site *seen;
    uint64_t address;
};

struct surveyed_process {
    loaded_codes codes;
    VECTOR(struct resting_trap) resting;
    struct map opened;  // the functions whose sites have traps, by address
    range_table shared; // memory that other processes see too
    bool has_had_threads;
};

struct surveyed_thread {
    const struct seen_site *last[SITES_BEFORE];
    struct resting_trap lifted;
    unsigned locks;
    bool has_joined;
};

struct surveying {
    struct observer observer;
    struct recipe_run *run;
    struct survey *survey;
    struct map by_site, words;
    seen_sites sites;
    size_t traps, entries, spawners, functions_left_out;
    double next_round;
    bool has_compared[UINT8_MAX + 1];
};

static inline struct surveyed_process *surveyed(struct surveying *s, const struct process *process)
{
    return process->notes[s->observer.slot];
}

enum call_role call_role_of(const char *callee);

void survey_note_shared_memory(struct surveying *s, const struct task *task);
void survey_note_arrival(struct surveying *s, struct task *task,
                         const struct live_registers *registers, struct seen_site *seen,
                         struct surveyed_thread *thread);

static inline bool seen_site_writes(const struct seen_site *seen)
{
    return seen->site->does == SITE_WRITE || (seen->role && seen->role < CALLS_SPAWN);
}

// Whether it is a library's other than the C library's, as far as can be told quickly.
bool function_is_surely_foreign(const struct site_function *function);

// Adds the most promising to the survey.
void promise_judge(struct recipe_run *run, const seen_sites *sites, struct survey *survey);
