/* bare_crash.h: the signed report of a crash that no snapshot shows. */
#pragma once

#include "engine/report/report.h"
#include "engine/unwind/snapshot.h"

struct bare_crash {
    int pid;
    const char *name; // or NULL for that of the command
    const char *const *command;
    struct fault fault;            // its signal and any address; no signal for a hang
    enum crash_kind kind;          // if the signal does not tell it
    const struct message *summary; // or NULL for the signal's name
    const struct message *gap;     // why there is no stack; or NULL
};

// It copies the command.
struct report_process *bare_crash_report(struct arena *arena, const struct bare_crash *bare);

// For a process that was examined but showed no fault, as one that hangs. The pid, name and command
// stay its own.
void bare_crash_add(struct arena *arena, struct report_process *process,
                    const struct bare_crash *bare);
