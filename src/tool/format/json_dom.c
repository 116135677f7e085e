#include "tool/format/json_dom.h"

#include "engine/base/text.h"
#include "tool/format/load.h"
#include "tool/support/must.h"

json_t *dom_from_writer(struct writer *written)
{
    return must(json_loadb(written->data, written->length, 0, NULL));
}

json_t *dom_from(const struct shape *shape, const void *object)
{
    SCRATCH_ARENA(scratch);
    struct writer written = writer_to_arena(&scratch);
    fields_put(&(struct json){.out = &written}, NULL, shape, object);
    return dom_from_writer(&written);
}

static void put_value(struct json *json, const char *key, const json_t *value)
{
    if (json_is_object(value)) {
        json_begin_object(json, key);
        for (struct members each = {value}; members_next(&each);)
            put_value(json, each.key, each.value);
        json_end_object(json);
    } else if (json_is_array(value)) {
        json_begin_array(json, key);
        for (struct elements each = {value}; elements_next(&each);)
            put_value(json, NULL, each.value);
        json_end_array(json);
    } else if (json_is_integer(value)) {
        json_put_integer(json, key, json_integer_value(value));
    } else if (json_is_real(value)) {
        json_put_number(json, key, json_real_value(value));
    } else if (json_is_boolean(value)) {
        json_put_bool(json, key, json_is_true(value));
    } else {
        json_put_string(json, key, json_string_value(value));
    }
}

void dom_write(struct writer *out, const json_t *tree, unsigned indented_levels)
{
    put_value(&(struct json){.out = out, .indented_levels = indented_levels}, NULL, tree);
}

void dom_set(json_t *object, const char *key, json_t *value)
{
    if (value)
        must(json_object_set_new_nocheck(object, key, value) == 0);
}

void dom_append(json_t *array, json_t *value)
{
    if (value)
        must(json_array_append_new(array, value) == 0);
}

json_t *dom_text(const char *text)
{
    return text ? must(json_string_nocheck(text)) : NULL;
}

const json_t *dom_first_crash(const json_t *report)
{
    return json_object_get(json_array_get(json_object_get(report, "processes"), 0), "crash");
}

const struct report_process *dom_sign(struct arena *scratch, json_t *process)
{
    json_t *crash = json_object_get(process, "crash");
    if (!json_is_object(crash))
        return NULL;
    struct report_process *loaded = fields_load(scratch, &report_process_shape, process);
    report_sign(scratch, loaded);
    dom_set(crash, "signature", dom_text(loaded->crash->signature));
    dom_set(crash, "signature_basis", dom_text(loaded->crash->signature_basis));
    return loaded;
}

bool members_next(struct members *members)
{
    json_t *object = (json_t *)members->object;
    members->position = members->position ? json_object_iter_next(object, members->position)
                                          : json_object_iter(object);
    members->key = json_object_iter_key(members->position);
    members->value = json_object_iter_value(members->position);
    return members->position != NULL;
}
