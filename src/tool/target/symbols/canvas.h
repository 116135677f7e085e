/* canvas.h: the addresses of a unit that are wanted, laid side by side with a cell for each.
 *
 * Debug info lists its ranges in no useful order. Painting each onto the cells that it covers,
 * later ones over earlier, needs no sorting, and serves alike for a few addresses and for all.
 *
 * Memory: reused from one unit to the next. Threads: one per canvas. */
#pragma once

#include "engine/base/sorted.h"

enum { MAX_CANVAS_CELLS = 128 << 20 };
enum canvas_layer { LAYER_CALLS, LAYER_LINES, LAYER_COUNT };

struct canvas_span {
    uint64_t start, end, first_cell;
};

struct canvas {
    struct arena *arena;
    VECTOR(struct canvas_span) spans;
    size_t cell_count, capacity;
    uint32_t *layers[LAYER_COUNT];
    size_t hint;    // how many spans start at or before the last address asked about
    uint64_t paint; // the cells that may still be painted, so that no input takes long
};

void canvas_clear(struct canvas *canvas);

// Adds addresses above all that it has. False if they are too many, or 4 GiB from the first.
bool canvas_add(struct canvas *canvas, uint64_t start, uint64_t end);

// Ends the adding, and sets every cell to 0.
void canvas_prime(struct canvas *canvas);

// How many cells stand for lower addresses.
static inline size_t canvas_cells_below(struct canvas *canvas, uint64_t address)
{
    const struct canvas_span *spans = canvas->spans.items;
    size_t count = canvas->spans.count, before = canvas->hint;
    before += before < count && spans[before].start <= address;
    if ((before < count && spans[before].start <= address) ||
        (before > 0 && spans[before - 1].start > address))
        before = count_keys_up_to(spans, count, sizeof *spans, address);
    canvas->hint = before;
    if (before == 0)
        return 0;
    const struct canvas_span *span = &spans[before - 1];
    return span->first_cell + (min_u64(address, span->end) - span->start);
}

// Returns whether [start, end) has any cell.
static inline bool canvas_paint(struct canvas *canvas, enum canvas_layer layer, uint64_t start,
                                uint64_t end, uint32_t value)
{
    size_t first = canvas_cells_below(canvas, start), last = canvas_cells_below(canvas, end);
    if (first >= last)
        return false;
    last = min_u64(last, first + canvas->paint);
    canvas->paint -= last - first;
    // Four at a time, which compilers make one vector store.
    uint32_t *cell = canvas->layers[layer] + first, *stop = canvas->layers[layer] + last;
    for (; stop - cell >= 4; cell += 4)
        cell[0] = cell[1] = cell[2] = cell[3] = value;
    while (cell < stop)
        *cell++ = value;
    return true;
}
