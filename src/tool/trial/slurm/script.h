/* script.h: what a batch job runs on its node, up to `inquest job`.
 *
 * Slurm is given only a short script, which checks that the node sees what the try needs and then
 * runs the order in the shared folder. A node that lacks something has no way to write that down,
 * so the script says it by its exit status. */
#pragma once

#include "tool/trial/try.h"

enum script_status {
    SCRIPT_NO_TRY_FOLDER = 90,
    SCRIPT_NO_SPOOL,
    SCRIPT_NO_PROGRAM,
    SCRIPT_CANNOT_WRITE,
    SCRIPT_RAN_BEFORE, // Slurm requeued the job
    SCRIPT_STOPPED,    // by a signal, or as its order was withdrawn
};

// What `inquest job` is told, as its options and operands.
struct batch_order {
    struct run_settings settings;
    struct try_request request;
    const char *stem;
    bool observe_details;
};
extern const struct shape batch_order_shape;

// What is the same for every job. Paths are absolute.
struct script_context {
    const char *program; // this inquest
    const char *folder;  // the current one
    const char *spool;
    const struct run_settings *settings;
    double grace; // seconds that a file may take to show on a node
};

const char *script_for_slurm(struct arena *arena, const struct script_context *context,
                             const struct try_request *request, const char *stem);
const char *script_order(struct arena *arena, const struct script_context *context,
                         const struct try_request *request, const char *stem);
