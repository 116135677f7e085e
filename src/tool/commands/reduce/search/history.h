/* history.h: the best tree so far, and enough of the earlier ones to step back to.
 *
 * It holds its own copies. When it is full it forgets the tree most like its neighbours, so what
 * remains is spread over the whole range of sizes. A zeroed history is empty. */
#pragma once

#include "tool/commands/reduce/text/file_tree.h"

enum { HISTORY_LENGTH = 24 };

struct history {
    struct milestone {
        struct arena arena;
        struct file_tree tree;
        size_t size;
        uint64_t hash;
    } steps[HISTORY_LENGTH];
    size_t count;
};

void history_push(struct history *history, const struct file_tree *tree);

// Forgets all but the first `count`.
void history_truncate(struct history *history, size_t count);
