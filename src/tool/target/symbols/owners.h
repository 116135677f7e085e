/* owners.h: for each address, the one unit that describes it.
 *
 * Many units claim the code of an inline function, and the linker kept the first one's. */
#pragma once

#include "engine/base/sorted.h"

struct owner {
    uint64_t start, end;
    uint64_t value;
};
typedef VECTOR(struct owner) owner_table; // in order, and not overlapping

// Gives each address below `limit` to the claim with the lowest value. `claims` is sealed.
owner_table owners_from_claims(struct arena *arena, const range_table *claims, uint64_t limit);

// NULL if none covers the address.
static inline const struct owner *owner_of(const struct owner *owners, size_t count,
                                           uint64_t address)
{
    size_t before = count_keys_up_to(owners, count, sizeof *owners, address);
    return before && address < owners[before - 1].end ? &owners[before - 1] : NULL;
}
