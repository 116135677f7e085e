#include "tool/commands/cli/print_options.h"

#include <limits.h>
#include <stdlib.h>

// The report writes a frame's number as "#3".
static bool set_frame(struct arena *arena, void *target, const char *value, struct error *err)
{
    const char *digits = value + (value[0] == '#');
    char *end;
    uint64_t number = strtoull(digits, &end, 10);
    *(uint64_t *)target = number + 1;
    return (*digits >= '0' && *digits <= '9' && !*end && number < INT_MAX) ||
           FAIL(err, "expects-frame", "the number of a frame, as the report gives it");
}

const struct command_option print_options[] = {
    {"print", 0, "EXPR", "show the value of an expression, such as order.lines[0]; repeatable",
     add_text, IN(struct print_options, expressions)},
    {"thread", 0, "ID", "the thread for --print, if not the crashed or first one", set_count,
     IN(struct print_options, thread)},
    {"frame", 0, "N", "the frame for --print, if not the innermost that has the name", set_frame,
     IN(struct print_options, frame)},
    {0},
};

void print_options_check(const struct command *command, const struct print_options *options)
{
    if ((options->thread || options->frame) && options->expressions.count == 0)
        command_usage_error(command, "--thread and --frame say where --print looks, and need one; "
                                     "--full shows every frame's variables");
}
