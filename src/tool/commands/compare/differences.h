/* differences.h: what differs between the sides of a comparison, beyond what varies within one.
 *
 * Files are the same if their build IDs are, wherever they lie. Those that are not are matched
 * across sides by name, less any version in it. Output is taken from tries that passed. */
#pragma once

#include "tool/commands/compare/side.h"

enum difference_kind {
    DIFFERENT_PROGRAM,
    DIFFERENT_LIBRARY,
    DIFFERENT_ENVIRONMENT,
    DIFFERENT_OUTPUT,
};

// What one side has.
struct difference_part {
    size_t side;
    const char *path, *build_id; // of a file; NULL if the side has none
    bool on_crashing_stack;      // the file has a frame in one of this side's crashes
    text_list versions;          // the file's that another side lacks, the likeliest first
    const char *state;           // of a variable: "inherited", "set" or "unset"
    text_list values;            // of that variable, if they are known
    text_list lines;             // of output
};

struct difference {
    enum difference_kind kind;
    const char *name;
    bool on_crashing_stack;               // of any side
    VECTOR(struct difference_part) parts; // in order of side
};

struct differences {
    VECTOR(struct difference) list; // the most telling first
    message_list incomplete;        // what could not be compared, and why
};

struct differences differences_find(struct arena *arena, const struct side *sides, size_t count);

// The parts of differences_find; each adds to the list.
void differences_add_files(struct differences *out, struct arena *arena, const struct side *sides,
                           size_t count);
void differences_add_output(struct differences *out, struct arena *arena, const struct side *sides,
                            size_t count);
