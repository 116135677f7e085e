#include "tool/trial/secrets.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"

#include <unistd.h>

// Characters for private use, around "NUMBER" for a word and "CHECK$NAME" for a variable.
#define OPENING "\uE000"
#define CLOSING "\uE001"

enum { SHORTEST_WORD = 4, SHORTEST_VALUE = 6, CHECKS = 1 << 16 };

// JSON has U+FFFD for each byte that is not UTF-8.
static const char *as_in_json(struct arena *arena, const char *text)
{
    struct writer out = writer_to_arena(arena);
    for (size_t at = 0, size = strlen(text), length; at < size; at += length ?: 1) {
        length = text_decode_utf8(text + at, size - at, &(uint32_t){0});
        writer_put(&out, length ? text + at : "\uFFFD", length ?: strlen("\uFFFD"));
    }
    must(!out.error);
    return writer_text(&out);
}

static void add_secret(struct arena *arena, secret_list *secrets, const char *text,
                       const char *reference)
{
    must_push(arena, secrets,
              (struct secret){as_in_json(arena, text), as_in_json(arena, reference)});
}

secret_list secrets_gather(struct arena *arena, const char *command_line)
{
    static const char *const public[] = {
        "HOME=", "PWD=", "OLDPWD=", "USER=", "TERM=", "LOGNAME=", "SHELL=", "_=", NULL};
    secret_list secrets = {0};
    char *rest = must(arena_strdup(arena, command_line));
    for (const char *word; (word = strsep(&rest, SHELL_SEPARATORS));) {
        if (strlen(word) < SHORTEST_WORD)
            continue;
        const char *reference = arena_printf(arena, OPENING "%zu" CLOSING, secrets.count);
        add_secret(arena, &secrets, word, reference);
    }
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!equals || strlen(equals + 1) < SHORTEST_VALUE || text_starts_with_any(*entry, public))
            continue;
        const char *reference =
            arena_printf(arena, OPENING "%lx$%.*s" CLOSING, hash_text(HASH_START, equals) % CHECKS,
                         (int)(equals - *entry), *entry);
        add_secret(arena, &secrets, equals + 1, reference);
    }
    return secrets;
}

// Writes what stands for the start of the text, and returns how much of it that was; or 0.
typedef size_t replacer(struct writer *out, const secret_list *secrets, const char *text);

static size_t hide_start(struct writer *out, const secret_list *secrets, const char *text)
{
    const struct secret *longest = NULL;
    vector_for_each (secret, secrets)
        if (*text == *secret->text && text_starts_with(text, secret->text) &&
            (!longest || strlen(secret->text) > strlen(longest->text)))
            longest = secret;
    if (longest)
        writer_puts(out, longest->reference);
    return longest ? strlen(longest->text) : 0;
}

static size_t restore_start(struct writer *out, const secret_list *secrets, const char *text)
{
    if (!text_starts_with(text, OPENING))
        return 0;
    vector_for_each (secret, secrets) {
        if (text_starts_with(text, secret->reference)) {
            writer_puts(out, secret->text);
            return strlen(secret->reference);
        }
    }
    const char *name = text + strlen(OPENING);
    name += strspn(name, "0123456789abcdef");
    const char *end = *name == '$' ? strstr(name, CLOSING) : NULL;
    if (end)
        writer_put(out, name, (size_t)(end - name));
    return end ? (size_t)(end - text) + strlen(CLOSING) : 0;
}

static void replace_in_text(const secret_list *secrets, json_t *string, replacer *replace)
{
    SCRATCH_ARENA(scratch);
    struct writer out = writer_to_arena(&scratch);
    for (const char *text = json_string_value(string); *text;) {
        size_t taken = replace(&out, secrets, text);
        if (!taken)
            writer_put(&out, text, taken = 1);
        text += taken;
    }
    json_string_set(string, writer_text(&out));
}

// Only in free text, so that results, signatures and paths hold in any environment.
static void replace_in(const secret_list *secrets, json_t *value, bool is_free, replacer *replace)
{
    static const char *const free_text[] = {"job",     "output", "last_line", "summary", "trouble",
                                            "notice",  "value",  "command",   "details", "text",
                                            "problem", "remedy", NULL};
    if (is_free && json_is_string(value))
        replace_in_text(secrets, value, replace);
    for (size_t i = 0; i < json_array_size(value); i++)
        replace_in(secrets, json_array_get(value, i), is_free, replace);
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        replace_in(secrets, json_object_iter_value(at),
                   text_is_one_of(json_object_iter_key(at), free_text), replace);
}

void secrets_hide(const secret_list *secrets, json_t *record)
{
    replace_in(secrets, record, false, hide_start);
}

void secrets_restore(const secret_list *secrets, json_t *record)
{
    replace_in(secrets, record, false, restore_start);
}
