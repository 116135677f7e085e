/* script.h: a script's first line, as the kernel and env read it. */
#pragma once

#include "tool/target/loader/loader.h"

struct script_line {
    const char *interpreter;
    const char *argument; // all the rest, as one word; or NULL
    bool has_mark;        // a byte-order mark hides the line from the kernel
};

// False unless the file begins with "#!" and a name.
bool script_line_read(struct arena *arena, struct bytes file, struct script_line *out);

// The file that the target would run for a name, which is sought in PATH unless it has a slash. The
// result is a path on this machine, or NULL.
const char *program_find(struct arena *arena, const struct target_machine *target,
                         const char *name);
