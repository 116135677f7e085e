/* manual.h: `inquest __manual`, the part of inquest(1) that describes each command.
 *
 * It is in scdoc's format, and comes from the same text and tables as --help. */
#pragma once

#include "engine/base/writer.h"
#include "tool/commands/cli/command.h"

// `commands` ends with NULL.
void write_manual(struct writer *out, const struct command *const *commands);
