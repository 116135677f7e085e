#include "engine/base/json.h"

#include "engine/base/text.h"

static void put_quoted(struct writer *out, const char *text)
{
    size_t size = strlen(text), plain = 0;
    writer_put(out, "\"", 1);
    for (size_t i = 0; i < size;) {
        uint32_t character = (uint8_t)text[i];
        size_t length = character < 0x80 ? 1 : text_decode_utf8(text + i, size - i, &character);
        if (length && character != '"' && character != '\\' && !character_is_control(character)) {
            i += length;
            continue;
        }
        writer_put(out, text + plain, i - plain);
        if (character == '"' || character == '\\')
            writer_printf(out, "\\%c", (char)character);
        else if (character == '\n')
            writer_puts(out, "\\n");
        else
            writer_printf(out, "\\u%04x", length ? character : 0xfffd);
        i += length ? length : 1;
        plain = i;
    }
    writer_put(out, text + plain, size - plain);
    writer_put(out, "\"", 1);
}

static void new_line(struct json *json, unsigned depth)
{
    writer_put(json->out, "\n", 1);
    writer_repeat(json->out, ' ', (size_t)depth * 2);
}

static void begin_value(struct json *json, const char *key)
{
    bool own_line = json->depth > 0 && json->depth <= json->indented_levels;
    if (json->needs_comma)
        writer_puts(json->out, own_line ? "," : ", ");
    if (own_line)
        new_line(json, json->depth);
    if (key) {
        put_quoted(json->out, key);
        writer_put(json->out, ": ", 2);
    }
    json->needs_comma = true;
}

static void begin_container(struct json *json, const char *key, const char *bracket)
{
    begin_value(json, key);
    writer_puts(json->out, bracket);
    json->depth++;
    json->needs_comma = false;
}

static void end_container(struct json *json, const char *bracket)
{
    if (json->needs_comma && json->depth <= json->indented_levels)
        new_line(json, json->depth - 1);
    writer_puts(json->out, bracket);
    json->needs_comma = --json->depth > 0;
    if (json->depth == 0)
        writer_put(json->out, "\n", 1);
}

void json_begin_object(struct json *json, const char *key)
{
    begin_container(json, key, "{");
}

void json_end_object(struct json *json)
{
    end_container(json, "}");
}

void json_begin_array(struct json *json, const char *key)
{
    begin_container(json, key, "[");
}

void json_end_array(struct json *json)
{
    end_container(json, "]");
}

void json_put_string(struct json *json, const char *key, const char *value)
{
    if (!value)
        return;
    begin_value(json, key);
    put_quoted(json->out, value);
}

void json_put_strings(struct json *json, const char *key, const char *const *values, size_t count)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < count; i++)
        json_put_string(json, NULL, values[i]);
    json_end_array(json);
}

void json_put_integer(struct json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    writer_printf(json->out, "%ld", value);
}

void json_put_number(struct json *json, const char *key, double value)
{
    if (!__builtin_isfinite(value))
        return;
    begin_value(json, key);
    writer_printf(json->out, "%.9g", value);
}

void json_put_bool(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    writer_puts(json->out, value ? "true" : "false");
}

void json_put_address(struct json *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    writer_printf(json->out, "\"0x%lx\"", value);
}
