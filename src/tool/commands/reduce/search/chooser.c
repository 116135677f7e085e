#include "tool/commands/reduce/search/chooser.h"

#include "engine/base/sorted.h"
#include "tool/support/must.h"

#include <math.h>
#include <string.h>

// A little under a half, since a crash is proof and a pass is not.
static const double BEST_CHANCE = 0.45;

// The edges from node n are targets[first[n]] up to targets[first[n + 1]].
struct need_graph {
    uint32_t *first, *targets;
};

struct ranked {
    uint64_t key, thing;
};

struct chooser {
    uint32_t *alive, alive_count;
    struct need_graph needs;
    uint32_t *cycle; // for each thing: one of those that need it and that it needs; or itself
    uint32_t *cycle_size;
    double *cycle_chance;

    // For walks of a graph.
    bool *is_waiting; // alive, and not yet reached
    uint32_t *line, *cursor, *stack;
    struct ranked *ranking;
};

static uint32_t *numbers(struct arena *arena, size_t count)
{
    return must(arena_array(arena, uint32_t, count + 2));
}

static struct need_graph make_graph(struct arena *arena, uint32_t count, const need_list *needs,
                                    enum caution caution, bool reversed)
{
    struct need_graph graph = {numbers(arena, count), numbers(arena, needs->count)};
    vector_for_each (need, needs)
        graph.first[(reversed ? need->needed : need->user) + 2] += need->caution <= caution;
    for (uint32_t i = 0; i < count; i++)
        graph.first[i + 2] += graph.first[i + 1];
    vector_for_each (need, needs)
        if (need->caution <= caution)
            graph.targets[graph.first[(reversed ? need->needed : need->user) + 1]++] =
                reversed ? need->user : need->needed;
    return graph;
}

static void begin_walks(struct chooser *chooser)
{
    for (uint32_t i = 0; i < chooser->alive_count; i++)
        chooser->is_waiting[chooser->alive[i]] = true;
}

// Appends a thing to the line, after all that it leads to. Returns the line's new length.
static uint32_t walk(struct chooser *chooser, const struct need_graph *graph, uint32_t thing,
                     uint32_t length)
{
    for (uint32_t depth = 0;;) {
        if (chooser->is_waiting[thing]) {
            chooser->is_waiting[thing] = false;
            chooser->cursor[thing] = graph->first[thing];
            chooser->stack[depth++] = thing;
        }
        uint32_t top;
        while (depth > 0 &&
               (top = chooser->stack[depth - 1], chooser->cursor[top] == graph->first[top + 1])) {
            chooser->line[length++] = top;
            depth--;
        }
        if (depth == 0)
            return length;
        thing = graph->targets[chooser->cursor[top]++];
    }
}

// Kosaraju's algorithm: one walk along the needs, and one against them.
static void find_cycles(struct chooser *chooser, struct arena *scratch,
                        const struct need_graph *users)
{
    uint32_t count = chooser->alive_count, *order = numbers(scratch, count);
    begin_walks(chooser);
    for (uint32_t i = 0, length = 0; i < count; i++)
        length = walk(chooser, &chooser->needs, chooser->alive[i], length);
    memcpy(order, chooser->line, count * sizeof *order);
    begin_walks(chooser);
    for (uint32_t i = count; i-- > 0;)
        for (uint32_t member = walk(chooser, users, order[i], 0); member-- > 0;) {
            chooser->cycle[chooser->line[member]] = order[i];
            chooser->cycle_size[order[i]]++;
        }
}

struct chooser *chooser_new(struct arena *arena, uint32_t count, const need_list *needs,
                            enum caution caution, const bool *gone)
{
    struct chooser *chooser = must(arena_new(arena, struct chooser));
    *chooser = (struct chooser){
        .alive = numbers(arena, count),
        .needs = make_graph(arena, count, needs, caution, false),
        .cycle = numbers(arena, count),
        .cycle_size = numbers(arena, count),
        .cycle_chance = must(arena_array(arena, double, count + 1)),
        .is_waiting = must(arena_array(arena, bool, count + 1)),
        .line = numbers(arena, count),
        .cursor = numbers(arena, count),
        .stack = numbers(arena, count),
        .ranking = must(arena_array(arena, struct ranked, count + 1)),
    };
    for (uint32_t i = 0; i < count; i++)
        if (!gone[i])
            chooser->alive[chooser->alive_count++] = i;
    SCRATCH_ARENA(scratch);
    struct need_graph users = make_graph(&scratch, count, needs, caution, true);
    find_cycles(chooser, &scratch, &users);
    return chooser;
}

void chooser_remove(struct chooser *chooser, const bool *gone)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < chooser->alive_count; i++)
        if (!gone[chooser->alive[i]])
            chooser->alive[kept++] = chooser->alive[i];
    chooser->alive_count = kept;
}

uint32_t chooser_count(const struct chooser *chooser)
{
    return chooser->alive_count;
}

uint32_t chooser_cycle_size(const struct chooser *chooser, uint32_t thing)
{
    return chooser->cycle_size[chooser->cycle[thing]];
}

// Falls as the odds rise. It is coarse, so that near ties keep the order of the text.
static uint64_t rank_key(double odds)
{
    uint64_t bits;
    memcpy(&bits, &odds, sizeof bits);
    return UINT16_MAX - (bits >> 47);
}

// A cycle that is probably needed must not block the tail, however low each member's odds are.
static void line_up(struct chooser *chooser, const double *odds)
{
    const uint32_t *alive = chooser->alive, count = chooser->alive_count;
    for (uint32_t i = 0; i < count; i++)
        chooser->cycle_chance[chooser->cycle[alive[i]]] = 1;
    for (uint32_t i = 0; i < count; i++)
        chooser->cycle_chance[chooser->cycle[alive[i]]] /= 1 + odds[alive[i]];
    for (uint32_t i = 0; i < count; i++) {
        double chance = chooser->cycle_chance[chooser->cycle[alive[i]]];
        double rank = chance < BEST_CHANCE ? 1 / fmax(chance, 1e-300) - 1 : odds[alive[i]];
        chooser->ranking[i] = (struct ranked){rank_key(rank), alive[i]};
    }
    must(sort_by_key(chooser->ranking, count, sizeof(struct ranked)));
    begin_walks(chooser);
    for (uint32_t i = 0, length = 0; i < count; i++)
        length = walk(chooser, &chooser->needs, chooser->ranking[i].thing, length);
}

uint32_t chooser_choose(struct chooser *chooser, const double *odds, double min_chance,
                        const uint32_t **chosen)
{
    line_up(chooser, odds);
    uint32_t count = chooser->alive_count, *first_place = chooser->cursor;
    for (uint32_t i = count; i-- > 0;)
        first_place[chooser->cycle[chooser->line[i]]] = i;

    uint32_t cut = count, cycles_start = count;
    double chance = 1, chance_at_cut = INFINITY;
    for (uint32_t i = count; i-- > 0 && chance_at_cut > BEST_CHANCE;) {
        chance /= 1 + odds[chooser->line[i]];
        if (chance < min_chance)
            break;
        cycles_start = min_u64(cycles_start, first_place[chooser->cycle[chooser->line[i]]]);
        if (cycles_start == i && BEST_CHANCE - chance <= chance_at_cut - BEST_CHANCE) {
            cut = i;
            chance_at_cut = chance;
        }
    }
    *chosen = chooser->line + cut;
    return count - cut;
}
