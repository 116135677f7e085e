#include "tool/commands/provoke/search.h"

#include "engine/base/text.h"
#include "tool/commands/provoke/aim.h"
#include "tool/support/must.h"
#include "tool/support/random.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_SWEPT = 48, MOST_TOGETHER = 8, SITES_FOR_EACH_LONG_PAUSE = 16, HOT_ARRIVALS = 2000 };
enum { EARLY_TRIES = 8, LEARNED_AT = 24, SURVEY_INTERVAL = 120, MOST_FILLS = 64 };
static const double shortest_limit = 0.03, longest_limit = 2, least_patience = 0.002; // seconds
static const double good_promise = 0.2, least_promise = 0.05;

static uint64_t place_key(const struct recipe_place *place)
{
    return hash_text(hash_text(HASH_START + place->offset, place->module), place->build ?: "");
}

static double fraction(uint64_t *random)
{
    return (double)(random_next(random) >> 11) / (double)(UINT64_C(1) << 53);
}

static unsigned below(uint64_t *random, size_t bound)
{
    return (unsigned)(random_next(random) % max_u64(bound, 1));
}

void search_aim(struct search *search, const struct report_process *target)
{
    SCRATCH_ARENA(scratch);
    struct map by_word = {0}; // the nearest candidate that has each
    search->target = target;
    vector_for_each (each, &search->candidates) {
        struct candidate *candidate = *each;
        candidate->aim = target ? aim_factor(target, &candidate->place, &candidate->site) : 1;
        const struct candidate *best = map_get(&by_word, candidate->site.word);
        if (candidate->site.word && (!best || best->aim < candidate->aim))
            must(map_put(&scratch, &by_word, candidate->site.word, candidate));
    }
    vector_for_each (each, &search->candidates) {
        const struct candidate *best = map_get(&by_word, (*each)->site.word);
        (*each)->aim = fmax((*each)->aim, best ? best->aim * 0.7 : 0);
    }
}

static void add_site(struct search *search, struct recipe_place place, struct surveyed_site site)
{
    place.offset = site.offset;
    search->best_promise =
        fmax(search->best_promise, site.ends_process ? least_promise : site.promise);
    struct candidate *candidate = map_get(&search->by_place, place_key(&place));
    if (candidate && candidate->site.promise >= site.promise)
        return;
    if (!candidate) {
        candidate = must(arena_new(search->arena, struct candidate));
        must(map_put(search->arena, &search->by_place, place_key(&place), candidate));
        must_push(search->arena, &search->candidates, candidate);
    }
    candidate->place = place;
    candidate->site = site;
    candidate->site.function = must_copy_text(search->arena, site.function);
    candidate->site.word = site.word ? site.word + (search->surveys << 32) : 0;
    candidate->site.threads = (text_list){0};
    vector_for_each (thread, &site.threads)
        must_push(search->arena, &candidate->site.threads, must_copy_text(search->arena, *thread));
}

static void take_survey(struct search *search, const struct survey *survey)
{
    SCRATCH_ARENA(scratch);
    VECTOR(struct recipe_place) modules = {0};
    vector_for_each (module, &survey->modules)
        must_push(&scratch, &modules,
                  (struct recipe_place){.module = must_copy_text(search->arena, module->module),
                                        .is_in_program = module->is_in_program,
                                        .build = must_copy_text(search->arena, module->build)});
    vector_for_each (site, &survey->sites)
        if (site->module < modules.count)
            add_site(search, modules.items[site->module], *site);
    vector_for_each (byte, &survey->compared_bytes)
        if (search->fills.count < MOST_FILLS)
            must_push(search->arena, &search->fills, *byte & UINT8_MAX);
    search->has_foreign_code |= survey->left_code_out;
    search->has_threads |= survey->has_threads;
    search->has_processes |= survey->has_processes;
    search->may_fill &= !survey->reserves_much;
    search_aim(search, search->target);
}

static enum pause_style style_of(const struct pause *pause)
{
    return pause->overlaps ? STYLE_TOGETHER : pause->until == UNTIL_IDLE ? STYLE_LONG : STYLE_SWEEP;
}

void search_learn(struct search *search, const struct recipe *recipe, const struct pause_log *log,
                  double seconds)
{
    search->surveys += recipe->survey != SURVEY_NONE;
    search->widest = max_u64(search->widest, recipe->survey);
    if (log->survey)
        take_survey(search, log->survey);
    seconds -= log->survey ? fmin(log->survey->seconds, seconds * 0.9) : log->seconds_paused;
    if (seconds > 0 && (!recipe->survey || search->seconds == 0))
        search->seconds = search->seconds > 0 ? fmin(search->seconds * 1.2, seconds) : seconds;
    for (size_t i = 0; i < min_u64(recipe->pauses.count, log->pauses.count); i++) {
        const struct pause *pause = &recipe->pauses.items[i];
        struct candidate *candidate = map_get(&search->by_place, place_key(&pause->at));
        if (!candidate)
            continue;
        bool has_raced = false;
        vector_for_each (hold, &log->holds)
            has_raced |= hold->pause == i && hold->uses > 0;
        candidate->has_raced |= has_raced;
        candidate->tries[style_of(pause)] += log->pauses.items[i].holds ? 1 : 0.3;
        if (log->pauses.items[i].holds && !has_raced && style_of(pause) == STYLE_SWEEP)
            candidate->tries[STYLE_LONG] += 0.5; // it has been a long one
    }
}

void search_shorten_pauses(struct search *search, double seconds)
{
    search->wants_control = !search->has_had_control;
    if (seconds > 0)
        search->patience = fmax(fmin(search->patience ?: INFINITY, seconds) / 2, least_patience);
}

struct draw {
    double score;
    const struct candidate *candidate;
};

static int compare_draws(const void *a, const void *b)
{
    double first = ((const struct draw *)a)->score, second = ((const struct draw *)b)->score;
    return (first < second) - (first > second);
}

// For pauses that must come together, one that has failed alone is as good as any.
static double score_of(const struct candidate *candidate, enum pause_style style, size_t turn,
                       uint64_t *random)
{
    double noise = fmin(0.05 + 0.08 * (double)turn, 0.6);
    double worth = candidate->site.promise * candidate->aim * (candidate->has_raced ? 2 : 1);
    double tried = 1 + candidate->tries[style];
    return style == STYLE_TOGETHER ? worth / -log(fraction(random) + 1e-18)
                                   : worth / (tried * tried) * (1 + noise * fraction(random));
}

static void vary_arrivals(struct pause *pause, const struct surveyed_site *site, uint64_t *random)
{
    size_t threads = site->threads.count;
    unsigned arrivals = site->is_hot ? HOT_ARRIVALS : site->arrivals;
    if (threads > 1 && below(random, 2)) {
        pause->thread = site->threads.items[below(random, threads)];
        arrivals /= (unsigned)threads;
    }
    unsigned skipped = below(random, 2) && !site->is_hot
                           ? below(random, arrivals)
                           : (unsigned)pow(arrivals + 1, fraction(random)) - 1;
    skipped = (unsigned)min_u64(skipped, HOT_ARRIVALS);
    pause->first += skipped;
    pause->last += skipped;
}

static struct pause pause_at(const struct candidate *candidate, enum pause_style style,
                             double limit, uint64_t *random)
{
    const struct surveyed_site *site = &candidate->site;
    struct pause pause = {
        .at = candidate->place, .first = 1, .last = 1, .times = 1, .limit = limit};
    if (site->watch) {
        pause.watch = candidate->place;
        pause.watch.offset = site->watch;
    }
    pause.at.does = site->ends_process ? SITE_ENTRY : SITE_READ;
    pause.is_between_processes = site->is_alone;
    pause.overlaps = style == STYLE_TOGETHER;
    if (!site->ends_process && (style == STYLE_SWEEP || (pause.overlaps && below(random, 2))))
        pause.until = site->writes && !site->watch ? UNTIL_ACCESS : UNTIL_WRITE;
    pause.last += style == STYLE_SWEEP ? 2 : pause.overlaps ? below(random, 3) : 0;
    if (candidate->tries[style] >= 1 && below(random, pause.overlaps ? 3 : 1) == 0) {
        vary_arrivals(&pause, site, random);
        pause.times += pause.until != UNTIL_IDLE && below(random, 3) == 0;
    }
    return pause;
}

// A sweep holds each thread only until its word is used, so it tries many sites at once. A long
// pause lets the others run as far as they can, after which little is left to race with.
static enum pause_style choose_style(size_t turn, uint64_t *random)
{
    if (turn < EARLY_TRIES)
        return turn % 3 == 0 ? STYLE_SWEEP : STYLE_LONG;
    unsigned lot = below(random, 10);
    return lot < 2 ? STYLE_SWEEP : lot < 6 ? STYLE_LONG : STYLE_TOGETHER;
}

static size_t choose_count(enum pause_style style, size_t good, size_t turn, uint64_t *random)
{
    if (style == STYLE_TOGETHER)
        return 2 + below(random, MOST_TOGETHER - 1);
    if (style == STYLE_LONG)
        return min_u64(1 + good / SITES_FOR_EACH_LONG_PAUSE, MOST_SWEPT);
    size_t most = min_u64(max_u64(good, 2), MOST_SWEPT);
    return turn == 0 ? most : 1 + below(random, most);
}

static bool share_thread(const struct candidate *a, const struct candidate *b)
{
    vector_for_each (thread, &a->site.threads)
        vector_for_each (other, &b->site.threads)
            if (text_equal(*thread, *other))
                return true;
    return !a->site.threads.count || !b->site.threads.count;
}

static void add_pauses(const struct search *search, struct arena *arena, size_t turn,
                       uint64_t *random, struct recipe *recipe)
{
    enum pause_style style = choose_style(turn, random);
    double limit = fmin(fmax(search->seconds * 1.5, shortest_limit), longest_limit);
    if (turn >= LEARNED_AT && below(random, 8) == 0) // the other party may be far off
        limit *= 6;
    recipe->budget = fmax(limit * 6, search->seconds * 2);
    if (search->patience > 0) {
        limit = fmin(limit, search->patience);
        recipe->budget = fmin(recipe->budget, search->patience);
    }
    VECTOR(struct draw) draws = {0};
    double best = 0;
    vector_for_each (each, &search->candidates) {
        const struct candidate *candidate = *each;
        double tried = candidate->tries[STYLE_LONG];
        if (!candidate->site.ends_process) {
            must_push(arena, &draws,
                      (struct draw){score_of(candidate, style, turn, random), candidate});
            best = fmax(best, candidate->site.promise * candidate->aim);
        } else if (fraction(random) * (1 + tried) < 1 && recipe->pauses.count < MOST_TOGETHER) {
            must_push(arena, &recipe->pauses, pause_at(candidate, STYLE_LONG, limit, random));
        }
    }
    size_t good = 0;
    vector_for_each (draw, &draws)
        good += draw->candidate->site.promise * draw->candidate->aim >= best * good_promise;
    if (draws.count)
        qsort(draws.items, draws.count, sizeof *draws.items, compare_draws);
    size_t count = choose_count(style, good, turn, random);
    // If both parties were paused in turn, each might wait until the other is done.
    bool is_one_sided = style == STYLE_SWEEP && (turn < EARLY_TRIES || below(random, 3));
    // A pause at a test uses up the write that one at the act which follows needs.
    double least_share = turn == 0 || below(random, 2) ? 0.7 : good_promise / 2;
    vector_for_each (draw, &draws) {
        if (count == 0 ||
            (style == STYLE_SWEEP && draw->score < draws.items[0].score * least_share) ||
            (is_one_sided && !share_thread(draw->candidate, draws.items[0].candidate)))
            continue;
        must_push(arena, &recipe->pauses, pause_at(draw->candidate, style, limit, random));
        count--;
    }
}

// The bytes that the code tests for, and then each byte in turn.
static unsigned fill_for(const struct search *search, size_t turn)
{
    enum { POISON = 0xa5, ODD_STEP = 0x5a + 1 };
    return turn < search->fills.count
               ? search->fills.items[turn]
               : (POISON + (turn - search->fills.count) * ODD_STEP) & UINT8_MAX;
}

// A wider one comes at once if there is nothing good to try, and otherwise after a while. One run
// does not take every path, so they are also made again.
static enum survey_scope survey_due(const struct search *search, size_t number)
{
    bool is_at_a_loss =
        search->best_promise < (number > EARLY_TRIES / 2 ? good_promise * 2 : least_promise);
    if (number == 0)
        return SURVEY_OWN;
    if (search->has_foreign_code && search->widest < SURVEY_THREADS &&
        (is_at_a_loss || number > EARLY_TRIES))
        return SURVEY_THREADS;
    if (search->widest < SURVEY_ALL && (search->has_processes || !search->has_threads) &&
        (!search->has_threads || number > LEARNED_AT))
        return SURVEY_ALL;
    if (!search->has_threads || (number != LEARNED_AT * 2 / 3 && number % SURVEY_INTERVAL != 0))
        return SURVEY_NONE;
    return is_at_a_loss || number % (2 * SURVEY_INTERVAL) == 0 ? SURVEY_THREADS : SURVEY_OWN;
}

bool search_next(struct search *search, struct arena *arena, struct recipe *out)
{
    if (search->proposed > 0 && search->surveys == 0)
        return false;
    size_t number = search->proposed++;
    uint64_t random = search->seed + number * UINT64_C(0x632be59bd9b4e019);
    *out = (struct recipe){0};
    out->survey = survey_due(search, number);
    search->widest = max_u64(search->widest, out->survey);
    if (out->survey)
        return true;
    if (search->wants_control) {
        search->wants_control = false;
        search->has_had_control = true;
        return true;
    }

    size_t turn = number - min_u64(search->surveys, number);
    if (turn % 8 != 7) // the kernel also moves the program itself, which a seed cannot
        out->layout = 1 + (random_next(&random) >> 34);
    out->has_fill = search->may_fill && turn % 2 == 0;
    out->fill = search->candidates.count && turn < EARLY_TRIES
                    ? fill_for(search, search->fills.count)
                    : fill_for(search, turn / 2);
    add_pauses(search, arena, turn, &random, out);
    return true;
}
