/* reports.h: where a run's crashes go, and when.
 *
 * A server may run for months after a worker's crash, and Inquest may be killed. So the folder
 * and the core's file get each crash at once. If the command runs on, -o is written afresh a moment
 * later, and text goes to a stream after a second. The rest waits for the command's end.
 *
 * The command stands still whenever we do, so until then a stream gets only what it has room for.
 */
#pragma once

#include "tool/commands/cli/next_step.h"
#include "tool/commands/cli/output.h"
#include "tool/control/supervise/expected.h"
#include "tool/control/supervise/supervise.h"
#include "tool/target/dump/core_pages.h"

// Taken when a handler is about to exec, which wipes the memory before the crash is reported.
struct early_core {
    struct arena arena;
    const struct report_process *report;
    const struct core_pages *core; // or NULL
};

struct run_reports {
    // The user's options.
    struct output output;
    const char *folder, *core_path;

    struct arena *arena;
    struct observer observer;
    struct expectations expectations;
    struct user_command command;
    bool full;
    VECTOR(struct report_process *) crashes; // that are sure to be in the result
    size_t told;                             // how many of them the output has had
    double due;                              // when it is to have the rest; or 0
    struct bytes unsent;                     // of that, what its stream had no room for
    VECTOR(const char *) unsaid;             // likewise, our own lines
    size_t line_count;
    enum { NO_CORE, CORE_OF_AWAITED, CORE_SETTLED } core_state;
    bool has_failed; // a file that was asked for could not be written
    VECTOR(struct early_core) early_cores;
};

// Opens what the options name, and has the run observed.
bool run_reports_begin(struct run_reports *reports, struct arena *arena,
                       struct supervise_options *options, struct error *err);

// For container_hooks.at_crash.
void run_reports_add_contained(void *reports, struct report_process *process);

// Writes the rest, and closes the output. False if a file that was asked for lacks something.
bool run_reports_end(struct run_reports *reports, const struct supervise_result *result);
