/* project.h: a project for `reduce`, and an oracle that runs no command.
 *
 * Each part "text:N" is a file, and line N of the part "paths.txt" is its path, after a letter for
 * what is special about it. The oracle takes its verdicts from the bytes of "answers" in turn, and
 * the command's output from "output.txt". It requires of each candidate what the passes promise. */
#pragma once

#include "fuzz/input.h"
#include "tool/commands/reduce/search/reduction.h"

enum { MOST_WORKERS = 3 };

struct project {
    struct file_tree tree; // a file's mode is its index, by which it is known under a new name
    struct reduction reduction;

    struct oracle oracle;
    struct bytes answers;
    const char *output;
    struct tree_attempt *running[MOST_WORKERS];
    size_t running_count, answered, candidates;
};

// Begins its reduction, which the caller ends.
struct project *project_open(const struct input *input, size_t workers);
