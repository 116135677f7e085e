#include "tool/trial/confine/confinement.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/support/option_words.h"

static const char marker[] = "/inquest/confined";

// clang-format off
#define R struct confinement
static const struct shape confinement_shape = SHAPE(NULL, R,
    {"original", AT(R, original)},
    {"file", AT(R, file)},
    {"writable", LIST(R, writable)},
    {"network", AT(R, has_network)},
    {"cache-layer", AT(R, cache_layer)},
    {"new-cache-layer", AT(R, new_cache_layer)});
// clang-format on

const char *const *confinement_wrap(struct arena *arena, const struct confinement *confinement,
                                    const char *const *command)
{
    text_list words = option_words(arena, &confinement_shape, confinement, command);
    const char **all = must(arena_array(arena, const char *, words.count + 2));
    all[0] = marker;
    memcpy(all + 1, words.items, words.count * sizeof *all);
    return all;
}

const char *const *confinement_unwrap(struct arena *arena, const char *const *words,
                                      struct confinement *out)
{
    *out = (struct confinement){0};
    words = text_equal(words[0], marker)
                ? option_words_load(arena, &confinement_shape, words + 1, out)
                : NULL;
    return words && *words && out->original ? words : NULL;
}
