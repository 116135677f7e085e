#include "tool/target/symbols/chart.h"

// The search reads unchecked steps, but ends between two neighbours. If those are sound, then it
// has found the right place, however it came there.
static const struct chart_step *step_at(const struct chart *chart, struct checked_file *file,
                                        uint64_t offset, size_t *hint)
{
    enum { NEAR = 4 };
    const struct chart_step *steps = chart_steps(chart);
    bool is_near = *hint + NEAR < chart->step_count && steps[*hint].offset <= offset &&
                   steps[*hint + NEAR].offset > offset;
    size_t low = is_near ? *hint : 0;
    for (size_t count = is_near ? NEAR : chart->step_count; count > 1; count -= count / 2)
        low = steps[low + count / 2].offset <= offset ? low + count / 2 : low;
    *hint = low;
    size_t neighbours = min_u64(2, chart->step_count - low);
    return neighbours && checked_file_holds(file, steps + low, neighbours * sizeof *steps)
               ? steps + low
               : NULL;
}

static bool fits(const struct chart *chart, struct checked_file *file)
{
    return !file || (checked_file_check(file, chart, sizeof *chart) &&
                     checked_file_check(file, (const uint8_t *)chart + chart_size(chart), 0));
}

size_t chart_frames_at(const struct chart *chart, struct checked_file *file, uint64_t address,
                       size_t *hint, struct chart_frame out[MAX_CALL_DEPTH])
{
    const struct chart_step *step =
        fits(chart, file) ? step_at(chart, file, address - chart->base, hint) : NULL;
    if (!step)
        return 0;
    size_t count = 0;
    out[0] = (struct chart_frame){.position = step->position};
    for (uint32_t number = step->call; number - 1 < chart->call_count && count < MAX_CALL_DEPTH;) {
        const struct chart_call *call = chart_calls(chart) + (number - 1);
        if (!checked_file_holds(file, call, sizeof *call) ||
            call->function - 1 >= chart->function_count)
            break;
        const struct chart_function *function = chart_functions(chart) + (call->function - 1);
        if (!checked_file_holds(file, function, sizeof *function))
            break;
        out[count++].function = *function;
        if (count < MAX_CALL_DEPTH)
            out[count].position = call->position;
        number = call->caller;
    }
    return max_u64(count, 1);
}
