// A recipe in any encoding. One that is accepted must be written and read back unchanged.
#include "tool/control/recipe/recipe.h"
#include "engine/base/file.h"
#include "engine/base/text.h"
#include "fuzz/target.h"
#include "tool/control/recipe/log.h"
#include "tool/support/encoding.h"

bool fuzz_recipe(const struct input *input, const char *subject)
{
    struct arena *arena = input->arena;
    struct bytes saved, text;
    struct recipe recipe, again;
    struct error err;
    if (!file_map(arena, NULL, subject, &saved, NULL) ||
        !encoding_decode(arena, saved, &text, NULL) || !text.size)
        return false;
    if (!recipe_parse(arena, arena_strndup(arena, (const char *)text.data, text.size), &recipe,
                      &err)) {
        use_text(message_text(arena, err.cause));
        return false;
    }
    const char *written = recipe_text(arena, &recipe);
    require_harmless(written, strlen(written));
    require(recipe_parse(arena, written, &again, &err) &&
                text_equal(written, recipe_text(arena, &again)),
            "SUMMARY: a recipe changes when it is read back");
    struct pause_log log = {0};
    for (size_t i = 0; i < recipe.pauses.count; i++)
        vector_push(arena, &log.pauses, (struct pause_record){0});
    const struct report_advice *advice = pause_log_shortfall(arena, &recipe, &log);
    use_text(advice ? message_text(arena, advice->problem) : NULL);
    return recipe.pauses.count > 0;
}
