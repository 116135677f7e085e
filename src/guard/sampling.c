#include "guard/sampling.h"

#include "guard/addresses.h"
#include "guard/pages.h"
#include "guard/stacks.h"
#include "guard/tally.h"

enum {
    TOP_LEVEL = 12, // at which a site falls due every 4,096 calls or so
    FIRST_CREDIT = 600,
    // How many blocks earn one guard: when speed was asked for, and when only memory is short.
    SAMPLE_PRICE = 1024,
    BUDGET_PRICE = 32,
    // Percentages of the budget, the addresses or the mappings, whichever is scarcest.
    RESUME_ALL_BELOW = 25,
    SAMPLE_FROM = 70,
    FULL = 90,
};

bool sampling_is_on;
static uint64_t spent_bytes, spent_addresses, spent_mappings, percent_used;
static uint64_t samples;

void sampling_charge(int64_t bytes, int64_t addresses, int mappings)
{
    spent_bytes += (uint64_t)bytes;
    spent_addresses += (uint64_t)addresses;
    spent_mappings += (uint64_t)mappings;
    uint64_t of_budget = (spent_bytes + stacks_size()) * 100 / heap.budget;
    uint64_t of_mappings = spent_mappings * 100 / pages_mapping_limit(spent_mappings);
    // The other half is for freed blocks, cells and records.
    uint64_t of_addresses = spent_addresses * 200 / max_u64(addresses_share(), 1);
    percent_used = max_u64(max_u64(of_budget, of_mappings), of_addresses);
    if (!sampling_is_on && percent_used >= SAMPLE_FROM) {
        tally_note(percent_used == of_budget     ? EVENT_PASSED_BUDGET
                   : percent_used == of_mappings ? EVENT_PASSED_MAP_LIMIT
                                                 : EVENT_PASSED_SHARE);
        sampling_is_on = true;
    } else if (sampling_is_on && percent_used < RESUME_ALL_BELOW && !(heap.modes & GUARD_SAMPLE)) {
        sampling_is_on = false;
    }
}

bool sampling_has_no_room(void)
{
    return percent_used >= 100;
}

// Irregular, so as not to fall into step with a loop, but the same in every run.
static uint16_t next_interval(struct sites *sites, unsigned level)
{
    sites->random = sites->random * 1664525 + 1013904223;
    unsigned mean = 1U << level;
    return (uint16_t)(mean / 2 + (sites->random >> 16) % mean);
}

bool sampling_chooses(struct sites *sites, unsigned site)
{
    if (sites->countdown[site]) {
        sites->countdown[site]--;
        return false;
    }
    unsigned level = sites->level[site];
    sites->level[site] += level < TOP_LEVEL;
    sites->countdown[site] = next_interval(sites, level);

    uint64_t price = heap.modes & GUARD_SAMPLE ? SAMPLE_PRICE : BUDGET_PRICE;
    uint64_t credit = FIRST_CREDIT + heap.tally.unguarded / price;
    uint64_t reserved = FIRST_CREDIT * level / (level + 2);
    if (samples + reserved >= credit || percent_used + level >= FULL)
        return false;
    __atomic_fetch_add(&samples, 1, __ATOMIC_RELAXED);
    return true;
}
