/* workflow.h: keeps a target's text from being taken for a command by GitHub Actions.
 *
 * Its runner reads a job's output, and obeys each line that begins with "::" or holds "##[". */
#pragma once

#include "engine/base/writer.h"

bool workflow_is_running(void);

// Copies whole lines. The last character of each such mark is written in hex, between `before` and
// `after`.
void workflow_put_inert(struct writer *out, const char *text, size_t size, const char *before,
                        const char *after);
