/* oracle.h: whatever says if a tree crashes: the user's command, or a simulation of one.
 *
 * It is the search's only link with the world. Several attempts may be under way at once, and
 * they end in any order. */
#pragma once

#include "tool/commands/reduce/text/file_tree.h"

enum purpose {
    PURPOSE_ORIGINAL,  // the untouched input: learns the signatures and the rate
    PURPOSE_CONTROL,   // a tree that is known to crash: follows the rate
    PURPOSE_CANDIDATE, // a tree that may not
};

enum run_result { RUN_CRASHED, RUN_PASSED, RUN_FAILED };

// All that is remembered of one run.
struct run {
    enum purpose purpose;
    uint64_t hash; // of the tree
    size_t size;
    enum run_result result;
    const char *signature; // of a crash
};

enum attempt_verdict {
    VERDICT_CRASH, // the same crash: proof that the tree holds the bug
    VERDICT_PASS,  // weak evidence that it does not
    VERDICT_ERROR, // the tree is broken, or crashes in another way
};

struct tree_attempt {
    struct arena arena; // holds the attempt, its tree and whatever the oracle adds
    struct file_tree tree;
    struct run run;
    const char *output; // of the command; may be NULL
    void *details;      // the oracle's own
    bool has_ended;
    enum attempt_verdict verdict;
    void *context; // of whoever started it
    struct tree_attempt *next;
};

struct oracle {
    size_t width; // how many attempts may be under way

    void (*start)(struct oracle *oracle, struct tree_attempt *attempt);
    // Waits for an attempt to end, and fills in its result. NULL means that the work must stop;
    // the attempts still under way are then forgotten.
    struct tree_attempt *(*finish)(struct oracle *oracle);

    // The rest may be NULL.
    void (*adopt)(struct oracle *oracle, const struct file_tree *best);
    // Tells of each crash, and whether it is one of those being kept.
    void (*saw_crash)(struct oracle *oracle, const struct tree_attempt *attempt, bool is_wanted);
    // False if no run of the untouched input opened the file.
    bool (*was_opened)(struct oracle *oracle, const char *path);
    // Makes the same tree with its bitcode as text. False if it has none that can be read.
    bool (*disassemble)(struct oracle *oracle, struct arena *arena, const struct file_tree *tree,
                        struct file_tree *out);
};
