/* reports.h: where a run's crashes go, and when.
 *
 * A server may run for months after a worker's crash, and Inquest may be killed. So --report-dir
 * and
 * --save-core get each crash at once. If the command runs on, -o is written afresh a moment later,
 * and text goes to a stream after a second. The rest waits for the command's end. */
#pragma once

#include "tool/commands/cli/output.h"
#include "tool/control/supervise/expected.h"
#include "tool/control/supervise/supervise.h"
#include "tool/target/dump/core_pages.h"

struct run_reports {
    // The user's options.
    struct output output;
    const char *folder, *core_path;

    struct arena *arena;
    struct observer observer;
    struct expectations expectations;
    bool full;
    VECTOR(struct report_process *) crashes; // that are sure to be in the result
    size_t told;                             // how many of them the output has had
    double due;                              // when it is to have the rest; or 0
    enum { NO_CORE, CORE_OF_AWAITED, CORE_SETTLED } core_state;
    bool has_failed; // a file that was asked for could not be written
    // A handler is about to exec, which will wipe the memory before the crash is reported.
    struct arena early_arena;
    const struct report_process *early_report;
    const struct core_pages *early_core;
};

// Opens what the options name, and has the run observed.
bool run_reports_begin(struct run_reports *reports, struct arena *arena,
                       struct supervise_options *options, struct error *err);

// Writes the rest, and closes the output. False if a file that was asked for lacks something.
bool run_reports_end(struct run_reports *reports, const struct supervise_result *result);
