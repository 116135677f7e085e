#include "tool/commands/reduce/search/reduction.h"

#include "engine/base/text.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"

#include <math.h>

enum {
    CALIBRATION_CRASHES = 3,
    MAX_CALIBRATION_CRASHES = 60,
    MAX_RECHECKED_CRASHES = 12,
    // Chance alone gives so many misses on one side and none on the other under 2% of the time.
    DRIFT_SAMPLE = 16,
    DRIFT_MISSES = 5,
    CONFIRMATIONS_AFTER_DRIFT = 4,
};

// The crash is lost after this many crashes were due and none came...
static const double LOST_AFTER = 25;
// ...or at the latest, once this many were due at the first rate.
static const double LOST_AT_FIRST_RATE = 100;

// The context of the attempts that the reduction starts for itself.
static char own_attempt;

void reduction_begin(struct reduction *reduction, struct oracle *oracle,
                     const struct file_tree *original)
{
    reduction->oracle = oracle;
    reduction->rate = 0.5;
    history_push(&reduction->history, original);
}

static void forget_live_attempts(struct reduction *reduction)
{
    while (reduction->live) {
        struct tree_attempt *attempt = reduction->live;
        reduction->live = attempt->next;
        attempt_release(attempt);
    }
    reduction->running = 0;
}

void reduction_end(struct reduction *reduction)
{
    forget_live_attempts(reduction);
    history_truncate(&reduction->history, 0);
    arena_release(&reduction->arena);
}

struct tree_attempt *attempt_new(void)
{
    struct arena arena = {0};
    struct tree_attempt *attempt = must(arena_new(&arena, struct tree_attempt));
    attempt->arena = arena;
    return attempt;
}

void attempt_release(struct tree_attempt *attempt)
{
    struct arena arena = attempt->arena;
    arena_release(&arena);
}

struct record *reduction_record(struct reduction *reduction, uint64_t hash)
{
    struct record *record = map_get(&reduction->records, hash);
    if (!record) {
        record = must(arena_new(&reduction->arena, struct record));
        must(map_put(&reduction->arena, &reduction->records, hash, record));
    }
    return record;
}

void reduction_adopt(struct reduction *reduction, const struct file_tree *tree)
{
    history_push(&reduction->history, tree);
    if (reduction->oracle->adopt)
        reduction->oracle->adopt(reduction->oracle, &reduction_best(reduction)->tree);
}

bool reduction_may_run(const struct reduction *reduction)
{
    return !reduction->stopped && !reduction->lost &&
           (!reduction->run_limit || reduction->runs + reduction->running < reduction->run_limit) &&
           (!reduction->deadline || monotonic_seconds() < reduction->deadline);
}

static bool is_listed(const text_list *signatures, const char *signature)
{
    vector_for_each (known, signatures)
        if (text_equal(*known, signature))
            return true;
    return false;
}

static enum attempt_verdict judge(const struct reduction *reduction, const struct run *run)
{
    if (run->result != RUN_CRASHED)
        return run->result == RUN_PASSED ? VERDICT_PASS : VERDICT_ERROR;
    if (reduction->any_crash || is_listed(&reduction->signatures, run->signature))
        return VERDICT_CRASH;
    // A bug that strikes in several places may strike in one more, so that proves nothing.
    return reduction->signatures.count > 1 ? VERDICT_PASS : VERDICT_ERROR;
}

// Controls count for less the larger their tree was, since the rate may fall with the size.
static void estimate_rate(struct reduction *reduction, size_t size)
{
    double runs = 0, crashes = 0, failures = 0;
    vector_for_each (record, &reduction->controlled) {
        const struct sample *sample = &(*record)->controls;
        double ratio = (size + 1.0) / ((*record)->size + 1.0);
        double weight = pow(fmin(ratio, 1 / ratio), 0.3);
        if (!(*record)->broken) {
            runs += weight * sample->runs;
            crashes += weight * sample->crashes;
            failures += weight * sample->failures;
        }
    }
    reduction->rate = fmax(crashes, 0.3) / (runs + 0.1);
    reduction->rate = fmin(reduction->rate, 0.999);
    reduction->seen_rate = runs > 0 ? crashes / runs : 0;
    reduction->failure_rate = failures / (runs + 0.1);
}

static void count(struct sample *sample, enum attempt_verdict verdict)
{
    sample->runs++;
    sample->crashes += verdict == VERDICT_CRASH;
    sample->failures += verdict == VERDICT_ERROR;
}

enum attempt_verdict reduction_learn(struct reduction *reduction, const struct run *run)
{
    reduction->runs++;
    if (run->purpose == PURPOSE_ORIGINAL && run->result == RUN_CRASHED) {
        reduction->crashes_since_news++;
        if (!is_listed(&reduction->signatures, run->signature)) {
            const char *copy = must(arena_strdup(&reduction->arena, run->signature));
            must_push(&reduction->arena, &reduction->signatures, copy);
            reduction->crashes_since_news = 0;
        }
    }
    enum attempt_verdict verdict = judge(reduction, run);
    struct record *record = reduction_record(reduction, run->hash);
    if (run->purpose == PURPOSE_CANDIDATE) {
        record->passes += verdict == VERDICT_PASS;
        record->broken |= verdict == VERDICT_ERROR && reduction->failure_rate == 0;
        return verdict;
    }
    if (run->purpose == PURPOSE_ORIGINAL)
        count(&reduction->original, verdict);
    if (record->controls.runs == 0)
        must_push(&reduction->arena, &reduction->controlled, record);
    record->size = run->size;
    count(&record->controls, verdict);
    estimate_rate(reduction, reduction_best(reduction)->size);
    return verdict;
}

void reduction_start(struct reduction *reduction, struct tree_attempt *attempt,
                     enum purpose purpose)
{
    attempt->run = (struct run){.purpose = purpose,
                                .hash = file_tree_hash(&attempt->tree),
                                .size = file_tree_size(&attempt->tree)};
    struct tree_attempt **end = &reduction->live;
    while (*end)
        end = &(*end)->next;
    *end = attempt;
    reduction->running++;
    reduction->oracle->start(reduction->oracle, attempt);
}

// Waits for an attempt of the reduction's own, or for one of its caller's. The others that end
// meanwhile stay in the list until they are asked for.
static struct tree_attempt *collect(struct reduction *reduction, bool own)
{
    for (;;) {
        bool any = false;
        for (struct tree_attempt **link = &reduction->live; *link; link = &(*link)->next) {
            struct tree_attempt *attempt = *link;
            if ((attempt->context == &own_attempt) != own)
                continue;
            any = true;
            if (attempt->has_ended) {
                *link = attempt->next;
                return attempt;
            }
        }
        if (!any)
            return NULL;
        struct tree_attempt *ended = reduction->oracle->finish(reduction->oracle);
        if (!ended) {
            reduction->stopped = true;
            forget_live_attempts(reduction);
            return NULL;
        }
        reduction->running--;
        ended->has_ended = true;
        ended->verdict = reduction_learn(reduction, &ended->run);
    }
}

static void tell_of_crash(struct reduction *reduction, const struct tree_attempt *attempt)
{
    if (attempt->run.result == RUN_CRASHED && reduction->oracle->saw_crash)
        reduction->oracle->saw_crash(reduction->oracle, attempt, attempt->verdict == VERDICT_CRASH);
}

// Runs a tree until it has crashed so often or has had `limit` runs. A worker must be free.
static struct sample repeat(struct reduction *reduction, const struct file_tree *tree,
                            enum purpose purpose, size_t crashes, size_t limit)
{
    struct sample sample = {0};
    for (size_t under_way = 0;; under_way--) {
        while (reduction_has_room(reduction) && sample.runs + under_way < limit &&
               sample.crashes + under_way * reduction->rate / 2 < crashes) {
            struct tree_attempt *attempt = attempt_new();
            attempt->tree = *tree;
            attempt->context = &own_attempt;
            reduction_start(reduction, attempt, purpose);
            under_way++;
        }
        struct tree_attempt *attempt = collect(reduction, true);
        if (!attempt)
            return sample;
        count(&sample, attempt->verdict);
        tell_of_crash(reduction, attempt);
        attempt_release(attempt);
    }
}

static size_t runs_until_lost(const struct reduction *reduction)
{
    double first_rate = (reduction->original.crashes + 0.1) / (reduction->original.runs + 0.1);
    return ceil(fmin(LOST_AFTER / reduction->rate, LOST_AT_FIRST_RATE / first_rate));
}

// Random corruption crashes in several places, and each new one suggests that there are more.
static size_t crashes_to_calibrate(const struct reduction *reduction)
{
    size_t seen = reduction->original.crashes, kinds = reduction->signatures.count;
    if (seen < CALIBRATION_CRASHES)
        return CALIBRATION_CRASHES - seen;
    if (kinds == 1 || seen >= MAX_CALIBRATION_CRASHES || reduction->crashes_since_news >= 3 * kinds)
        return 0;
    return 3 * kinds - reduction->crashes_since_news;
}

static void run_original(struct reduction *reduction, size_t crashes, size_t limit)
{
    repeat(reduction, &reduction->history.steps[0].tree, PURPOSE_ORIGINAL, crashes, limit);
}

bool reduction_calibrate(struct reduction *reduction, size_t max_misses)
{
    if (reduction->original.crashes == 0)
        run_original(reduction, 1, max_misses);
    for (size_t before = 0; reduction->original.crashes > before;) {
        before = reduction->original.crashes;
        run_original(reduction, crashes_to_calibrate(reduction), runs_until_lost(reduction));
    }
    return reduction->original.crashes > 0;
}

// A candidate's new signature may be one that the untouched input gives too, only seldom.
static void recheck_original(struct reduction *reduction, struct tree_attempt *attempt)
{
    const char *signature = attempt->run.signature;
    if (is_listed(&reduction->other_signatures, signature))
        return;
    const char *copy = must(arena_strdup(&reduction->arena, signature));
    must_push(&reduction->arena, &reduction->other_signatures, copy);
    if (reduction->signature_is_given || reduction->original.crashes >= MAX_RECHECKED_CRASHES)
        return;
    run_original(reduction, CALIBRATION_CRASHES, runs_until_lost(reduction));
    reduction_calibrate(reduction, 0);
    attempt->verdict = judge(reduction, &attempt->run);
    reduction_record(reduction, attempt->run.hash)->broken &= attempt->verdict == VERDICT_ERROR;
}

// Whether a tree crashes so often in a row.
static bool is_steady(struct reduction *reduction, const struct file_tree *tree,
                      enum purpose purpose, size_t runs)
{
    while (runs > 0) {
        size_t batch = min_u64(runs, reduction->oracle->width);
        if (repeat(reduction, tree, purpose, SIZE_MAX, batch).crashes < batch)
            return false;
        runs -= batch;
    }
    return true;
}

static bool is_confirmed(struct reduction *reduction, const struct file_tree *tree)
{
    if (reduction->drifts > 0)
        return is_steady(reduction, tree, PURPOSE_CANDIDATE, CONFIRMATIONS_AFTER_DRIFT);
    return reduction->steps_back == 0 ||
           repeat(reduction, tree, PURPOSE_CANDIDATE, 1, ceil(3 / reduction->rate)).crashes > 0;
}

struct tree_attempt *reduction_wait(struct reduction *reduction)
{
    struct tree_attempt *attempt = collect(reduction, false);
    if (!attempt || attempt->run.result != RUN_CRASHED)
        return attempt;
    if (attempt->verdict != VERDICT_CRASH)
        recheck_original(reduction, attempt);
    if (attempt->verdict == VERDICT_CRASH && !is_confirmed(reduction, &attempt->tree))
        attempt->verdict = VERDICT_PASS;
    else
        tell_of_crash(reduction, attempt);
    return attempt;
}

static void return_to(struct reduction *reduction, size_t step)
{
    history_truncate(&reduction->history, step + 1);
    reduction->steps_back++;
    estimate_rate(reduction, reduction_best(reduction)->size);
    if (reduction->oracle->adopt)
        reduction->oracle->adopt(reduction->oracle, &reduction_best(reduction)->tree);
}

// Goes back by ever longer strides, to the first tree that crashes twice.
static void step_back(struct reduction *reduction, size_t limit)
{
    struct history *history = &reduction->history;
    for (size_t at = history->count - 1, stride = 1; at > 0; stride *= 2) {
        reduction_record(reduction, history->steps[at].hash)->broken = true;
        at -= min_u64(stride, at);
        if (repeat(reduction, &history->steps[at].tree, PURPOSE_CONTROL, 2, limit).crashes >= 2) {
            return_to(reduction, at);
            return;
        }
        if (!reduction_may_run(reduction))
            return;
    }
    reduction->lost = true;
}

static bool has_drifted(struct reduction *reduction)
{
    const struct sample *original = &reduction->original;
    const struct milestone *best = reduction_best(reduction);
    const struct sample *controls = &reduction_record(reduction, best->hash)->controls;
    if (original->crashes < original->runs || reduction->history.count == 1)
        return false;
    if (controls->runs < DRIFT_SAMPLE)
        repeat(reduction, &best->tree, PURPOSE_CONTROL, SIZE_MAX, DRIFT_SAMPLE - controls->runs);
    return (controls->runs - controls->crashes) * DRIFT_SAMPLE >= DRIFT_MISSES * controls->runs &&
           is_steady(reduction, &reduction->history.steps[0].tree, PURPOSE_ORIGINAL,
                     DRIFT_SAMPLE - min_u64(original->runs, DRIFT_SAMPLE));
}

void reduction_check_drift(struct reduction *reduction)
{
    const struct history *history = &reduction->history;
    if (!has_drifted(reduction))
        return;
    size_t steady = 0, flaky = history->count - 1;
    while (flaky - steady > 1) {
        size_t middle = (steady + flaky) / 2;
        bool holds =
            is_steady(reduction, &history->steps[middle].tree, PURPOSE_CONTROL, DRIFT_SAMPLE);
        *(holds ? &steady : &flaky) = middle;
    }
    if (!reduction_may_run(reduction))
        return;
    for (; flaky < history->count; flaky++)
        reduction_record(reduction, history->steps[flaky].hash)->broken = true;
    reduction->drifts++;
    return_to(reduction, steady);
}

void reduction_control(struct reduction *reduction, size_t crashes)
{
    size_t limit = runs_until_lost(reduction);
    struct sample sample =
        repeat(reduction, &reduction_best(reduction)->tree, PURPOSE_CONTROL, crashes, limit);
    if (sample.crashes == 0 && sample.runs >= limit)
        step_back(reduction, limit);
    else if (sample.crashes < sample.runs)
        reduction_check_drift(reduction);
}

struct sample reduction_measure(struct reduction *reduction, size_t runs)
{
    return repeat(reduction, &reduction_best(reduction)->tree, PURPOSE_CONTROL, SIZE_MAX, runs);
}
