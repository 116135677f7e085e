/* answer.h: the answer of `inquest provoke`. */
#pragma once

#include "tool/control/recipe/log.h"
#include "tool/trial/series.h"
#include "tool/trial/tally.h"

// A thread at the moment of its part in the race. Its frames refer to the report's first process.
struct racer {
    const char *function, *file; // the innermost of the user's own
    unsigned line;
    const char *label;       // the function's name for people
    const char *does, *word; // of the other party
    const char *callee;      // in whose call it did that; or NULL
    bool uncertain;          // it did that during the pause, but something later may be to blame
    double time;
    struct report_thread thread;
};

struct provoked_pause {
    struct racer waiter;
    unsigned arrival;
    bool is_at_exit;
    enum hold_end end;
    double ended;
    struct racer *other; // or NULL
};

struct provoke_answer {
    const char *tool_version, *redacted;
    struct series_summary series;
    text_list command;
    uint64_t seed;
    size_t runs, found_at, places, holds;
    bool is_aimed;

    const struct message *cause, *detail;
    VECTOR(struct provoked_pause) pauses;
    struct racer *other_party;
    bool needs_layout, needs_fill, is_minimal;
    double failure_time;
    const char *recipe, *recipe_text;
    size_t replay_runs, replay_failures;
    const struct report *report;
    const char *output, *core;

    size_t slowed;
    bool is_in_doubt; // more than a survey's being slow kept a try from passing
    const struct message *slowed_note;
    struct tally others;
    message_list hints;
    const char *next_run, *next_repeat;
    struct next_step *next_step; // or NULL
};

extern const struct answer_kind provoke_answer;

// Whether it has brought the failure back often enough for a pass to mean anything.
static inline bool provoke_recipe_is_proven(const struct provoke_answer *answer)
{
    return answer->replay_failures > 1 && answer->replay_failures * 4 >= answer->replay_runs;
}

// In timeline.c.
void view_timeline(struct document *d, const struct provoke_answer *answer);
