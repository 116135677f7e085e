/* addr2line.h: answers as GNU addr2line does, for perf, pprof and people. */
#pragma once

#include "tool/target/symbols/symbolizer.h"

struct addr2line_style {
    bool addresses, functions, inlines, pretty, base_names;
    uint64_t section_address; // added to each address
};

// Answers the arguments if there are any, and otherwise standard input.
void addr2line_serve(struct symbolizer *symbolizer, const struct addr2line_style *style,
                     char **arguments, size_t count);
