/* kept_core.h: keeps one core for each signature, however many tries run at once.
 *
 * The core is written from the crashed process itself rather than by the kernel. So it exists
 * whatever core_pattern says and even if the program caught its fault, and no other try pays for
 * one. A zeroed struct has none. */
#pragma once

#include "engine/base/error.h"
#include "engine/report/report.h"

struct kept_core {
    const char *signature;
    const char *draft, *path; // it is written under the first name, and kept under the second
};

// Call it while the process is stopped; or with `source`, a core that was written inside a
// container. If the core cannot be written, the report says why.
void kept_core_draft(struct kept_core *core, struct arena *arena, const char *prefix,
                     struct report_process *process, const char *source);
void kept_core_note_failure(struct arena *arena, struct report_process *process,
                            const struct error *err);

// What follows the prefix. It is a plain name whatever the signature holds.
const char *kept_core_name(struct arena *arena, const char *signature);

// Keeps the draft if it is of the crash that the try was judged by, and returns its path;
// otherwise removes it and returns NULL. `signature` may be NULL.
const char *kept_core_settle(struct kept_core *core, const char *signature);
