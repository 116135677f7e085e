/* beliefs.h: for each of many things, the odds that the crash cannot do without it.
 *
 * A run that did not crash is a miss. It says that some member of the set it left out is needed,
 * unless it was just unlucky. Each miss multiplies its members' odds by how well they would
 * explain it, given the other members. Going over the misses again as members are ruled out
 * (belief propagation) moves the blame to those that remain, and costs no runs. */
#pragma once

#include "engine/base/vector.h"

struct miss {
    uint32_t *members;
    double *factors; // by which it has multiplied each member's odds
    uint32_t count;
    double strength; // the chance that a run of a tree with the bug would not have ended so
    uint32_t expiry; // it is forgotten when fewer things than this are left
};

struct beliefs {
    struct arena arena;
    double *odds;
    VECTOR(struct miss *) misses;
};

struct miss *beliefs_add(struct beliefs *beliefs, const uint32_t *members, uint32_t count,
                         double strength);

// Works a miss's factors out again, as after a change of its strength.
void beliefs_update(struct beliefs *beliefs, struct miss *miss);

// Takes a miss's effect back. It keeps its members.
void beliefs_retract(struct beliefs *beliefs, struct miss *miss);

// Takes what is gone out of every miss, and updates them all. `left` things remain.
void beliefs_propagate(struct beliefs *beliefs, const bool *gone, uint32_t left);
