/* store.h: OUT, which holds the best result and nothing else, and OUT.inquest beside it.
 *
 * A new result is written aside and exchanged with OUT in one step, so OUT is complete whenever
 * the job is killed. OUT.inquest holds what is private: the journal, the workers' copies, other
 * crashes, and a manifest of the files in OUT that are ours. No other file is ever removed. */
#pragma once

#include "tool/commands/reduce/job/input.h"

struct store {
    const char *shown;       // OUT as the user wrote it
    const char *out, *state; // real paths
    struct file_tree result; // what OUT held at the start, if the job is resumed
    struct arena arena;      // of the rest
    text_list ours;          // the paths that OUT holds now
    size_t size, file_count;
};

// Refuses an OUT that overlaps the input or that holds files, unless they are those of a job to
// resume. It changes nothing but to make OUT.inquest.
bool store_open(struct store *store, struct arena *arena, const char *out,
                const struct input *input, bool resume, struct error *err);

// A path within OUT.inquest.
const char *store_path(const struct store *store, struct arena *arena, const char *name);

// Makes OUT hold the tree, whose bitcode has been assembled.
bool store_publish(struct store *store, const struct file_tree *tree, struct error *err);

// Removes the scratch folders; and with `everything`, all of OUT.inquest.
void store_close(struct store *store, bool everything);
