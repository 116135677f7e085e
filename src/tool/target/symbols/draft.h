/* draft.h: reads a unit's entries and lines, and makes its chart.
 *
 * One pass over each paints the canvas. Only the calls that still show afterwards have their names
 * and positions read.
 *
 * Memory: reused from one unit to the next. Threads: one per draft. */
#pragma once

#include "engine/dwarf/line_program.h"
#include "tool/target/symbols/canvas.h"
#include "tool/target/symbols/chart.h"
#include "tool/target/symbols/string_pool.h"

struct draft_naming {
    bool short_names; // the source's bare name, in place of the linker's
    bool plain_names; // fills in chart_function.plain_name
};

// Set `arena`, `naming` and `canvas.arena`, and zero the rest.
struct draft {
    struct arena *arena;
    struct draft_naming naming;
    struct canvas canvas;

    struct dwarf_unit *unit;
    struct arena *unit_arena;
    VECTOR(struct draft_scope) scopes;
    VECTOR(struct line_row) rows;
    VECTOR(struct chart_step) steps;
    VECTOR(struct chart_call) calls;
    VECTOR(struct chart_function) functions;
    VECTOR(struct hashed_string) strings; // until the chart is made, a string's number is here
    VECTOR(uint32_t) pooled;
    struct map function_numbers, file_numbers;
    struct chart *chart;
    size_t chart_capacity;
};

// Draws the addresses on the canvas, of which there must be some.
void draft_draw(struct draft *draft, struct dwarf_unit *unit);

// Then, while the unit still lives, gives its strings to the pool.
void draft_pool_strings(struct draft *draft, struct arena *arena, struct string_pool *pool);

// Then makes the chart, which lasts until the next is drawn.
const struct chart *draft_chart(struct draft *draft);
