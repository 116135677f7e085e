/* handler.h: what the kernel starts for each crash, as root, with the core on standard input.
 *
 * The process cannot exit until that pipe is closed. Three processes share the work:
 *
 * - The handler stays root and parses nothing. It holds the pipe, and kills a child that is late.
 * - The examiner reads the process in place, and makes the report and the small core.
 * - The keeper copies those into the folder of their owner, as that owner.
 *
 * The examiner of a set-ID or undumpable process is nobody, and the owner is root. */
#pragma once

#include "tool/commands/catch/dying.h"
#include "tool/target/bundle/examine_options.h"

// Returns the exit status.
int handler_run(struct arena *arena, struct dying_process *process, const char *store,
                const struct examine_options *options);

// The examiner fills `report` and sends its struct crash_label. The keeper answers with a byte if
// it wants a core. The examiner then fills `core` and sends a byte.
struct handover {
    int channel, report, core;
};

// Each runs in its own child, which has dropped its rights. The keeper is in the owner's folder,
// which `folder` names for the log.
void examiner_run(const struct dying_process *process, const struct examine_options *options,
                  struct handover handover);
void keeper_run(const struct dying_process *process, const char *folder, struct handover handover);
