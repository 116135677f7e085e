#include "engine/unwind/fold.h"

#include "engine/base/map.h"

enum { MAX_PERIODS_TRIED = 32 };

// For each item, the index of the next equal one, or `count`.
static uint32_t *link_equal_items(struct arena *arena, const uint64_t *items, size_t count)
{
    uint32_t *next = arena_array(arena, uint32_t, count);
    struct map latest = {0};
    for (size_t i = count; next && i-- > 0;) {
        const uint32_t *later = map_get(&latest, items[i]);
        next[i] = (uint32_t)(later ? (size_t)(later - next) : count);
        if (!map_put(arena, &latest, items[i], &next[i]))
            return NULL;
    }
    return next;
}

// The cycle from `start` that covers the most. A period can only end at an equal item.
static struct cycle longest_cycle(const uint64_t *items, const uint32_t *next, size_t count,
                                  size_t start, size_t *budget)
{
    struct cycle best = {.start = start};
    size_t again = next[start];
    for (int tries = 0; tries < MAX_PERIODS_TRIED && (again - start) * LEAST_TURNS <= count - start;
         tries++) {
        size_t length = again - start, end = again;
        while (end < count && items[end] == items[end - length] && *budget) {
            end++;
            --*budget;
        }
        size_t turns = (end - start) / length;
        if (turns >= LEAST_TURNS && turns * length > best.count * best.length)
            best = (struct cycle){.start = start, .length = length, .count = turns};
        // A longer period that ends within a run of this one would break where this one did.
        do
            again = next[again];
        while (turns >= 2 && again + length <= end && again < count);
    }
    return best;
}

bool fold_find_cycles(struct arena *arena, const uint64_t *items, size_t count, cycles *out)
{
    if (count < LEAST_FOLDED_FRAMES || count >= UINT32_MAX)
        return true;
    const uint32_t *next = link_equal_items(arena, items, count);
    size_t budget = count * 64 + (1 << 24); // near misses must not add up to quadratic time
    for (size_t start = 0; next && start < count && budget;) {
        struct cycle cycle = longest_cycle(items, next, count, start, &budget);
        size_t covered = cycle.length * cycle.count;
        if (covered >= LEAST_FOLDED_FRAMES && !vector_push(arena, out, cycle))
            return false;
        start += covered >= LEAST_FOLDED_FRAMES ? covered : 1;
    }
    return next != NULL;
}
