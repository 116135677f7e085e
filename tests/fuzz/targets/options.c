// What one Inquest hands to another: settings as words, for a worker, a container or a batch job;
// and a journal's record, with references in place of secrets.
#include "engine/base/json.h"
#include "engine/base/text.h"
#include "fuzz/files.h"
#include "fuzz/target.h"
#include "tool/control/container/exchange.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"
#include "tool/support/option_words.h"
#include "tool/trial/outcome.h"
#include "tool/trial/secrets.h"

#include <unistd.h>

// Empty if the words are not the shape's.
static struct bytes spelled_again(struct arena *arena, const struct shape *shape,
                                  struct bytes packed)
{
    void *object = must(arena_array(arena, uint8_t, shape->size));
    const char *const *operands =
        option_words_load(arena, shape, words_unpack(arena, packed), object);
    return operands ? words_pack(arena, option_words(arena, shape, object, operands))
                    : (struct bytes){0};
}

static bool read_words(struct arena *arena, struct bytes packed)
{
    static const struct shape *const shapes[] = {&run_settings_shape, &try_request_shape};
    files_add("order", packed);
    bool is_read = order_read(arena, "/shared", &(struct container_order){0});
    for (size_t i = 0; i < COUNT(shapes); i++) {
        struct bytes once = spelled_again(arena, shapes[i], packed);
        require(!once.size || bytes_equal(once, spelled_again(arena, shapes[i], once)),
                "SUMMARY: settings change when they are read back");
        is_read |= once.size > 0;
    }
    return is_read;
}

// By way of its text, as a journal's is.
static json_t *record_of(struct arena *arena, const char *output)
{
    struct writer text = writer_to_arena(arena);
    struct json json = {.out = &text};
    json_begin_object(&json, NULL);
    json_put_string(&json, "output", output);
    json_end_object(&json);
    return must(json_loadb(text.data, text.length, 0, NULL));
}

static bool is_hidden(struct arena *arena, const secret_list *secrets, const char *value)
{
    json_t *record = record_of(arena, value);
    secrets_hide(secrets, record);
    bool is_reference = false;
    vector_for_each (secret, secrets)
        is_reference |= text_equal(field_string(record, "output"), secret->reference);
    json_decref(record);
    return is_reference;
}

static const char *text_of(const struct input *input, const char *name)
{
    struct bytes bytes = input_bytes(input, name);
    return bytes.size ? must(arena_strndup(input->arena, (const char *)bytes.data, bytes.size))
                      : "";
}

static secret_list secrets_among(struct arena *arena, const char *command, const char *variable)
{
    char **own = environ, *only[] = {(char *)variable, NULL};
    environ = only;
    secret_list secrets = secrets_gather(arena, command);
    environ = own;
    return secrets;
}

static bool keep_secrets(const struct input *input)
{
    struct arena *arena = input->arena;
    const char *variable = text_of(input, "text:variable"), *output = text_of(input, "text:output");
    secret_list secrets = secrets_among(arena, text_of(input, "text:command"), variable);
    bool is_secret = secrets_among(arena, "", variable).count;
    require(!is_secret || is_hidden(arena, &secrets, strchr(variable, '=') + 1),
            "SUMMARY: a variable's value stays in a journal");

    json_t *record = record_of(arena, output), *before = json_deep_copy(record);
    secrets_hide(&secrets, record);
    bool has_changed = !json_equal(record, before);
    json_t *elsewhere = json_deep_copy(record);
    secrets_restore(&(secret_list){0}, elsewhere);
    secrets_restore(&secrets, record);
    // Output that has a reference's own opening mark is taken for one.
    require(json_equal(record, before) || strstr(output, "\uE000"),
            "SUMMARY: a record changes when its secrets are put back");
    json_decref(elsewhere);
    json_decref(before);
    json_decref(record);
    return is_secret && has_changed;
}

bool fuzz_options(const struct input *input, const char *subject)
{
    if (input_bytes(input, "text:output").data)
        return keep_secrets(input);
    text_list words = input_lines(input, "text:words");
    return words.count && read_words(input->arena, words_pack(input->arena, words));
}
