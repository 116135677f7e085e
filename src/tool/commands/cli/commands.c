#include "tool/commands/cli/commands.h"

#include "command_list.h"
#include "engine/base/text.h"
#include "tool/format/view/view.h"

// The build lists one for each commands/NAME.c and commands/NAME/command.c.
#define DECLARE(name) extern const struct command command_##name;
#define ADDRESS(name) &command_##name,
INQUEST_COMMANDS(DECLARE)
const struct command *const commands[] = {INQUEST_COMMANDS(ADDRESS) NULL};

const struct answer_kind *answer_kind_for(const char *format)
{
    for (const struct command *const *command = commands; *command; command++)
        if ((*command)->answer && text_equal(format, (*command)->answer->shape->format))
            return (*command)->answer;
    return text_equal(format, report_shape.format) ? &report_answer : NULL;
}
