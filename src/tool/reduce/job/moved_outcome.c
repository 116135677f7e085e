#include "tool/reduce/job/moved_outcome.h"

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

static const char *replace_folder(struct arena *arena, const char *text, const char *from,
                                  const char *to)
{
    struct writer out = writer_to_arena(arena);
    for (const char *found; (found = strstr(text, from)); text = found + strlen(from)) {
        writer_put(&out, text, (size_t)(found - text));
        writer_puts(&out, isalnum((unsigned char)found[strlen(from)]) ? from : to);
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
