/* image.h: asks the engine what an image would run, and pulls the image if `run` would have.
 * Other requests to the same engine are made here too. */
#pragma once

#include "tool/control/container/command_line.h"
#include "tool/control/container/exchange.h"

struct image {
    text_list command;        // its entry point and arguments, with the line's own in their place
    const char *architecture; // as engines spell it, or NULL
};

// From the engine's description of the image, which may be NULL.
void image_read(struct arena *arena, const struct engine_line *line, const json_t *description,
                struct image *out);

// False if the engine has no such image.
bool image_inspect(struct arena *arena, const struct engine_line *line, struct image *out);

// Runs the command, unheard, in a throw-away container of the image. True if it exited with 0.
bool image_try(struct arena *arena, const struct engine_line *line, const text_list *options,
               const char *const *command);

enum engine_ending { ENGINE_KILL, ENGINE_REMOVE };

// Ends the container of that name, by the engine that the line chooses.
void engine_end(struct arena *arena, enum engine_ending how, const struct engine_line *line,
                const char *name);
