/* settings.h: the user's options that say how a command is run, here, in a container or on a node.
 *
 * A new option is a member here, a row of a shape in settings.c, and its row in the commands'
 * options. The shape carries it to wherever the command runs (see option_words.h). */
#pragma once

#include "engine/base/fields.h"
#include "tool/explain/examine.h"

// Of `inquest why`, which alone sets them.
struct origin_settings {
    size_t run;      // its number, from 1; 0 if no origin is wanted
    double max_time; // seconds for the run and the search together; or 0
};

struct run_settings {
    double timeout;    // seconds until the command is examined and killed; 0 for none
    const char *guard; // the modes of the guard heap, which may be ""; NULL for no guard
    const char *recipe, *recipe_text; // its path, which is only for show, and what it holds
    struct examine_options examine;
    struct origin_settings origin;

    // Of tries only.
    const char *prepare; // a shell command run before each, in its folder; or NULL
    const char *match;   // an extended regular expression: a line of output that means a crash
    bool fresh_cache;    // each gets an empty XDG_CACHE_HOME
    bool terminal;       // its output goes to a terminal, so stdio holds no line back
};

// All of them; and those that can change a result, in the order that journals rely on.
extern const struct shape run_settings_shape, run_identity_shape;
