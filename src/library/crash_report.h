/* crash_report.h: writes the report of a crash of this process.
 *
 * Raw addresses go first. Whatever then faults or hangs, this returns or the process dies.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/file.h"
#include "engine/report/report.h"
#include "inquest.h"

#include <signal.h>

struct crash_settings {
    struct inquest_options options; // with the defaults filled in
    char path[PATH_LIMIT];          // absolute, or empty
};

// Only for a process that is about to end.
void crash_report(const struct crash_settings *settings, const siginfo_t *info,
                  const void *context);

// Renders one process in a single write, so that reports which share a file stay whole.
void crash_report_write(int fd, struct arena *arena, struct report_process *process,
                        unsigned flags);
