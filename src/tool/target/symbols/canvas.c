#include "tool/target/symbols/canvas.h"

#include "tool/support/must.h"

#include <string.h>

enum { PAINT_PER_CELL = 256, SPARE_PAINT = 1 << 24 };

void canvas_clear(struct canvas *canvas)
{
    canvas->spans.count = canvas->cell_count = canvas->hint = 0;
}

bool canvas_add(struct canvas *canvas, uint64_t start, uint64_t end)
{
    uint64_t first = canvas->spans.count ? canvas->spans.items[0].start : start;
    if (end - start > MAX_CANVAS_CELLS - canvas->cell_count || end - first > UINT32_MAX)
        return false;
    must_push(canvas->arena, &canvas->spans, (struct canvas_span){start, end, canvas->cell_count});
    canvas->cell_count += end - start;
    return true;
}

void canvas_prime(struct canvas *canvas)
{
    size_t capacity = canvas->capacity;
    if (canvas->cell_count > capacity)
        canvas->capacity = max_u64(canvas->cell_count, capacity * 2);
    for (size_t i = 0; i < LAYER_COUNT && canvas->cell_count; i++) {
        uint32_t **layer = &canvas->layers[i];
        if (canvas->capacity > capacity)
            *layer = must(arena_grow(canvas->arena, *layer, capacity * sizeof **layer,
                                     canvas->capacity * sizeof **layer));
        memset(*layer, 0, canvas->cell_count * sizeof **layer);
    }
    canvas->paint = canvas->cell_count * PAINT_PER_CELL + SPARE_PAINT;
}
