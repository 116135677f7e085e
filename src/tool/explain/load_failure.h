/* load_failure.h: what `check` can add to the report on a process that never got going. */
#pragma once

#include "engine/report/report.h"
#include "tool/target/loader/diagnosis.h"

// Its evidence becomes details of the process's crash, and its remedy advice.
void load_failure_add_problem(struct arena *arena, struct report_process *process,
                              const struct problem *problem);

// For a program that exec or the loader has turned down. NULL unless it truly cannot be loaded on
// this machine, which includes a function that the loader cannot find at the first call. Otherwise
// a process whose crash is a load failure. `environment` and `folder` are NULL for ours.
struct report_process *check_explain_refusal(struct arena *arena, int pid, const char *program,
                                             char *const *environment, const char *folder);

// For a SIGILL crash at an instruction that needs an extension: adds what the module that holds it
// needs, and how to rebuild it. The crash may be from another machine.
void check_explain_illegal_instruction(struct arena *arena, struct report_process *process,
                                       const char *module_path);
