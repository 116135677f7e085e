#include "tool/control/replay/search.h"

#include "tool/support/clock.h"
#include "tool/target/dump/live_thread.h"

enum { FIRST_HIT_LIMIT = 48, FIRST_DISTANCE = 4, SITE_STEPS = 64, FEW_MISSES = 4 };
static const double landmark_interval = 0.002; // seconds of replay that are worth a fork

static const struct spy *spy_that_is_hit(const struct spy *spies, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (spies[i].is_hit)
            return &spies[i];
    return NULL;
}

static struct landmark *landmark_here(struct replay *replay, enum replay_event event)
{
    if (event == REPLAY_AT_LANDMARK || event == REPLAY_FAILED)
        return event == REPLAY_FAILED ? NULL : replay->from;
    return replay_leave_landmark(
        replay, event == REPLAY_HIT ? spy_that_is_hit(replay->spies, replay->spy_count) : NULL);
}

struct backward_search {
    struct replay_history *history;
    const struct hit_query *query;
    const struct landmark *before;
    uint64_t hit_limit, distance;
};

// The instruction at which the search begins has not been run yet.
static bool counts(const struct backward_search *search, const struct replay *replay,
                   enum replay_event event)
{
    const struct spy *spy = spy_that_is_hit(replay->spies, replay->spy_count);
    const struct landmark *before = search->before;
    if (!spy || spy->trap.size)
        return spy != NULL;
    if (event == REPLAY_AT_LANDMARK)
        return replay->from != before;
    return before->kind != AT_END || before->stretch != replay->stretch ||
           cpu_hash(&replay->cpu) != search->history->stretches.items[before->stretch]->end_hash;
}

static struct landmark *go_to_hit(const struct backward_search *search, struct landmark *from,
                                  uint64_t number)
{
    SCOPED_REPLAY(replay);
    enum replay_event event = REPLAY_FAILED;
    if (replay_open(&replay, search->history, from, search->query->spies, search->query->spy_count))
        while (number && (event = replay_run(&replay)) != REPLAY_FAILED)
            number -= counts(search, &replay, event);
    return landmark_here(&replay, event);
}

// The last hit between `end` and the landmark before it. If there are too many, there is a new
// landmark at the last that was seen, and `is_hot` is set.
static struct landmark *scan(const struct backward_search *search, struct landmark *end,
                             bool *is_hot)
{
    struct replay_history *history = search->history;
    SCOPED_REPLAY(replay);
    struct landmark *last = NULL;
    uint64_t hits = 0, since_landmark = 0;
    if (!replay_open(&replay, history, end->previous, search->query->spies,
                     search->query->spy_count))
        return NULL;
    for (;;) {
        struct landmark *from = replay.from;
        enum replay_event event = replay_run(&replay);
        bool is_hit = event != REPLAY_FAILED && counts(search, &replay, event);
        since_landmark += is_hit;
        if (event == REPLAY_FAILED ||
            (event == REPLAY_AT_LANDMARK && is_hit && !search->query->slack))
            return landmark_here(&replay, event);
        if (event == REPLAY_AT_LANDMARK) {
            uint64_t slack = search->query->slack;
            uint64_t number =
                since_landmark > slack ? since_landmark - slack : since_landmark && !last;
            return number ? go_to_hit(search, from, number) : last;
        }
        *is_hot = is_hit && ++hits > search->hit_limit;
        if (*is_hot || (is_hit && monotonic_seconds() - replay.busy_since >
                                      landmark_interval + 4 * history->fork_seconds)) {
            last = landmark_here(&replay, event);
            since_landmark = 0;
        }
        if (*is_hot)
            return NULL;
    }
}

// Passes in one replay the landmarks before `end` that have no replica. Returns the earliest of
// them after which there is no hit.
static struct landmark *skip_misses(const struct backward_search *search, struct landmark *end)
{
    struct landmark *earliest = landmark_base(end->previous);
    SCOPED_REPLAY(replay);
    if (end->is_barrier || earliest == end->previous || !earliest->frozen.pid ||
        !replay_open(&replay, search->history, earliest, search->query->spies,
                     search->query->spy_count))
        return end;
    for (uint64_t hits = 0; replay.from != end;) {
        enum replay_event event = replay_run(&replay);
        bool is_hit = event != REPLAY_FAILED && counts(search, &replay, event);
        if (event == REPLAY_FAILED || (is_hit && ++hits > search->hit_limit))
            return end;
        if (is_hit)
            earliest = event == REPLAY_AT_LANDMARK ? replay.from : replay.from->next;
    }
    return earliest;
}

// An instruction that is soon run and can take a tripwire; or 0.
static uint64_t find_site(struct replay_history *history, struct landmark *from)
{
    SCOPED_REPLAY(replay);
    uint64_t taken = from->next->kind == AT_TRAP ? from->next->trap.address : 0;
    if (!replay_open(&replay, history, from, NULL, 0))
        return 0;
    for (int i = 0; i < SITE_STEPS; i++) {
        uint64_t pc = replay.cpu.pc;
        bool is_clear = pc == taken || pc - taken + 2 * JUMP_SIZE > 4 * JUMP_SIZE;
        if (is_clear && tripwire_fits(replay.replica.pid, pc))
            return pc;
        enum replay_event event = replay_step(&replay);
        if (event == REPLAY_FAILED || event == REPLAY_AT_LANDMARK)
            break;
    }
    return 0;
}

static enum replay_event run_to_stop(struct replay *replay)
{
    enum replay_event event;
    while ((event = replay_run(replay)) == REPLAY_NEW_STRETCH) {
    }
    return event;
}

// Puts a landmark `distance` turns of the present loop before its last, or half way if that is
// later.
static bool split(struct replay_history *history, struct landmark *from, uint64_t distance)
{
    struct spy counter = {.trap.address = find_site(history, from), .stop_at = SPY_NEVER_STOPS};
    SCOPED_REPLAY(counting);
    SCOPED_REPLAY(going);
    if (!counter.trap.address || !replay_open(&counting, history, from, &counter, 1) ||
        run_to_stop(&counting) != REPLAY_AT_LANDMARK || counter.total < FIRST_HIT_LIMIT)
        return false;
    counter.stop_at = counter.total - min_u64(distance, counter.total / 2);
    return replay_open(&going, history, from, &counter, 1) && run_to_stop(&going) == REPLAY_HIT &&
           replay_leave_landmark(&going, &counter);
}

static bool holds_the_same(struct replay_history *history, struct landmark *a, struct landmark *b,
                           struct replay_trap trap)
{
    uint64_t first = 0, second = 0;
    size_t size = live_read(landmark_replica(history, a), trap.address, &first, trap.size);
    return size == live_read(landmark_replica(history, b), trap.address, &second, trap.size) &&
           first == second;
}

static struct landmark *checkpoint_before(const struct landmark *landmark)
{
    struct landmark *each = landmark->previous;
    while (each && !each->is_checkpoint)
        each = each->previous;
    return each;
}

struct landmark *search_last_hit(struct replay_history *history, struct landmark *before,
                                 const struct hit_query *query)
{
    struct backward_search search = {.history = history,
                                     .query = query,
                                     .before = before,
                                     .hit_limit = FIRST_HIT_LIMIT,
                                     .distance = FIRST_DISTANCE};
    struct replay_trap trap = query->spies[0].trap;
    struct landmark *end = before;
    unsigned misses = 0;
    for (bool was_split = false; end && end->previous && !history->failure &&
                                 (!query->floor || end->order > query->floor->order);) {
        struct landmark *earlier =
            query->is_hasty && end->is_checkpoint ? checkpoint_before(end) : NULL;
        if (earlier && holds_the_same(history, earlier, end, trap)) {
            end = earlier;
            continue;
        }
        struct landmark *start = end->previous;
        bool is_hot = false;
        if (end->is_barrier && trap.size && !holds_the_same(history, start, end, trap))
            return history->failure ? NULL : end;
        struct landmark *hit = end->is_barrier ? NULL : scan(&search, end, &is_hot);
        if (hit)
            return hit;
        if (!is_hot) {
            search.distance *= was_split && search.distance < UINT32_MAX ? 32 : 1;
            end = ++misses > FEW_MISSES && start->previous ? skip_misses(&search, start) : start;
        }
        was_split = is_hot && split(history, end->previous, search.distance);
        search.hit_limit *= is_hot && !was_split ? 2 : 1;
    }
    return NULL;
}

struct landmark *search_first_hit(struct replay_history *history, struct landmark *after,
                                  const struct landmark *until, struct spy *spies, size_t count)
{
    while (after->order < until->order && !history->failure) {
        if (after->next->is_barrier) {
            after = after->next;
            continue;
        }
        SCOPED_REPLAY(replay);
        if (!replay_open(&replay, history, after, spies, count))
            return NULL;
        // A fresh copy of each checkpoint would only take the same faults again.
        while (replay.from != until && !replay.from->next->is_barrier) {
            enum replay_event event = replay_run(&replay);
            if (event == REPLAY_FAILED || spy_that_is_hit(spies, count))
                return landmark_here(&replay, event);
        }
        after = replay.from;
    }
    return NULL;
}

static struct landmark *stretch_edge(struct replay_history *history, struct landmark *later,
                                     size_t stretch, enum landmark_kind kind)
{
    struct landmark *at = later;
    while (at && (at->stretch > stretch ||
                  (kind == AT_START && at->stretch == stretch && at->kind != AT_START)))
        at = at->previous;
    if (at && !(at->stretch == stretch && (at->kind == kind || at->next->is_barrier)))
        at = history_insert(history, at, (struct landmark){.stretch = stretch, .kind = kind});
    return at && landmark_replica(history, at) ? at : NULL;
}

struct landmark *search_stretch_start(struct replay_history *history, struct landmark *later,
                                      size_t stretch)
{
    return stretch_edge(history, later, stretch, AT_START);
}

struct landmark *search_stretch_end(struct replay_history *history, struct landmark *later,
                                    size_t stretch)
{
    return stretch_edge(history, later, stretch, AT_END);
}
