/* source_search.h: finds the source of a report's frames, and decides whether it may be quoted.
 *
 * It is sought where the debug info says, and in the folders that the user names.
 *
 * Memory: files stay mapped in `scratch`. */
#pragma once

#include "engine/report/analysis.h"
#include "tool/explain/source_file.h"

struct source_search {
    struct arena *scratch;
    const struct report_process *process;
    text_list folders;         // of --source-dir
    struct analysis *analysis; // NULL for a report that was made elsewhere, which is untrusted
    const char *project;       // for such a report, the folder in which paths are taken as they are

    const char *withheld; // the first file that was there, and did not fit
    int misfits;
    struct map files, proofs;
};

// NULL if there is none that may be quoted. `thread` is any of the process's stacks.
struct source_file *source_search_frame(struct source_search *search,
                                        const struct report_thread *thread, size_t index);

// For a call that need not be in the report. `address` is any in its module.
struct source_file *source_search_call(struct analysis *analysis, const struct source_call *call,
                                       uint64_t address);
