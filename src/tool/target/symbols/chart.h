/* chart.h: what one unit's debug info says about its addresses, as a flat table.
 *
 * A chart holds no pointer, so the same bytes serve in memory and in an index, and the same code
 * reads both. Strings are numbers in a pool. Calls and functions are numbered from 1, with 0 for
 * none. */
#pragma once

#include "tool/target/symbols/checked_file.h"

enum { MAX_CALL_DEPTH = 256 };

// Followed by the steps, the calls and the functions.
struct chart {
    uint64_t base;
    uint32_t step_count, call_count, function_count, unused;
};

struct chart_position {
    uint32_t file, line, column, discriminator;
};

// Holds from base + offset to the next step.
struct chart_step {
    uint32_t offset;
    uint32_t call; // the innermost
    struct chart_position position;
};

struct chart_call {
    uint32_t caller; // 0 unless this one is inlined
    uint32_t function;
    struct chart_position position; // in the caller
};

struct chart_function {
    uint32_t name;       // the linker's, if it has one
    uint32_t plain_name; // 0 where it follows from the name
    uint32_t file, line;
};

static inline struct chart_step *chart_steps(const struct chart *chart)
{
    return (struct chart_step *)(chart + 1);
}

static inline struct chart_call *chart_calls(const struct chart *chart)
{
    return (struct chart_call *)(chart_steps(chart) + chart->step_count);
}

static inline struct chart_function *chart_functions(const struct chart *chart)
{
    return (struct chart_function *)(chart_calls(chart) + chart->call_count);
}

static inline size_t chart_size(const struct chart *chart)
{
    return sizeof *chart + chart->step_count * sizeof(struct chart_step) +
           chart->call_count * sizeof(struct chart_call) +
           chart->function_count * sizeof(struct chart_function);
}

struct chart_frame {
    struct chart_function function; // zeroed if not known
    struct chart_position position;
};

// Stores the frames at an address, innermost first, and returns their count. `file` is the one
// that the chart lies in, or NULL; if it turns out to be damaged, so is the answer. *hint may be
// anything, and speeds a run of rising addresses.
size_t chart_frames_at(const struct chart *chart, struct checked_file *file, uint64_t address,
                       size_t *hint, struct chart_frame out[MAX_CALL_DEPTH]);
