/* function_body.h: how control leaves a C or C++ function, as its source has it.
 *
 * It reads statements, not expressions, and expands no macro. What it cannot judge counts as not
 * running off. None of the text reaches a report.
 *
 * Limits: 4 MiB of source, and 64 statements within one another. */
#pragma once

#include "engine/report/analysis.h"

enum { MOST_NULL_RETURNS = 32 };

struct function_body {
    bool can_run_off;
    bool has_return;     // anywhere
    bool ends_with_loop; // that has a test
    bool tests_a_flag;   // that test is one name, which may never be false
    unsigned last_statement_line, closing_line;
    unsigned null_returns[MOST_NULL_RETURNS], null_return_count; // the lines of `return NULL`
    bool has_other_null; // something else in it could make one, or there are more of those
};

// False if the source is not here, or has no such function at the line that DWARF gives.
// `address` is any in its module.
bool function_body_read(struct analysis *analysis, struct die function, uint64_t address,
                        struct function_body *out);

// For the body that follows the first mention of `name` on that line.
bool function_body_parse(struct bytes source, unsigned line, const char *name,
                         struct function_body *out);
