/* command_line.h: reads the command lines of Docker and Podman.
 *
 * It must know which options take a value in order to find the image, so a line with an option that
 * it has never heard of is left alone rather than guessed at. */
#pragma once

#include "engine/base/vector.h"

enum engine_action {
    ENGINE_OTHER, // or the line is not an engine's at all
    ENGINE_RUNS,
    ENGINE_BUILDS,
    ENGINE_STARTS_ELSEWHERE, // exec, start, compose: in a container that we did not set up
};

struct engine_option {
    const char *name;  // the long one, without dashes
    const char *value; // "true" for a flag that has none
    size_t word;       // where the value is, as the end of that word
};

struct engine_line {
    char *const *words;  // ends with NULL
    const char *program; // the file to execute for them
    const char *engine;  // "docker" or "podman"
    enum engine_action action;
    const char *verb;
    size_t prefix_count; // the words before the verb: sudo, the engine and its own options
    const char *host;    // the address in those options, or NULL
    bool chooses_engine; // one of them may lead to another engine than the usual

    // Of ENGINE_RUNS. With an unknown option, nothing after it has been read.
    const char *unknown_option;
    VECTOR(struct engine_option) options;
    size_t options_end;
    const char *image;
    char *const *command; // ends with NULL
};

// Whether a program of this name may begin an engine's line.
bool engine_line_may_start_with(const char *name);

// `program` is the file that was executed, and `words` are its arguments from the zeroth.
struct engine_line engine_line_read(struct arena *arena, const char *program, char *const *words);

// The last one given counts. NULL or false if there is none.
const char *engine_line_value(const struct engine_line *line, const char *name);
bool engine_line_flag(const struct engine_line *line, const char *name);
