#include "tool/commands/reduce/search/beliefs.h"

#include "tool/support/must.h"

#include <math.h>

struct miss *beliefs_add(struct beliefs *beliefs, const uint32_t *members, uint32_t count,
                         double strength)
{
    struct miss *miss = must(arena_new(&beliefs->arena, struct miss));
    *miss = (struct miss){
        .members = must(arena_copy(&beliefs->arena, members, count * sizeof *members)),
        .factors = must(arena_array(&beliefs->arena, double, count)),
        .count = count,
        .strength = strength,
    };
    for (uint32_t i = 0; i < count; i++)
        miss->factors[i] = 1;
    must_push(&beliefs->arena, &beliefs->misses, miss);
    beliefs_update(beliefs, miss);
    return miss;
}

void beliefs_update(struct beliefs *beliefs, struct miss *miss)
{
    double none_needed = 1;
    for (uint32_t i = 0; i < miss->count; i++) {
        double *odds = &beliefs->odds[miss->members[i]];
        *odds /= miss->factors[i];
        none_needed /= 1 + *odds;
    }
    for (uint32_t i = 0; i < miss->count; i++) {
        double *odds = &beliefs->odds[miss->members[i]];
        double no_other_needed = fmin(1, none_needed * (1 + *odds));
        miss->factors[i] = 1 / (1 - miss->strength * no_other_needed);
        *odds *= miss->factors[i];
    }
}

void beliefs_retract(struct beliefs *beliefs, struct miss *miss)
{
    miss->strength = 0;
    beliefs_update(beliefs, miss);
}

void beliefs_propagate(struct beliefs *beliefs, const bool *gone, uint32_t left)
{
    size_t kept_misses = 0;
    vector_for_each (entry, &beliefs->misses) {
        struct miss *miss = *entry;
        uint32_t kept = 0;
        for (uint32_t i = 0; i < miss->count; i++)
            if (!gone[miss->members[i]]) {
                miss->members[kept] = miss->members[i];
                miss->factors[kept++] = miss->factors[i];
            }
        miss->count = kept;
        if (left < miss->expiry)
            miss->strength = 0;
        beliefs_update(beliefs, miss);
        if (kept > 0 && miss->strength > 0)
            beliefs->misses.items[kept_misses++] = miss;
    }
    beliefs->misses.count = kept_misses;
}
