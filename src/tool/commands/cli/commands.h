/* commands.h: all the commands, and the kinds of answer that they give. */
#pragma once

#include "tool/commands/cli/command.h"

extern const struct command *const commands[]; // ends with NULL

// By a document's "format", which may be NULL. NULL if no command has that kind.
const struct answer_kind *answer_kind_for(const char *format);
