/* journal.h: a long job's results on disk as they arrive, so that it can resume.
 *
 * The file is one JSON object a line. The first names the format, its version and the job; each
 * other is a record with a "type". A record is whole or absent: a line that was cut short by
 * kill -9 or a full disk is dropped when the journal is next opened. One process holds a journal
 * at a time. A line is at most 64 MiB. It is only ever added to, so it must be UTF-8.
 *
 * Nobody asked for a journal in the usual place, so it holds no secrets (secrets.h), and is removed
 * once it is old. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/json.h"

#include <jansson.h>
#include <time.h>

enum { JOURNAL_VERSION = 1 };

struct journal_job {
    const char *kind;     // "repeat", "compare" or "reduce"
    const char *identity; // whatever must be the same for old records to hold, as text
    const char *path;     // NULL for a file under XDG_STATE_HOME that is named after the job
    bool resume;          // keep the records that it has; with no file yet, start one
};

// Refuses a file that is no journal, that is in use, or that is resumed for another job. Without
// `resume`, an unfinished job's journal is first renamed to PATH.old. NULL on failure.
struct journal *journal_open(struct arena *arena, const struct journal_job *job, struct error *err);

const char *journal_path(const struct journal *journal);

// When an earlier invocation last wrote to it.
struct timespec journal_last_written(const struct journal *journal);

// The next old record, or NULL after the last. It lasts until the next call.
const json_t *journal_next(struct journal *journal, const char **type);

// Sets disk space aside, so that the results of tries about to start will fit. False if the disk
// is full.
bool journal_reserve(struct journal *journal, size_t size, struct error *err);

// Starts a record; add its fields, then commit it. A failed commit leaves the file as it was.
struct json *journal_begin(struct journal *journal, const char *type);
size_t journal_draft_size(const struct journal *journal); // of the record that is begun
bool journal_commit(struct journal *journal, struct error *err);
// Call it before the commit of a record that has free text.
void journal_mark_text(struct journal *journal);

// `finished` says that the job ran to its end, so a new one may replace it without a word.
void journal_close(struct journal *journal, bool finished);
