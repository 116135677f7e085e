#include "tool/commands/reduce/job/moved_outcome.h"

#include "tool/support/must.h"
#include "tool/trial/outcome.h"

#include <ctype.h>

// As it stands within a JSON string.
static const char *json_spelling(struct arena *arena, const char *text)
{
    struct writer out = writer_to_arena(arena);
    json_put_string(&(struct json){.out = &out}, NULL, text);
    return must(arena_strndup(arena, writer_text(&out) + 1, out.length - 2));
}

static bool is_of_a_name(char c)
{
    return isalnum((unsigned char)c) || (unsigned char)c > 0x7f || (c && strchr("._-+~", c));
}

// Whether a path starts there, and not within another. It may follow an option, as in -I/src.
static bool starts_path(const char *text, const char *at)
{
    const char *start = at;
    while (start > text && (is_of_a_name(start[-1]) || start[-1] == '/'))
        start--;
    bool is_after_escape = start > text && start[-1] == '\\' && start + 1 == at;
    return start == at || is_after_escape || (*start == '-' && !memchr(start, '/', at - start));
}

static const char *replace_folder(struct arena *arena, const char *text, const char *from,
                                  const char *to)
{
    struct writer out = writer_to_arena(arena);
    const char *whole = text;
    for (const char *found; (found = strstr(text, from)); text = found + strlen(from)) {
        writer_put(&out, text, (size_t)(found - text));
        bool is_it = starts_path(whole, found) && !is_of_a_name(found[strlen(from)]);
        writer_puts(&out, is_it ? to : from);
    }
    writer_puts(&out, text);
    return writer_text(&out);
}

// By way of JSON, which reaches every text that a report has.
const struct try_outcome *outcome_moved(struct arena *arena, const struct try_outcome *outcome,
                                        const char *from, const char *to)
{
    SCRATCH_ARENA(scratch);
    struct writer text = writer_to_arena(&scratch);
    struct json json = {.out = &text};
    json_begin_object(&json, NULL);
    outcome_put_fields(&json, outcome);
    json_end_object(&json);
    json_t *object =
        json_loads(replace_folder(&scratch, writer_text(&text), json_spelling(&scratch, from),
                                  json_spelling(&scratch, to)),
                   0, NULL);
    struct try_outcome *copy = must(arena_new(arena, struct try_outcome));
    bool is_loaded = outcome_load(arena, object, copy);
    json_decref(object);
    return is_loaded ? copy : NULL;
}
