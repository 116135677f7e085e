/* source_file.h: a source file, read by its lines.
 *
 * Its path comes from a target, which must not be able to have any file put in a report. So only
 * text is read whose name, and whose real name after any link, ends as source does.
 *
 * Memory: it lives in the arena that it was read with. */
#pragma once

#include "engine/base/file.h"
#include "engine/report/report.h"

#include <time.h>

struct source_file {
    struct arena *arena;
    struct bytes text;
    const char *string; // the text with a NUL after it, once that was needed
    const char *real_name;
    time_t modified;
    bool is_offered;         // under a --source-dir
    bool is_packed;          // in a bundle
    VECTOR(uint32_t) starts; // of the lines, as far as they were asked for
};

// Whether a frame may be quoted from a file of this name.
bool source_name_fits(const char *path, const struct report_frame *frame);

// Takes the descriptor, which may be -1, of what `path` names inside `root`. NULL if it is no
// source.
struct source_file *source_file_read(struct arena *arena, int fd, const char *root,
                                     const char *path, const struct report_frame *frame);

// The first is 1. False past the last.
bool source_line_at(struct source_file *file, uint64_t number, struct bytes *out);

// As a report shows them. None if the file is too short to be the one that was compiled.
report_source_lines source_lines_around(struct arena *arena, struct source_file *file,
                                        unsigned line);
