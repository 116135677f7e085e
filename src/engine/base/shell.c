#include "engine/base/shell.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"

static bool is_printable(const char *word)
{
    for (size_t size = strlen(word), length; size; word += length, size -= length) {
        uint32_t character;
        length = text_decode_utf8(word, size, &character);
        if (!length || character_is_control(character))
            return false;
    }
    return true;
}

// Every shell has printf, but not $'...'. Only a last newline needs that, since $(...) drops it.
static void put_unprintable(struct writer *w, const char *word)
{
    const char *end = word + strlen(word);
    while (end > word && end[-1] == '\n')
        end--;
    writer_puts(w, "\"$(printf '");
    for (const char *at = word; at < end; at++) {
        uint8_t byte = (uint8_t)*at;
        if (byte == '\n')
            writer_puts(w, "\\n");
        else if (byte < ' ' || byte > '~' || strchr("'\\%!", byte) || (at == word && byte == '-'))
            writer_printf(w, "\\%03o", byte);
        else
            writer_put(w, at, 1);
    }
    writer_puts(w, "')\"");
    for (; *end; end++)
        writer_puts(w, "$'\\n'");
}

static void put_word(struct writer *w, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=/.,:@%";
    if (*word && !word[strspn(word, plain)]) {
        writer_puts(w, word);
        return;
    }
    if (!is_printable(word)) {
        put_unprintable(w, word);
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

const char *shell_quote_path(struct arena *arena, const char *path)
{
    return shell_quote(arena, path[0] == '-' ? arena_printf(arena, "./%s", path) : path);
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
