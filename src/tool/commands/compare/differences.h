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
    const struct seen_file *file; // or NULL
    bool on_crashing_stack;       // the file has a frame in one of this side's crashes
    const char *state;            // of a variable: "inherited", "set" or "unset"
    // The file's version strings that another side lacks, the likeliest first; the variable's
    // values, if they are known; or lines of output.
    text_list texts;
};

struct difference {
    enum difference_kind kind;
    const char *name;
    VECTOR(struct difference_part) parts; // in order of side
};

struct differences {
    VECTOR(struct difference) list; // the most telling first
    text_list unknown;              // what could not be compared, and why
};

struct differences differences_find(struct arena *arena, const struct side *sides, size_t count);

bool difference_is_on_crashing_stack(const struct difference *difference);

// The parts of differences_find; each adds to the list.
void differences_add_files(struct differences *out, struct arena *arena, const struct side *sides,
                           size_t count);
void differences_add_output(struct differences *out, struct arena *arena, const struct side *sides,
                            size_t count);
