/* observation.h: what one try was seen to run: programs, libraries and changes of environment.
 *
 * Files are read while their process lives, since the next try may rebuild them. A library that
 * was unloaded before its process ended is not seen. At most 2,000 files and as many variables are
 * kept. */
#pragma once

#include "engine/base/fields.h"
#include "engine/base/map.h"
#include "tool/trial/version_strings.h"

#include <time.h>

struct seen_file {
    const char *path;
    bool is_program;
    const char *build_id;  // or NULL
    uint64_t content_hash; // of a file that has no build ID
    const char *soname;    // or NULL
    text_list versions;
    uint64_t changed;  // its ctime, or that of a link to it if later; in nanoseconds
    const char *image; // of the container that had it; or NULL
};
typedef VECTOR(struct seen_file) seen_files;

static inline uint64_t timespec_nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

// A hash of the build ID, or else of the contents. 0 for a file that cannot be read.
uint64_t seen_file_identity(const struct seen_file *file);
uint64_t file_identity(const char *path);

// A variable that some program got otherwise than the command itself did.
struct seen_variable {
    const char *name;
    bool unset;
    uint64_t value_hash;
    const char *value; // NULL unless values were asked for
};

struct observation {
    seen_files files;
    seen_files named; // scripts, and the links by which programs were started
    VECTOR(struct seen_variable) variables;
};

// Fills an observation from the supervisor's hooks.
struct observing {
    struct arena *arena;
    char *const *environment; // the command's own
    bool keeps_values;
    struct observation *observation;
    struct map seen; // hashes of what is in the observation
};

// Observers find only what tells builds apart, until this makes them add version strings and
// variables. It holds for this process and the workers that it then starts.
void observers_add_details(void);
bool observers_have_details(void);

void observer_after_exec(struct observing *observer, int pid);
void observer_before_exit(struct observing *observer, int pid);

// Adds what `more` has and the observation lacks. Both live in the arena.
void observation_add(struct arena *arena, struct observation *observation,
                     const struct observation *more);

extern const struct shape observation_shape;
