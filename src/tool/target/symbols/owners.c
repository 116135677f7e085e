#include "tool/target/symbols/owners.h"

#include "tool/support/must.h"

enum { MAX_OPEN_CLAIMS = 64 };

// The claims that cover the address that the sweep has reached.
struct open_claims {
    const struct range *claims[MAX_OPEN_CLAIMS];
    size_t count;
};

static void add_claim(struct open_claims *open, const struct range *claim)
{
    for (size_t i = 0; i < open->count; i++)
        if (open->claims[i]->value <= claim->value && open->claims[i]->end >= claim->end)
            return; // it could never win
    if (open->count < MAX_OPEN_CLAIMS)
        open->claims[open->count++] = claim;
}

// Drops those that have ended, and returns the winner among the rest, or NULL.
static const struct range *winner_at(struct open_claims *open, uint64_t address)
{
    const struct range *winner = NULL;
    for (size_t i = open->count; i-- > 0;) {
        const struct range *claim = open->claims[i];
        if (claim->end <= address)
            open->claims[i] = open->claims[--open->count];
        else if (!winner || claim->value < winner->value)
            winner = claim;
    }
    return winner;
}

owner_table owners_from_claims(struct arena *arena, const range_table *claims, uint64_t limit)
{
    owner_table owners = {0};
    struct open_claims open = {0};
    size_t next = 0;
    for (uint64_t address = 0, end; address < limit; address = end) {
        while (next < claims->count && claims->items[next].start <= address)
            add_claim(&open, &claims->items[next++]);
        end = next < claims->count ? min_u64(claims->items[next].start, limit) : limit;
        const struct range *winner = winner_at(&open, address);
        if (!winner)
            continue;
        end = min_u64(end, winner->end);
        struct owner *last = owners.count ? &owners.items[owners.count - 1] : NULL;
        if (last && last->end == address && last->value == winner->value)
            last->end = end;
        else
            must_push(arena, &owners,
                      (struct owner){.start = address, .end = end, .value = winner->value});
    }
    return owners;
}
