/* search.h: finds out which of many changes can be made together while the crash stays.
 *
 * Every pass is a puzzle: numbered things that might go, such as units, comments or names, and a
 * way to build the tree without any set of them. The search tries sets, adopts each tree that
 * crashes, and never needs a run to be repeatable.
 *
 * With several workers it counts each attempt under way as a pass, the likeliest outcome, and so
 * chooses a different set for each. A crash of an attempt that has been overtaken clears its set,
 * which then goes along with the next. */
#pragma once

#include "tool/commands/reduce/search/need.h"
#include "tool/commands/reduce/search/reduction.h"

// How far a search goes: until nothing has even this chance of being removable.
#define MIN_CHANCE_QUICK 0.15
#define MIN_CHANCE_THOROUGH 0.04

struct puzzle {
    uint32_t count;
    double *odds; // that each must stay: the prior, and afterwards the result; may be 0 or INFINITY
    need_list needs;
    double min_chance;
    bool may_grow;     // else a tree that is no smaller is not tried
    size_t max_misses; // gives up after so many runs in a row without a gain; or 0
    size_t max_gains;  // stops after so many; or 0
    bool *gone;        // gets what has gone in the end; may be NULL

    struct file_tree (*build)(struct puzzle *puzzle, struct arena *arena, const bool *gone);
    // Optional. Marks the things that the command's complaint about a broken tree seems to miss.
    void (*blame_from_output)(struct puzzle *puzzle, const char *output, bool *blamed);
};

// Nothing is under way afterwards.
void search_solve(struct reduction *reduction, struct puzzle *puzzle);

// Odds for `count` things, of which `expected` must stay.
double *even_odds(struct arena *arena, size_t count, double expected);
