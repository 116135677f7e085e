/* builds.h: the builds that a job's tries ran, so that the results of two are never counted as one.
 *
 * Ask each try for its observation, and give that to builds_add before its result counts. Save the
 * news in the journal; on resuming, load those records and call builds_find_change.
 *
 * A try may make its own programs, as `make && ./app` does, and not the same each time. So a file
 * that was written after its try began only brings a warning when it differs, unless it had always
 * been the same until the job was resumed. One that is made at a new path each time, as by `go
 * run`, is known by its identity. A zeroed struct with an arena is empty. */
#pragma once

#include "tool/trial/journal.h"
#include "tool/trial/observation.h"

#define BUILDS_RECORD "builds"

struct builds {
    struct arena *arena;
    VECTOR(struct known_build *) all;
    VECTOR(struct known_build) sightings; // of the latest try
    struct map by_key, by_name, made_by_identity, here_by_path;
    size_t made_count, tries;
    bool has_news;        // for the journal
    bool resumes_one_try; // of each side, so nothing tells whether tries make the same files
};

// What one try ran.
struct try_builds {
    const struct observation *observation;
    size_t side;      // commands are held apart, as each may put its own build at one path
    const char *node; // or NULL
    uint64_t began;   // by builds_clock, before the try was submitted
};

struct build_news {
    const char *changed; // the path of a file that is another build now: the try must not count
    const char *varied;  // of one that this try made otherwise than earlier tries found it
};

// Nanoseconds by the clock that dates files.
uint64_t builds_clock(void);

// Call it before the first try, so that a file written just before does not seem to be the try's.
void builds_await_tick(void);

struct build_news builds_add(struct builds *builds, const struct try_builds *ran);

// The path of a file on this machine that has changed or gone since a try ran it; or NULL.
const char *builds_find_change(const struct builds *builds);

// Whether that would tell of a change in the file, whose path is absolute.
bool builds_include(const struct builds *builds, const char *path);

// Begins a BUILDS_RECORD with the news. Call builds_note_saved once it is committed.
void builds_draft(const struct builds *builds, struct journal *journal);
void builds_note_saved(struct builds *builds);

// Gives the path of a file that had `varied`, or NULL.
const char *builds_load(struct builds *builds, const json_t *record);
