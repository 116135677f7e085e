/* annotate.h: copies a log, adding to each frame's line its names and source lines.
 *
 * Lines are held only while a trace lasts, so a log of any length, or a live one, passes through.
 */
#pragma once

#include "engine/base/writer.h"
#include "tool/commands/symbolize/binary.h"
#include "tool/commands/symbolize/tally.h"

// `name` is for messages. `folds` shows one turn of each recursion. False if it cannot be read.
bool log_annotate(int fd, const char *name, struct log_binaries *binaries, bool folds,
                  struct writer *out, struct log_tally *tally, struct error *err);
