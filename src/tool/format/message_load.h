/* message_load.h: reads a message back from JSON, by the kinds that this build has. */
#pragma once

#include "engine/base/message.h"

#include <jansson.h>

// `saved` has its "id" and "args", and `text` is its words; either may be NULL. An unknown id gives
// saved text, and an argument of the wrong type is absent. NULL if there is neither kind nor text.
const struct message *message_load(struct arena *arena, const json_t *saved, const char *text);

// Every kind in the program, in turn. Start with NULL; NULL is the end too.
const struct message_kind *message_next_kind(const struct message_kind *kind);
