#include "tool/explain/shown_variables.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

enum { MOST_SHOWN = 8, LINE_WIDTH = 112 };

bool show_variable(struct analysis *analysis, struct frame_variable variable, unsigned lines,
                   bool must_be_whole)
{
    static const struct print_limits shorter[] = {
        {.depth = 4, .elements = 16, .text = 200, .values = 200},
        {.depth = 3, .elements = 8, .text = 60, .values = 100},
        {.depth = 2, .elements = 4, .text = 40, .values = 100},
        {.depth = 1, .elements = 4, .text = 24, .values = 100},
    };
    report_values *shown = &analysis->process->crash->variables;
    vector_for_each (each, shown)
        if (text_equal(each->name, variable.name) ||
            (each->name[0] == '*' && text_equal(each->name + 1, variable.name)))
            return true;
    if (shown->count == MOST_SHOWN)
        return false;
    struct print_request request = {
        .limits = shorter, .follows_pointer = true, .hides_address = true};
    struct report_value value = analysis_value(analysis, &variable, request);
    size_t room = (size_t)lines * LINE_WIDTH - min_u64(strlen(variable.name), LINE_WIDTH / 2);
    while (!analysis->full && value.value && strlen(value.value) > room &&
           ++request.limits < shorter + COUNT(shorter))
        value.value = value_print(analysis->arena, variable.object, &request).value;
    if (must_be_whole && request.limits >= shorter + COUNT(shorter) - 1)
        return false;
    must_push(analysis->arena, shown, value);
    return true;
}
