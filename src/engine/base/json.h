/* json.h: writes a JSON document, valid whatever bytes its strings hold.
 *
 * Each call adds one value: under `key` in an object, or with a NULL key in an array or at the
 * top. Broken UTF-8 becomes U+FFFD.
 *
 * Signals: safe. */
#pragma once

#include "engine/base/writer.h"

struct json {
    struct writer *out;
    unsigned indented_levels; // deeper values share a line; 0 puts the document on one
    unsigned depth;
    bool needs_comma;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

// A NULL value is unknown, and is left out.
void json_put_string(struct json *json, const char *key, const char *value);
void json_put_strings(struct json *json, const char *key, const char *const *values, size_t count);
void json_put_integer(struct json *json, const char *key, int64_t value);
// Infinities and NaN are left out.
void json_put_number(struct json *json, const char *key, double value);
void json_put_bool(struct json *json, const char *key, bool value);
void json_put_address(struct json *json, const char *key, uint64_t value);
