#include "tool/commands/reduce/search/session.h"

#include "engine/base/text.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"

#include <math.h>

enum {
    CALIBRATION_CRASHES = 3,
    MAX_CALIBRATION_CRASHES = 60,
    MAX_RECHECKED_CRASHES = 12,
};

// The crash is lost after this many crashes were due and none came...
static const double LOST_AFTER = 25;
// ...or at the latest, once this many were due at the first rate.
static const double LOST_AT_FIRST_RATE = 100;

// The context of the attempts that the session starts for itself.
static char own_attempt;

void session_begin(struct session *session, struct oracle *oracle, const struct file_tree *original)
{
    session->oracle = oracle;
    session->rate = 0.5;
    history_push(&session->history, original);
}

static void forget_live_attempts(struct session *session)
{
    while (session->live) {
        struct attempt *attempt = session->live;
        session->live = attempt->next;
        attempt_release(attempt);
    }
    session->running = 0;
}

void session_end(struct session *session)
{
    forget_live_attempts(session);
    history_truncate(&session->history, 0);
    arena_release(&session->arena);
}

struct attempt *attempt_new(void)
{
    struct arena arena = {0};
    struct attempt *attempt = must(arena_new(&arena, struct attempt));
    attempt->arena = arena;
    return attempt;
}

void attempt_release(struct attempt *attempt)
{
    struct arena arena = attempt->arena;
    arena_release(&arena);
}

struct record *session_record(struct session *session, uint64_t hash)
{
    struct record *record = map_get(&session->records, hash);
    if (!record) {
        record = must(arena_new(&session->arena, struct record));
        must(map_put(&session->arena, &session->records, hash, record));
    }
    return record;
}

void session_adopt(struct session *session, const struct file_tree *tree)
{
    history_push(&session->history, tree);
    if (session->oracle->adopt)
        session->oracle->adopt(session->oracle, &session_best(session)->tree);
}

bool session_may_run(const struct session *session)
{
    return !session->stopped && !session->lost &&
           (!session->run_limit || session->runs + session->running < session->run_limit) &&
           (!session->deadline || monotonic_seconds() < session->deadline);
}

static bool is_listed(const char *const *signatures, size_t count, const char *signature)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(signatures[i], signature))
            return true;
    return false;
}

static bool is_original(const struct session *session, const char *signature)
{
    return is_listed(session->signatures.items, session->signatures.count, signature);
}

static enum verdict judge(const struct session *session, const struct run *run)
{
    if (run->result != RUN_CRASHED)
        return run->result == RUN_PASSED ? VERDICT_PASS : VERDICT_ERROR;
    if (session->any_crash || is_original(session, run->signature))
        return VERDICT_CRASH;
    // A bug that strikes in several places may strike in one more, so that proves nothing.
    return session->signatures.count > 1 ? VERDICT_PASS : VERDICT_ERROR;
}

// Controls count for less the larger their tree was, since the rate may fall with the size.
static void estimate_rate(struct session *session, size_t size)
{
    double runs = 0, crashes = 0, failures = 0;
    vector_for_each (record, &session->controlled) {
        const struct sample *sample = &(*record)->controls;
        double ratio = (size + 1.0) / ((*record)->size + 1.0);
        double weight = pow(fmin(ratio, 1 / ratio), 0.3);
        if (!(*record)->broken) {
            runs += weight * sample->runs;
            crashes += weight * sample->crashes;
            failures += weight * sample->failures;
        }
    }
    session->rate = fmax(crashes, 0.3) / (runs + 0.1);
    session->rate = fmin(session->rate, 0.999);
    session->failure_rate = failures / (runs + 0.1);
}

static void count(struct sample *sample, enum verdict verdict)
{
    sample->runs++;
    sample->crashes += verdict == VERDICT_CRASH;
    sample->failures += verdict == VERDICT_ERROR;
}

static enum verdict learn(struct session *session, const struct run *run)
{
    session->runs++;
    if (run->purpose == PURPOSE_ORIGINAL && run->result == RUN_CRASHED) {
        session->crashes_since_news++;
        if (!is_original(session, run->signature)) {
            const char *copy = must(arena_strdup(&session->arena, run->signature));
            must_push(&session->arena, &session->signatures, copy);
            session->crashes_since_news = 0;
        }
    }
    enum verdict verdict = judge(session, run);
    struct record *record = session_record(session, run->hash);
    if (run->purpose == PURPOSE_CANDIDATE) {
        record->passes += verdict == VERDICT_PASS;
        record->broken |= verdict == VERDICT_ERROR && session->failure_rate == 0;
        return verdict;
    }
    if (run->purpose == PURPOSE_ORIGINAL)
        count(&session->original, verdict);
    if (record->controls.runs == 0)
        must_push(&session->arena, &session->controlled, record);
    record->size = run->size;
    count(&record->controls, verdict);
    estimate_rate(session, session_best(session)->size);
    return verdict;
}

void session_recall(struct session *session, const struct run *run)
{
    learn(session, run);
}

static void start(struct session *session, struct attempt *attempt, enum purpose purpose)
{
    attempt->run =
        (struct run){purpose, file_tree_hash(&attempt->tree), file_tree_size(&attempt->tree)};
    struct attempt **end = &session->live;
    while (*end)
        end = &(*end)->next;
    *end = attempt;
    session->running++;
    session->oracle->start(session->oracle, attempt);
}

void session_start(struct session *session, struct attempt *attempt)
{
    start(session, attempt, PURPOSE_CANDIDATE);
}

// Waits for an attempt of the session's own, or for one of its caller's. The others that end
// meanwhile stay in the list until they are asked for.
static struct attempt *collect(struct session *session, bool own)
{
    for (;;) {
        bool any = false;
        for (struct attempt **link = &session->live; *link; link = &(*link)->next) {
            struct attempt *attempt = *link;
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
        struct attempt *ended = session->oracle->finish(session->oracle);
        if (!ended) {
            session->stopped = true;
            forget_live_attempts(session);
            return NULL;
        }
        session->running--;
        ended->has_ended = true;
        ended->verdict = learn(session, &ended->run);
    }
}

static void tell_of_crash(struct session *session, const struct attempt *attempt)
{
    if (attempt->run.result == RUN_CRASHED && session->oracle->saw_crash)
        session->oracle->saw_crash(session->oracle, attempt, attempt->verdict == VERDICT_CRASH);
}

// Runs a tree until it has crashed so often or has had `limit` runs. A worker must be free.
static struct sample repeat(struct session *session, const struct file_tree *tree,
                            enum purpose purpose, size_t crashes, size_t limit)
{
    struct sample sample = {0};
    for (size_t under_way = 0;; under_way--) {
        while (session_has_room(session) && sample.runs + under_way < limit &&
               sample.crashes + under_way * session->rate / 2 < crashes) {
            struct attempt *attempt = attempt_new();
            attempt->tree = *tree;
            attempt->context = &own_attempt;
            start(session, attempt, purpose);
            under_way++;
        }
        struct attempt *attempt = collect(session, true);
        if (!attempt)
            return sample;
        count(&sample, attempt->verdict);
        tell_of_crash(session, attempt);
        attempt_release(attempt);
    }
}

static size_t runs_until_lost(const struct session *session)
{
    double first_rate = (session->original.crashes + 0.1) / (session->original.runs + 0.1);
    return ceil(fmin(LOST_AFTER / session->rate, LOST_AT_FIRST_RATE / first_rate));
}

// Random corruption crashes in several places, and each new one suggests that there are more.
static size_t crashes_to_calibrate(const struct session *session)
{
    size_t seen = session->original.crashes, kinds = session->signatures.count;
    if (seen < CALIBRATION_CRASHES)
        return CALIBRATION_CRASHES - seen;
    if (kinds == 1 || seen >= MAX_CALIBRATION_CRASHES || session->crashes_since_news >= 3 * kinds)
        return 0;
    return 3 * kinds - session->crashes_since_news;
}

static void run_original(struct session *session, size_t crashes, size_t limit)
{
    repeat(session, &session->history.steps[0].tree, PURPOSE_ORIGINAL, crashes, limit);
}

bool session_calibrate(struct session *session, size_t patience)
{
    if (session->original.crashes == 0)
        run_original(session, 1, patience);
    for (size_t before = 0; session->original.crashes > before;) {
        before = session->original.crashes;
        run_original(session, crashes_to_calibrate(session), runs_until_lost(session));
    }
    return session->original.crashes > 0;
}

// A candidate's new signature may be one that the untouched input gives too, only seldom.
static void recheck_original(struct session *session, struct attempt *attempt)
{
    const char *signature = attempt->run.signature;
    if (is_listed(session->strangers.items, session->strangers.count, signature))
        return;
    const char *copy = must(arena_strdup(&session->arena, signature));
    must_push(&session->arena, &session->strangers, copy);
    if (session->signature_is_given || session->original.crashes >= MAX_RECHECKED_CRASHES)
        return;
    run_original(session, CALIBRATION_CRASHES, runs_until_lost(session));
    session_calibrate(session, 0);
    attempt->verdict = judge(session, &attempt->run);
    session_record(session, attempt->run.hash)->broken &= attempt->verdict == VERDICT_ERROR;
}

struct attempt *session_wait(struct session *session)
{
    struct attempt *attempt = collect(session, false);
    if (!attempt || attempt->run.result != RUN_CRASHED)
        return attempt;
    if (attempt->verdict != VERDICT_CRASH)
        recheck_original(session, attempt);
    if (attempt->verdict == VERDICT_CRASH && session->steps_back > 0 &&
        !repeat(session, &attempt->tree, PURPOSE_CANDIDATE, 1, ceil(3 / session->rate)).crashes)
        attempt->verdict = VERDICT_PASS;
    else
        tell_of_crash(session, attempt);
    return attempt;
}

// Goes back by ever longer strides, to the first tree that crashes twice.
static void step_back(struct session *session, size_t limit)
{
    struct history *history = &session->history;
    for (size_t at = history->count - 1, stride = 1; at > 0; stride *= 2) {
        session_record(session, history->steps[at].hash)->broken = true;
        at -= min_u64(stride, at);
        if (repeat(session, &history->steps[at].tree, PURPOSE_CONTROL, 2, limit).crashes >= 2) {
            history_truncate(history, at + 1);
            session->steps_back++;
            estimate_rate(session, session_best(session)->size);
            if (session->oracle->adopt)
                session->oracle->adopt(session->oracle, &session_best(session)->tree);
            return;
        }
        if (!session_may_run(session))
            return;
    }
    session->lost = true;
}

void session_control(struct session *session, size_t crashes)
{
    size_t limit = runs_until_lost(session);
    struct sample sample =
        repeat(session, &session_best(session)->tree, PURPOSE_CONTROL, crashes, limit);
    if (sample.crashes == 0 && sample.runs >= limit)
        step_back(session, limit);
}

struct sample session_measure(struct session *session, size_t runs)
{
    return repeat(session, &session_best(session)->tree, PURPOSE_CONTROL, SIZE_MAX, runs);
}
