#include "engine/base/shell.h"

#include "engine/base/writer.h"

static void put_word(struct writer *w, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=/.,:@%";
    if (*word && !word[strspn(word, plain)]) {
        writer_puts(w, word);
        return;
    }
    writer_puts(w, "'");
    for (; *word; word++)
        if (*word == '\'')
            writer_puts(w, "'\\''");
        else
            writer_put(w, word, 1);
    writer_puts(w, "'");
}

const char *shell_quote(struct arena *arena, const char *word)
{
    return shell_join(arena, &word, 1);
}

const char *shell_join(struct arena *arena, const char *const *words, size_t count)
{
    struct writer w = writer_to_arena(arena);
    for (size_t i = 0; i < count; i++) {
        writer_puts(&w, i ? " " : "");
        put_word(&w, words[i]);
    }
    return writer_text(&w);
}
