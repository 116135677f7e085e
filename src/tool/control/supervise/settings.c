#include "tool/control/supervise/settings.h"

// clang-format off
#define R struct run_settings
const struct shape run_identity_shape = SHAPE(NULL, R,
    {"timeout", AT(R, timeout)},
    {"match", AT(R, match)},
    {"prepare", AT(R, prepare)},
    {"fresh-cache", AT(R, fresh_cache)},
    {"terminal", AT(R, terminal)},
    {"guard", AT(R, guard), CHOICES("before", "exact", "sample")},
    {"debug-dir", LIST(R, examine.debug_dirs)},
    {"recipe", AT(R, recipe)});

const struct shape run_settings_shape = SHAPE(NULL, R,
    {.type = FIELD_OBJECT, .shape = &run_identity_shape},
    {"origin-run", AT(R, origin.run)},
    {"origin-max-time", AT(R, origin.max_time)},
    {"recipe-text", AT(R, recipe_text)},
    {"full", AT(R, examine.full)},
    {"source-dir", LIST(R, examine.source_dirs)},
    {"print", LIST(R, examine.print.expressions)},
    {"thread", AT(R, examine.print.thread)},
    {"frame", AT(R, examine.print.frame)},
    {"no-cache", AT(R, examine.no_cache)});
