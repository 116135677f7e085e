#include "tool/trial/confine/confinement.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

static const char marker[] = "/inquest/confined";

// The writable paths follow these, and then "--". An empty word stands for NULL.
enum { MARKER, ORIGINAL, FILE_NAME, NETWORK, CACHE_LAYER, NEW_CACHE_LAYER, FIXED_WORDS };

const char *const *confinement_wrap(struct arena *arena, const struct confinement *confinement,
                                    const char *const *command)
{
    const char *const fixed[FIXED_WORDS] = {
        [MARKER] = marker,
        [ORIGINAL] = confinement->original,
        [FILE_NAME] = confinement->file,
        [NETWORK] = confinement->has_network ? "network" : NULL,
        [CACHE_LAYER] = confinement->cache_layer,
        [NEW_CACHE_LAYER] = confinement->new_cache_layer,
    };
    text_list words = {0};
    for (size_t i = 0; i < FIXED_WORDS; i++)
        must_push(arena, &words, fixed[i] ? fixed[i] : "");
    vector_for_each (path, &confinement->writable)
        must_push(arena, &words, *path);
    must_push(arena, &words, "--");
    for (; *command; command++)
        must_push(arena, &words, *command);
    must_push(arena, &words, NULL);
    return words.items;
}

static const char *unless_empty(const char *word)
{
    return *word ? word : NULL;
}

const char *const *confinement_unwrap(struct arena *arena, const char *const *words,
                                      struct confinement *out)
{
    if (!text_equal(words[MARKER], marker) || texts_count(words) <= FIXED_WORDS)
        return NULL;
    *out = (struct confinement){
        .original = words[ORIGINAL],
        .file = unless_empty(words[FILE_NAME]),
        .has_network = *words[NETWORK] != '\0',
        .cache_layer = unless_empty(words[CACHE_LAYER]),
        .new_cache_layer = unless_empty(words[NEW_CACHE_LAYER]),
    };
    for (words += FIXED_WORDS; *words && !text_equal(*words, "--"); words++)
        must_push(arena, &out->writable, *words);
    return *words && words[1] ? words + 1 : NULL;
}
