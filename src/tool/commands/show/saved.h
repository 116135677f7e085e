/* saved.h: finds Inquest's JSON documents in a file, as programs write them and people paste them.
 *
 * A file may hold any number, with other text around them. It is read once, in order, and only one
 * document is in memory at a time. A document is at most 64 MiB, and so is a file in UTF-16. */
#pragma once

#include "engine/base/cursor.h"
#include "engine/base/error.h"
#include "tool/format/tree.h"

struct saved_file {
    const char *start, *position, *end;
    const char *stretch_end; // where the next document certainly begins
    const char *counted;     // lines are counted, and pages given back, up to here
    size_t line;             // of the last document or damage, from 1
    bool is_mapped;
    struct arena arena, mended_arena;
    const char *mended, *mended_end; // what is left of a stretch that had to be mended; or NULL
};

enum saved_result { SAVED_END, SAVED_DOCUMENT, SAVED_DAMAGE };

// `fd` is a regular file's, and may be closed afterwards.
bool saved_open(struct saved_file *file, int fd, const char *name, struct error *err);

// The caller owns a document. After damage, which `err` describes, reading may go on.
enum saved_result saved_next(struct saved_file *file, json_t **document, struct error *err);

void saved_close(struct saved_file *file);
