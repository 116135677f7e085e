/* sampling.h: decides which blocks get a guard, when not all can.
 *
 * A site is a return address with a stack pointer, which tells most callers of a wrapper apart. A
 * site falls due at its first call and then at doubling intervals. Guards are paid from a credit
 * that allocations earn, and the more often a site has been seen, the more of it it must leave. */
#pragma once

#include "guard/state.h"

enum { SITE_BITS = 13 };

// Each thread has its own, so that threads share no cache line. A zeroed one is new.
struct sites {
    uint16_t countdown[1 << SITE_BITS];
    uint8_t level[1 << SITE_BITS]; // how often it has fallen due
    uint32_t random;
};

extern HIDDEN_SYMBOL bool sampling_is_on;

ALWAYS_INLINE unsigned site_of(uintptr_t caller, uintptr_t sp)
{
    return (unsigned)((caller ^ sp << 20) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SITE_BITS));
}

// Counts a call, and says whether it gets a guard.
bool sampling_chooses(struct sites *sites, unsigned site);

// Whether the budget or the mappings are quite used up.
bool sampling_has_no_room(void);

// Accounts for a guarded block that comes or goes. Needs LOCK_SLOTS.
void sampling_charge(int64_t bytes, int64_t addresses, int mappings);
