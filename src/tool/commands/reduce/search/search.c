#include "tool/commands/reduce/search/search.h"

#include "tool/commands/reduce/search/beliefs.h"
#include "tool/commands/reduce/search/chooser.h"
#include "tool/support/must.h"

#include <math.h>

enum { ERRORS_BEFORE_CAUTION = 3 };

static const double CERTAIN = 0.999;
static const double BLAME_STRENGTH = 0.99;
static const double SHARING = 0.75;
// An error may have been about something else that has gone since.
static const double ERROR_LIFE = 1.5;
// The odds that a set which crashed on an earlier tree is needed after all.
static const double CLEARED_ODDS = 1e-3;
// The rate is checked once the passes in a row would have held this many crashes.
static const double DROUGHT = 8;

struct puzzle_search {
    struct arena arena;
    struct reduction *reduction;
    struct puzzle *puzzle;
    struct beliefs beliefs;
    struct chooser *chooser;
    enum caution caution;
    bool has_been_cautious;
    bool *gone, *marks;
    uint32_t *blamed;
    struct map passes_used; // by the hash of a tree: how many of its passes the beliefs hold
    size_t adoptions, errors, under_way, runs_at_gain, steps_back;
    double drought;
};

// The context of an attempt.
struct guess {
    struct miss *miss;
    size_t adoptions; // when it started
};

double *even_odds(struct arena *arena, size_t count, double expected)
{
    double *odds = must(arena_array(arena, double, count + 1));
    for (size_t i = 0; i < count; i++)
        odds[i] = fmin(0.5, expected / count);
    return odds;
}

static void remove_things(struct puzzle_search *search, const uint32_t *things, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        search->gone[things[i]] = true;
    chooser_remove(search->chooser, search->gone);
    beliefs_propagate(&search->beliefs, search->gone, chooser_count(search->chooser));
}

static size_t *passes_used(struct puzzle_search *search, uint64_t hash)
{
    size_t *used = map_get(&search->passes_used, hash);
    if (!used) {
        used = must(arena_new(&search->arena, size_t));
        must(map_put(&search->arena, &search->passes_used, hash, used));
    }
    return used;
}

static void make_error(struct puzzle_search *search, struct miss *miss, double strength)
{
    miss->strength = fmin(strength, 1 - search->reduction->failure_rate);
    miss->expiry = chooser_count(search->chooser) / ERROR_LIFE;
    beliefs_update(&search->beliefs, miss);
}

// Whether earlier runs, or the tree itself, already tell how it would fare.
static bool settle_without_run(struct puzzle_search *search, const struct file_tree *tree,
                               const uint32_t *chosen, uint32_t count)
{
    struct reduction *reduction = search->reduction;
    uint64_t hash = file_tree_hash(tree);
    if (hash == reduction_best(reduction)->hash) {
        remove_things(search, chosen, count);
        return true;
    }
    const struct record *record = reduction_record(reduction, hash);
    const struct milestone *best = reduction_best(reduction);
    bool is_no_gain = !search->puzzle->may_grow && file_tree_size(tree) >= best->size &&
                      tree->count >= best->tree.count;
    if (record->broken || is_no_gain || (reduction->vet && !reduction->vet(&best->tree, tree))) {
        make_error(search, beliefs_add(&search->beliefs, chosen, count, 0), CERTAIN);
        return true;
    }
    if (*passes_used(search, hash) >= record->passes)
        return false;
    ++*passes_used(search, hash);
    beliefs_add(&search->beliefs, chosen, count, reduction->rate);
    return true;
}

// False if there is nothing worth trying.
static bool try_next(struct puzzle_search *search)
{
    struct puzzle *puzzle = search->puzzle;
    const uint32_t *chosen;
    uint32_t count = chooser_choose(search->chooser, puzzle->odds, puzzle->min_chance, &chosen);
    if (count == 0)
        return false;
    memcpy(search->marks, search->gone, puzzle->count);
    for (uint32_t i = 0; i < count; i++)
        search->marks[chosen[i]] = true;
    struct tree_attempt *attempt = attempt_new();
    attempt->tree = puzzle->build(puzzle, &attempt->arena, search->marks);
    if (settle_without_run(search, &attempt->tree, chosen, count)) {
        attempt_release(attempt);
        return true;
    }
    struct guess *guess = attempt->context = must(arena_new(&attempt->arena, struct guess));
    guess->miss = beliefs_add(&search->beliefs, chosen, count, search->reduction->rate);
    guess->adoptions = search->adoptions;
    search->under_way++;
    reduction_start(search->reduction, attempt, PURPOSE_CANDIDATE);
    return true;
}

static void take_crash(struct puzzle_search *search, const struct tree_attempt *attempt)
{
    const struct guess *guess = attempt->context;
    struct miss *miss = guess->miss;
    beliefs_retract(&search->beliefs, miss);
    search->drought = 0;
    if (guess->adoptions == search->adoptions) {
        reduction_adopt(search->reduction, &attempt->tree);
        search->adoptions++;
        search->runs_at_gain = search->reduction->runs;
        remove_things(search, miss->members, miss->count);
        return;
    }
    for (uint32_t i = 0; i < miss->count; i++) {
        double *odds = &search->puzzle->odds[miss->members[i]];
        *odds = fmin(*odds, CLEARED_ODDS / miss->count);
    }
    beliefs_propagate(&search->beliefs, search->gone, chooser_count(search->chooser));
}

static void take_error(struct puzzle_search *search, const struct tree_attempt *attempt,
                       struct miss *miss)
{
    struct puzzle *puzzle = search->puzzle;
    uint32_t count = 0;
    if (puzzle->blame_from_output && attempt->output && miss->count > 1) {
        memset(search->marks, false, puzzle->count);
        puzzle->blame_from_output(puzzle, attempt->output, search->marks);
        for (uint32_t i = 0; i < miss->count; i++)
            if (search->marks[miss->members[i]])
                search->blamed[count++] = miss->members[i];
    }
    if (count > 0 && count < miss->count)
        make_error(search, beliefs_add(&search->beliefs, search->blamed, count, 0), BLAME_STRENGTH);
    make_error(search, miss, CERTAIN);
}

// Taken whole, a class is hardly likelier to be needed for being large. Its parts share its odds,
// which also makes the largest go first.
static void share_odds(struct puzzle_search *search, double power)
{
    if (search->caution <= NEED_HUNCH)
        return;
    for (uint32_t i = 0; i < search->puzzle->count; i++)
        if (!search->gone[i])
            search->puzzle->odds[i] *= pow(chooser_cycle_size(search->chooser, i), power);
}

static void set_caution(struct puzzle_search *search, enum caution caution)
{
    const struct puzzle *puzzle = search->puzzle;
    share_odds(search, SHARING);
    search->caution = caution;
    search->chooser =
        chooser_new(&search->arena, puzzle->count, &puzzle->needs, caution, search->gone);
    share_odds(search, -SHARING);
    beliefs_propagate(&search->beliefs, search->gone, chooser_count(search->chooser));
}

// Where much breaks, the fault lies with cutting things in half, and not with the things cut.
static void beware_of_errors(struct puzzle_search *search)
{
    search->errors++;
    if (search->has_been_cautious || search->reduction->failure_rate > 0 ||
        search->caution != NEED_HUNCH || search->puzzle->needs.count == 0 ||
        search->errors < ERRORS_BEFORE_CAUTION || search->errors * 2 < search->adoptions)
        return;
    search->has_been_cautious = true;
    set_caution(search, NEED_WHOLE_TYPES);
    vector_for_each (miss, &search->beliefs.misses)
        if ((*miss)->expiry > 0)
            beliefs_retract(&search->beliefs, *miss);
}

static bool is_current(const struct puzzle_search *search)
{
    return search->reduction->steps_back == search->steps_back;
}

static void take_result(struct puzzle_search *search, struct tree_attempt *attempt)
{
    const struct guess *guess = attempt->context;
    if (attempt->verdict == VERDICT_CRASH) {
        take_crash(search, attempt);
    } else if (attempt->verdict == VERDICT_ERROR) {
        take_error(search, attempt, guess->miss);
        beware_of_errors(search);
    } else {
        ++*passes_used(search, attempt->run.hash);
        search->drought += search->reduction->rate;
    }
    // Passes that were under way together are no sign of a drought.
    if (search->drought > DROUGHT + search->under_way * search->reduction->rate) {
        search->drought = 0;
        reduction_control(search->reduction, 1);
    }
}

static bool may_go_on(const struct puzzle_search *search)
{
    size_t max_misses = search->puzzle->max_misses;
    return reduction_may_run(search->reduction) && is_current(search) &&
           (!search->puzzle->max_gains || search->adoptions < search->puzzle->max_gains) &&
           (!max_misses || search->reduction->runs < search->runs_at_gain + max_misses);
}

static void run(struct puzzle_search *search)
{
    for (;;) {
        bool exhausted = false;
        while (!exhausted && may_go_on(search) && reduction_has_room(search->reduction))
            exhausted = !try_next(search);
        if (exhausted && search->caution > NEED_FIRM && search->under_way == 0) {
            set_caution(search, search->caution - 1);
            continue;
        }
        struct tree_attempt *attempt = reduction_wait(search->reduction);
        if (!attempt)
            return;
        search->under_way--;
        if (is_current(search))
            take_result(search, attempt);
        attempt_release(attempt);
    }
}

void search_solve(struct reduction *reduction, struct puzzle *puzzle)
{
    struct puzzle_search search = {
        .reduction = reduction,
        .puzzle = puzzle,
        .beliefs = {.odds = puzzle->odds},
        .runs_at_gain = reduction->runs,
        .steps_back = reduction->steps_back,
    };
    search.gone = puzzle->gone ?: must(arena_array(&search.arena, bool, puzzle->count + 1));
    search.marks = must(arena_array(&search.arena, bool, puzzle->count + 1));
    search.blamed = must(arena_array(&search.arena, uint32_t, puzzle->count + 1));
    set_caution(&search, NEED_HUNCH);
    run(&search);
    arena_release(&search.beliefs.arena);
    arena_release(&search.arena);
}
