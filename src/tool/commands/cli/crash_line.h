/* crash_line.h: a crash in one line, for a log. */
#pragma once

#include "engine/report/report.h"
#include "tool/format/redact/redact.h"

// The process as a report with that redaction shows it.
const struct report_process *crash_as_shown(struct arena *arena, struct report_process *process,
                                            enum redaction redaction);

// Its headline and its place. It holds no value, and no control character.
const char *crash_line(struct arena *arena, const struct report_process *process);
