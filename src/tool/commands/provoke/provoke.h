/* provoke.h: searches for a rare failure, and shrinks what brings it to a recipe.
 *
 * A try that fails is a lead, which is shrunk and replayed. If that gives no sure recipe, or does
 * not show what the threads race for, the search goes on for a while, now aimed at the failure. */
#pragma once

#include "tool/commands/provoke/answer.h"
#include "tool/commands/provoke/search.h"
#include "tool/commands/provoke/shrink.h"

struct lead {
    struct recipe recipe;
    const struct try_outcome *outcome;
};

struct provoke {
    const char *const *command; // ends with NULL
    bool until_crash;
    const char *core_folder;           // or NULL
    const struct report_process *like; // or NULL
    uint64_t seed;                     // or 0

    struct trial_options options;
    const char *first_recipe; // the user's, to be tried before any other; or NULL
    const char *command_line, *core_prefix;
    struct series series;
    struct search search;
    struct evidence_table evidence;
    struct arena proposal; // holds the latest recipe until it is submitted
    uint64_t next_tag;
    size_t search_runs, search_limit;

    size_t found_at; // or 0
    VECTOR(struct lead) leads;
    size_t leads_done, recipes_made;
    struct shrink_result shrinking, best; // of the current lead, and of any
    bool is_done;
    const char *core;

    struct tally others; // the tries that did not fail as sought
    size_t slowed, slowed_survey_at;
    size_t slow_surveys; // those of the slowed that were surveys, and did not crash
    const struct try_outcome *slowed_example, *slowed_survey;
    size_t holds;
};

// Needs the members before `options`. Then call series_run.
bool provoke_open(struct provoke *provoke, struct arena *arena, const struct trial_options *options,
                  struct error *err);

// Of two results the one with more is the better.
double shrink_worth(const struct shrink_result *result);

// After series_run. It leaves the recipe's path, and the commands that need it, to the caller.
struct provoke_answer provoke_sum_up(struct provoke *provoke);

// In account.c. Fills in the pauses, the other party and the cause.
void account_for(struct arena *arena, const struct recipe *recipe, const struct pause_log *log,
                 bool knows_word, struct provoke_answer *answer);

// Whether there is nothing more to learn of what the pauses wait for.
bool account_is_whole(const struct pause_log *log, bool knows_word);

// Whether only the raced word can tell who the other party is, as no other thread was seen to fail.
bool account_needs_word(const struct report_process *failed, const struct hold_record *hold);

// Once the recipe has been saved. It may be NULL.
struct next_step *provoke_next_step(const struct provoke *provoke,
                                    const struct provoke_answer *answer);
