/* suggest.h: "did you mean", for a word that is nearly one of a known set.
 *
 * Start with the typed word, offer each known one, then read `best`. */
#pragma once

#include "engine/base/macros.h"

struct suggestion {
    const char *typed;
    const char *best; // NULL until one is near enough
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *known);
