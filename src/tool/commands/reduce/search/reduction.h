/* reduction.h: what a reduction knows of its crash: the signatures, the rate and the best tree.
 *
 * The rate comes only from control runs, which repeat a tree that is known to crash. Candidates
 * cannot give it: nobody knows how many of them could have crashed. When the controls stop
 * crashing, the reduction steps back to an earlier tree, and from then on wants each crash twice.
 *
 * A bug that came every time and now comes only sometimes has most likely become another, such as a
 * read of a variable that is no longer set. That is drift. The reduction steps back from it too,
 * and from then on wants each crash several times in a row.
 */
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

struct reduction {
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

    struct history history;    // the first is the untouched input, and the last the best
    size_t steps_back, drifts; // the latter are among the former
    bool lost;                 // neither the best tree nor any earlier one crashes any more

    text_list signatures;       // that the untouched input gave
    text_list other_signatures; // that only candidates gave
    struct sample original;
    size_t crashes_since_news; // of the untouched input, since it gave a new signature
    double rate, failure_rate; // for the search, so never quite 0 or 1
    double seen_rate;          // of the same controls, as it came

    struct map records; // by the hash of the tree
    VECTOR(struct record *) controlled;

    // For the passes.
    struct map failed_edits; // a set
    // Where the command cannot tell a broken tree, whether a change seems sound; or NULL.
    bool (*vet)(const struct file_tree *before, const struct file_tree *after);
    uint64_t unread_path; // a hash of it: the file whose last bytes the command never reads
    size_t unread_bytes;

    size_t running;
    struct tree_attempt *live; // started and not yet handed back, in order
};

void reduction_begin(struct reduction *reduction, struct oracle *oracle,
                     const struct file_tree *original);
void reduction_end(struct reduction *reduction);

// Takes in a run that has ended, also one from an earlier life of the same job.
enum attempt_verdict reduction_learn(struct reduction *reduction, const struct run *run);

static inline const struct milestone *reduction_best(const struct reduction *reduction)
{
    return &reduction->history.steps[reduction->history.count - 1];
}

void reduction_adopt(struct reduction *reduction, const struct file_tree *tree);

struct record *reduction_record(struct reduction *reduction, uint64_t hash);

bool reduction_may_run(const struct reduction *reduction);

static inline bool reduction_has_room(const struct reduction *reduction)
{
    return reduction_may_run(reduction) && reduction->running < reduction->oracle->width;
}

// An attempt whose tree the caller fills in. It is freed by attempt_release.
struct tree_attempt *attempt_new(void);
void attempt_release(struct tree_attempt *attempt);

// There must be room.
void reduction_start(struct reduction *reduction, struct tree_attempt *attempt,
                     enum purpose purpose);

// The next candidate to end, with its verdict. NULL if none is under way, or on a stop.
struct tree_attempt *reduction_wait(struct reduction *reduction);

// Runs the untouched input until its signatures and rate are known. False if it never crashed.
bool reduction_calibrate(struct reduction *reduction, size_t max_misses);

// Runs the best tree until it has crashed so often. It may step back instead.
void reduction_control(struct reduction *reduction, size_t crashes);

// After a control has missed. Steps back if the best tree has drifted.
void reduction_check_drift(struct reduction *reduction);

// Runs the best tree exactly so often, if the limits allow.
struct sample reduction_measure(struct reduction *reduction, size_t runs);
