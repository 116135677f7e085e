#include "tool/commands/cli/choices.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"

const char *const *option_choices(struct arena *arena, const struct command_option *option)
{
    text_list choices = {0};
    must_push(arena, &choices, NULL);
    struct error expected;
    if (!option->value || option->set(arena, option->target, "no-such-choice", &expected))
        return choices.items;
    const char *text =
        arena_printf(arena, "%s %s %s", expected.message, option->value, option->help);
    while (*(text += strcspn(text, LETTERS))) {
        const char *word = must(arena_strndup(arena, text, strspn(text, LETTERS "0123456789-")));
        text += strlen(word);
        if (!text_is_one_of(word, choices.items) &&
            option->set(arena, option->target, word, &expected)) {
            choices.items[choices.count - 1] = word;
            must_push(arena, &choices, NULL);
        }
    }
    return choices.items;
}
