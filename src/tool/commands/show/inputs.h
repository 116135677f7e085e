/* inputs.h: the documents in what `inquest show` is given: saved files, cores and folders. */
#pragma once

#include "tool/explain/examine.h"
#include "tool/format/json_dom.h"
#include "tool/support/progress.h"

struct inputs {
    struct arena *arena;
    const struct examine_options *examine; // for cores
    // Borrows the document. `source` is its file, and its line if it is not the file's first.
    // False, with the reason, if it is of no use.
    bool (*take)(struct inputs *inputs, json_t *document, const char *source, struct error *err);

    bool saw_folder;
    size_t documents, other_files; // the second are in folders, and hold nothing of ours
    message_list incomplete;       // what could not be read, and why; also said at once
    struct progress progress;
};

// The path "-" is standard input. False if it gave no document.
bool inputs_read(struct inputs *inputs, const char *path);
