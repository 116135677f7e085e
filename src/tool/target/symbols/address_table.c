#include "tool/target/symbols/address_table.h"

// The search reads unchecked steps, but ends between two neighbours. If those are sound, then it
// has found the right place, however it came there.
static const struct table_step *step_at(const struct address_table *table,
                                        struct checked_file *file, uint64_t offset, size_t *hint)
{
    enum { NEAR = 4 };
    const struct table_step *steps = table_steps(table);
    bool is_near = *hint + NEAR < table->step_count && steps[*hint].offset <= offset &&
                   steps[*hint + NEAR].offset > offset;
    size_t low = is_near ? *hint : 0;
    for (size_t count = is_near ? NEAR : table->step_count; count > 1; count -= count / 2)
        low = steps[low + count / 2].offset <= offset ? low + count / 2 : low;
    *hint = low;
    size_t neighbours = min_u64(2, table->step_count - low);
    return neighbours && checked_file_holds(file, steps + low, neighbours * sizeof *steps)
               ? steps + low
               : NULL;
}

static bool fits(const struct address_table *table, struct checked_file *file)
{
    return !file ||
           (checked_file_check(file, table, sizeof *table) &&
            checked_file_check(file, (const uint8_t *)table + address_table_size(table), 0));
}

size_t address_table_frames_at(const struct address_table *table, struct checked_file *file,
                               uint64_t address, size_t *hint,
                               struct table_frame out[MAX_CALL_DEPTH])
{
    const struct table_step *step =
        fits(table, file) ? step_at(table, file, address - table->base, hint) : NULL;
    if (!step)
        return 0;
    size_t count = 0;
    out[0] = (struct table_frame){.position = step->position};
    for (uint32_t number = step->call; number - 1 < table->call_count && count < MAX_CALL_DEPTH;) {
        const struct table_call *call = table_calls(table) + (number - 1);
        if (!checked_file_holds(file, call, sizeof *call) ||
            call->function - 1 >= table->function_count)
            break;
        const struct table_function *function = table_functions(table) + (call->function - 1);
        if (!checked_file_holds(file, function, sizeof *function))
            break;
        out[count++].function = *function;
        if (count < MAX_CALL_DEPTH)
            out[count].position = call->position;
        number = call->caller;
    }
    return max_u64(count, 1);
}
