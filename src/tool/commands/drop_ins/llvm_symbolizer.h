/* llvm_symbolizer.h: answers as llvm-symbolizer does, for the sanitizers, pprof and people.
 *
 * A request is `[CODE|DATA|FRAME] [FILE] ADDRESS`. Every line gets one reply, whatever is wrong
 * with it, so that a client never waits in vain. */
#pragma once

#include "tool/commands/drop_ins/llvm_reply.h"

struct llvm_options {
    struct llvm_style style;
    struct symbolizer_options symbolizer;
    const char *file;    // for every request; NULL if each names its own
    uint64_t adjustment; // subtracted from each address
    bool relative;       // addresses count from the file's first segment
};

// Answers the arguments if there are any, and otherwise standard input.
void llvm_symbolizer_serve(struct arena *arena, const struct llvm_options *options,
                           char **arguments, size_t count);
