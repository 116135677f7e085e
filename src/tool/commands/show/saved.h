/* saved.h: finds Inquest's JSON documents in a file.
 *
 * A file may hold any number, with other text around them. It is read once, in order, and only one
 * document is in memory at a time. A document is at most 64 MiB. */
#pragma once

#include "engine/base/cursor.h"
#include "engine/base/error.h"
#include "tool/format/json_dom.h"

struct saved_file {
    const char *position, *end;
    const char *stretch_end; // where the next document certainly begins
    const char *counted;     // lines are counted, and pages given back, up to here
    size_t line;             // of the last document or damage, from 1
    const char *mapping;     // of the file; NULL if the text was copied or converted
    struct arena arena;
};

enum saved_result { SAVED_END, SAVED_DOCUMENT, SAVED_DAMAGE };

// `fd` is a regular file's, and may be closed afterwards.
bool saved_open(struct saved_file *file, int fd, const char *name, struct error *err);

// The caller owns a document. After damage, which `err` describes, reading may go on.
enum saved_result saved_next(struct saved_file *file, json_t **document, struct error *err);

void saved_close(struct saved_file *file);
