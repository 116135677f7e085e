#include "tool/commands/provoke/shrink.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

#include <math.h>

enum { SINGLES_TRIED = 3, MORE_ARRIVALS = 7 };
// The answer names what is kept as a cause, and on a busy machine pauses may miss by chance.
enum { PASSES_TO_BLAME_MEMORY = 8 };
static const double replay_limit = 0.25; // seconds; a busy machine may be that slow

struct shrinking {
    struct arena *scratch;
    struct evidence_table *table;
    struct recipe recipe; // the best so far
    struct shrink_result result;
};

struct evidence *evidence_for(struct evidence_table *table, const char *recipe)
{
    uint64_t key = hash_text(HASH_START, recipe);
    struct evidence *evidence = map_get(&table->by_text, key);
    if (!evidence) {
        evidence = must(arena_new(table->arena, struct evidence));
        evidence->recipe = must(arena_strdup(table->arena, recipe));
        must(map_put(table->arena, &table->by_text, key, evidence));
    }
    return evidence;
}

void evidence_add(struct evidence *evidence, bool failed)
{
    if (failed && evidence->runs < 64)
        evidence->history |= UINT64_C(1) << evidence->runs;
    evidence->runs++;
    evidence->failures += failed;
}

static struct evidence *evidence_of(struct shrinking *s, const struct recipe *recipe)
{
    return evidence_for(s->table, recipe_text(s->scratch, recipe));
}

// Whether it fails so often before it passes so often. Once a question is pending, all get no.
static bool fails(struct shrinking *s, const struct recipe *recipe, size_t failures, size_t passes)
{
    if (s->result.wanted)
        return false;
    struct evidence *evidence = evidence_of(s, recipe);
    for (size_t run = 0; failures && passes; run++) {
        if (run == evidence->runs) {
            s->result.wanted = evidence;
            s->result.wanted_runs = failures;
            return false;
        }
        *(evidence->history >> run & 1 ? &failures : &passes) -= 1;
    }
    return failures == 0 && evidence->log;
}

static void adopt(struct shrinking *s, const struct recipe *recipe)
{
    s->recipe = *recipe;
    s->result.best = evidence_of(s, recipe);
}

static bool adopt_if_it_fails(struct shrinking *s, struct recipe recipe)
{
    bool holds = fails(s, &recipe, 2, 2);
    if (holds)
        adopt(s, &recipe);
    return holds;
}

// A copy that lacks the pauses from `start` up to `end`.
static struct recipe without(struct shrinking *s, const struct recipe *recipe, size_t start,
                             size_t end)
{
    struct recipe copy = *recipe;
    memset(&copy.pauses, 0, sizeof copy.pauses);
    for (size_t i = 0; i < recipe->pauses.count; i++)
        if (i < start || i >= end)
            must_push(s->scratch, &copy.pauses, recipe->pauses.items[i]);
    return copy;
}

struct recipe shrink_to_effects(struct arena *arena, const struct recipe *lead,
                                const struct pause_log *log)
{
    struct recipe recipe = {.layout = lead->layout,
                            .has_fill = lead->has_fill,
                            .fill = lead->fill,
                            .timeout = lead->timeout,
                            .explains = true};
    vector_for_each (hold, &log->holds)
        if (hold->pause < lead->pauses.count && hold == pause_log_key_hold(log, hold->pause))
            must_push(arena, &recipe.pauses, lead->pauses.items[hold->pause]);
    return recipe;
}

// A failure mostly follows close on the pause that caused it.
static bool try_singles(struct shrinking *s, const struct recipe *whole)
{
    size_t count = whole->pauses.count;
    for (size_t i = 1; i <= min_u64(count, SINGLES_TRIED); i++) {
        struct recipe single = {.timeout = whole->timeout, .explains = true};
        must_push(s->scratch, &single.pauses, whole->pauses.items[count - i]);
        if (adopt_if_it_fails(s, single))
            return true;
    }
    return false;
}

static void drop_memory_setup(struct shrinking *s, size_t passes)
{
    struct recipe smaller = s->recipe;
    smaller.layout = 0;
    if (s->recipe.layout && fails(s, &smaller, 2, passes))
        adopt(s, &smaller);
    smaller = s->recipe;
    smaller.has_fill = false;
    if (s->recipe.has_fill && fails(s, &smaller, 2, passes))
        adopt(s, &smaller);
}

static void drop_what_is_spare(struct shrinking *s)
{
    drop_memory_setup(s, 2);
    for (size_t size = s->recipe.pauses.count; size > 0; size = size == 1 ? 0 : (size + 1) / 2)
        for (size_t start = 0; start < s->recipe.pauses.count;)
            if (!adopt_if_it_fails(s, without(s, &s->recipe, start, start + size)))
                start += size;
    struct recipe smaller = without(s, &s->recipe, 0, 0);
    vector_for_each (pause, &smaller.pauses)
        pause->overlaps = false;
    if (evidence_of(s, &smaller) != s->result.best)
        adopt_if_it_fails(s, smaller);
    drop_memory_setup(s, PASSES_TO_BLAME_MEMORY);
}

// Names serve in any build, and the later recipes are the ones that may be saved.
static struct recipe with_names(struct shrinking *s, const struct pause_log *log)
{
    struct recipe named = without(s, &s->recipe, 0, 0);
    for (size_t i = 0; i < min_u64(named.pauses.count, log->pauses.count); i++) {
        const struct pause_record *record = &log->pauses.items[i];
        struct pause *pause = &named.pauses.items[i];
        const struct hold_record *hold = pause_log_key_hold(log, i);
        pause->at = record->at.module ? record->at : pause->at;
        pause->watch = record->watch.module ? record->watch : pause->watch;
        if (hold && hold->end != ENDED_BY_LIMIT)
            pause->limit = fmin(fmax(pause->limit * 4, replay_limit), LONGEST_PAUSE);
    }
    return named;
}

static bool ends_by_word(struct shrinking *s, const struct recipe *recipe, size_t pause)
{
    if (!fails(s, recipe, 2, 2))
        return false;
    const struct hold_record *hold = pause_log_key_hold(evidence_of(s, recipe)->log, pause);
    return hold && hold->end == ENDED_BY_WORD;
}

// In a long pause much may happen. A use of the word is to blame only if it is enough to wait for.
static struct recipe with_events(struct shrinking *s, const struct recipe *named,
                                 const struct pause_log *log)
{
    struct recipe recipe = without(s, named, 0, 0);
    bool knows_word = true;
    for (size_t i = 0; i < recipe.pauses.count; i++) {
        const struct hold_record *hold = pause_log_key_hold(log, i);
        struct pause *pause = &recipe.pauses.items[i];
        if (!hold || !hold->other || hold->end == ENDED_BY_WORD || hold->end == ENDED_WITH_RUN)
            continue;
        pause->until = hold->other->writes ? UNTIL_WRITE : UNTIL_ACCESS;
        pause->times = 1;
        pause->limit = fmax(pause->limit, replay_limit);
        if (ends_by_word(s, &recipe, i))
            continue;
        pause->times = (unsigned)max_u64(hold->uses, 1);
        if (ends_by_word(s, &recipe, i))
            continue;
        *pause = named->pauses.items[i];
        knows_word = false;
    }
    s->result.knows_word = knows_word;
    return recipe;
}

enum hardening { MEETS = 1, WIDENS = 2 };

// On a busy machine the other party may come too early, or the first arrivals be of no use.
static struct recipe hardened(struct shrinking *s, const struct recipe *plain,
                              const struct pause_log *log, unsigned how)
{
    struct recipe recipe = without(s, plain, 0, 0);
    for (size_t i = 0; i < recipe.pauses.count; i++) {
        const struct hold_record *hold = pause_log_key_hold(log, i);
        struct pause *pause = &recipe.pauses.items[i];
        if (how & MEETS && hold && hold->other)
            pause->other = hold->other->place;
        if (how & WIDENS) {
            pause->first = pause->first > MORE_ARRIVALS ? pause->first - MORE_ARRIVALS / 2 : 1;
            pause->last = (unsigned)min_u64(pause->last + MORE_ARRIVALS, MOST_ARRIVALS);
        }
    }
    return recipe;
}

// Of the runs that settled that it is not sure.
static size_t early_failures(const struct evidence *evidence, size_t replays)
{
    size_t failures = 0;
    for (size_t run = 0, passes = 0; run < min_u64(evidence->runs, replays) && passes < 2; run++)
        *(evidence->history >> run & 1 ? &failures : &passes) += 1;
    return failures;
}

static void replay(struct shrinking *s, size_t replays)
{
    static const unsigned ways[] = {MEETS | WIDENS, WIDENS, MEETS, 0};
    const struct pause_log *log = s->result.best->log;
    struct recipe named = with_names(s, log), evented = with_events(s, &named, log);
    const struct recipe *plain[] = {&evented, &named};
    struct recipe best = named;
    size_t most = 0;
    s->result.is_replaying = true;
    for (size_t i = 0; i < COUNT(ways) * COUNT(plain); i++) {
        struct recipe recipe = hardened(s, plain[i % COUNT(plain)], log, ways[i / COUNT(plain)]);
        if (fails(s, &recipe, replays, 1)) {
            adopt(s, &recipe);
            return;
        }
        fails(s, &recipe, replays - 1, 2);
        size_t failures = early_failures(evidence_of(s, &recipe), replays);
        if (failures > most && evidence_of(s, &recipe)->log) {
            most = failures;
            best = recipe;
        }
    }
    struct evidence *evidence = evidence_of(s, &best);
    if (evidence->log)
        adopt(s, &best);
    if (!s->result.wanted && evidence->runs < replays) {
        s->result.wanted = evidence;
        s->result.wanted_runs = replays - evidence->runs;
    }
}

struct shrink_result shrink(struct evidence_table *table, const struct recipe *lead,
                            const struct pause_log *log, size_t replays)
{
    SCRATCH_ARENA(scratch);
    struct shrinking s = {.scratch = &scratch, .table = table};
    struct recipe whole = shrink_to_effects(&scratch, lead, log);
    if (!try_singles(&s, &whole) && fails(&s, &whole, 1, 3))
        adopt(&s, &whole);
    if (s.result.best)
        drop_what_is_spare(&s);
    if (s.result.best && !s.result.wanted)
        replay(&s, replays);
    s.result.state = s.result.wanted ? SHRINK_PENDING : s.result.best ? SHRINK_DONE : SHRINK_LOST;
    return s.result;
}
