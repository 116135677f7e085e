/* session.h: what a reduction knows of its crash: the signatures, the rate and the best tree.
 *
 * The rate comes only from control runs, which repeat a tree that is known to crash. Candidates
 * cannot give it: nobody knows how many of them could have crashed. When the controls stop
 * crashing, the session steps back to an earlier tree, and from then on wants each crash twice. */
#pragma once

#include "engine/base/map.h"
#include "tool/commands/reduce/search/history.h"
#include "tool/commands/reduce/search/oracle.h"

struct sample {
    size_t runs, crashes, failures;
};

// What the runs of one tree showed.
struct record {
    size_t passes;
    bool broken;
    struct sample controls;
    size_t size;
};

struct session {
    struct arena arena;
    struct oracle *oracle;
    bool any_crash;
    bool signature_is_given; // by the user, so the untouched input has no others to show
    bool is_rebuilding;      // candidates only lack built files, so they may rightly take long
    const char *stage;       // for the progress line

    // No attempt starts past either; the caller may move them. 0 is no limit.
    size_t run_limit;
    double deadline; // by monotonic_seconds
    size_t runs;
    bool stopped; // by the oracle

    struct history history; // the first is the untouched input, and the last the best
    size_t steps_back;
    bool lost; // neither the best tree nor any earlier one crashes any more

    text_list signatures; // that the untouched input gave
    text_list strangers;  // that only candidates gave
    struct sample original;
    size_t crashes_since_news; // of the untouched input, since it gave a new signature
    double rate, failure_rate;

    struct map records; // by the hash of the tree
    VECTOR(struct record *) controlled;
    struct map failed_edits; // a set, for the passes

    size_t running;
    struct attempt *live; // started and not yet handed back, in order
};

void session_begin(struct session *session, struct oracle *oracle,
                   const struct file_tree *original);
void session_end(struct session *session);

// Takes in a run from an earlier life of the same job.
void session_recall(struct session *session, const struct run *run);

static inline const struct milestone *session_best(const struct session *session)
{
    return &session->history.steps[session->history.count - 1];
}

void session_adopt(struct session *session, const struct file_tree *tree);

struct record *session_record(struct session *session, uint64_t hash);

bool session_may_run(const struct session *session);

static inline bool session_has_room(const struct session *session)
{
    return session_may_run(session) && session->running < session->oracle->width;
}

// An attempt whose tree the caller fills in. It is freed by attempt_release.
struct attempt *attempt_new(void);
void attempt_release(struct attempt *attempt);

// Starts a candidate. There must be room.
void session_start(struct session *session, struct attempt *attempt);

// The next candidate to end, with its verdict. NULL if none is under way, or on a stop.
struct attempt *session_wait(struct session *session);

// Runs the untouched input until its signatures and rate are known. False if it never crashed.
bool session_calibrate(struct session *session, size_t patience);

// Runs the best tree until it has crashed so often. It may step back instead.
void session_control(struct session *session, size_t crashes);

// Runs the best tree exactly so often, if the limits allow.
struct sample session_measure(struct session *session, size_t runs);
