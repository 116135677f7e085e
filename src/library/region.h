/* region.h: keeps cached packed rules true while code comes and goes.
 *
 * Code that stays for good is cached under its address alone. Other code is cached under a stamp
 * too, which differs for whatever is later put in its place, so nothing need ever be flushed.
 *
 * Signals: safe. */
#pragma once

#include "library/loaded.h"
#include "library/unwind_cache.h"

// The loaded object that a walk was last in. Outside them all, the object is zero and the stamp
// is that of registered code.
struct region {
    struct loaded_object object;
    uint64_t stamp; // 0 if it cannot be told from another
};

static inline uint64_t unwind_cache_key(uint64_t pc, bool is_return_address, uint64_t stamp)
{
    return pc ^ (uint64_t)!is_return_address << 63 ^ stamp;
}

void region_enter(struct region *region, uint64_t address);
void region_remember(const struct region *region, uint64_t pc, bool is_return_address,
                     union packed_rule rule);

// After a miss, the region is the one that holds the code.
static inline union packed_rule region_recall(struct region *region, uint64_t pc,
                                              bool is_return_address)
{
    union packed_rule step = unwind_cache_get(unwind_cache_key(pc, is_return_address, 0));
    if (__builtin_expect(step.kind != PACKED_NONE, true))
        return step;
    uint64_t address = pc - is_return_address;
    if (address < region->object.start || address >= region->object.end)
        region_enter(region, address);
    return unwind_cache_get(unwind_cache_key(pc, is_return_address, region->stamp));
}

// Generated code that nobody registered can be told only by its bytes.
bool stamp_of_generated_code(struct memory *memory, uint64_t pc, uint64_t *stamp);
