/* diagnose.h: what `check` can add to the report on a process that never got going. */
#pragma once

#include "engine/report/report.h"

// NULL unless the loader or the kernel must have refused `program` on this machine. Otherwise a
// process whose crash is a load failure. `environment` and `folder` are NULL for ours.
struct report_process *check_explain_refusal(struct arena *arena, int pid, const char *program,
                                             char *const *environment, const char *folder);

// Adds to the details and advice of a SIGILL crash whose instruction is in this module. It adds
// nothing if the module has no need that would explain one.
void check_explain_illegal_instruction(struct arena *arena, struct report_process *process,
                                       const char *module_path);
