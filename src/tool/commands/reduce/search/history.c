#include "tool/commands/reduce/search/history.h"

enum { RECENT_STEPS = 4 };

static void forget_one(struct history *history)
{
    size_t dullest = 1;
    double least = 0;
    for (size_t i = 1; i < history->count - RECENT_STEPS; i++) {
        double span = (history->steps[i - 1].size + 1.0) / (history->steps[i + 1].size + 1.0);
        if (i == 1 || span < least) {
            dullest = i;
            least = span;
        }
    }
    arena_release(&history->steps[dullest].arena);
    history->count--;
    memmove(&history->steps[dullest], &history->steps[dullest + 1],
            (history->count - dullest) * sizeof history->steps[0]);
}

void history_push(struct history *history, const struct file_tree *tree)
{
    struct milestone step = {.size = file_tree_size(tree), .hash = file_tree_hash(tree)};
    step.tree = file_tree_copy(&step.arena, tree);
    if (history->count == HISTORY_LENGTH)
        forget_one(history);
    history->steps[history->count++] = step;
}

void history_truncate(struct history *history, size_t count)
{
    while (history->count > count)
        arena_release(&history->steps[--history->count].arena);
}
