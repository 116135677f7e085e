#include "engine/base/text.h"
#include "tool/format/redact/redactor.h"
#include "tool/support/must.h"

#include <fnmatch.h>

enum { LONGEST_WORD = 128 };

bool text_is_like(const char *text, const char *patterns)
{
    char pattern[2 * LONGEST_WORD];
    if (!text || strlen(text) > LONGEST_WORD)
        return false;
    for (size_t size; *patterns; patterns += size + (patterns[size] == ' ')) {
        size = strcspn(patterns, " ");
        if (buffer_printf(pattern, sizeof pattern, "%.*s", (int)size, patterns) &&
            fnmatch(pattern, text, FNM_EXTMATCH) == 0)
            return true;
    }
    return false;
}

static json_t *keep_if(bool is_safe, const json_t *value)
{
    return is_safe ? json_incref((json_t *)value) : NULL;
}

static json_t *keep_matching(struct redactor *r, const json_t *value, const struct field *field)
{
    return keep_if(text_is_like(json_string_value(value), field->patterns), value);
}

json_t *keep_hex(struct redactor *r, const json_t *value, const struct field *field)
{
    const char *text = json_string_value(value);
    if (text_starts_with(text, "0x"))
        text += 2;
    return keep_if(text && !text[strspn(text, "0123456789abcdef")], value);
}

static json_t *keep_field(struct redactor *r, const json_t *value, const struct field *field)
{
    static keeper *const keepers[] = {
        [BY_TYPE] = keep_by_type,
        [KEEP_HEX] = keep_hex,
        [KEEP_MATCHING] = keep_matching,
        [KEEP_NAME] = keep_name,
        [KEEP_EXPRESSION] = keep_expression,
        [KEEP_FILE_NAME] = keep_file_name,
        [KEEP_RELEASE] = keep_release,
        [KEEP_SYSTEM_NAME] = keep_system_name,
        [KEEP_PROCESS] = keep_process,
        [KEEP_PROGRAM_NAME] = keep_program_name,
        [KEEP_PROGRAM_COMMAND] = keep_program_command,
        [KEEP_NULL_ADDRESS] = keep_null_address,
        [KEEP_MODULE_BASE] = keep_module_base,
        [KEEP_MODULE_PATH] = keep_module_path,
        [KEEP_FRAME_ADDRESS] = keep_frame_address,
        [KEEP_FRAME_FUNCTION] = keep_frame_function,
        [KEEP_FRAME_FILE] = keep_frame_file,
        [KEEP_FRAME_DETAIL] = keep_frame_detail,
        [KEEP_LAST_WORDS] = keep_last_words,
    };
    keeper *keep = field->keep ? field->keep : keepers[field->privacy];
    if (!field_is_list(field) || keep == keep_command || keep == keep_program_command) {
        json_t *kept = keep(r, value, field);
        return kept || field->presence != REQUIRED || field->type != FIELD_TEXT ? kept
                                                                                : dom_text(HIDDEN);
    }
    json_t *kept = must(json_array());
    for (struct elements each = {.array = value}; elements_next(&each);)
        dom_append(kept, keep(r, each.value, field));
    if (json_array_size(kept) || field->presence != UNLESS_EMPTY)
        return kept;
    json_decref(kept);
    return NULL;
}

static void keep_members(struct redactor *r, const json_t *value, const struct shape *shape,
                         json_t *kept)
{
    bool has_kept_messages = false;
    shape_for_each (field, shape) {
        const json_t *member = field->key ? json_object_get(value, field->key) : NULL;
        if (!field->key) {
            keep_members(r, value, field->shape, kept);
        } else if (field->type == FIELD_MESSAGE || field->type == FIELD_FINDINGS) {
            if (!has_kept_messages)
                keep_messages(r, value, shape, kept);
            has_kept_messages = true;
        } else if (member && field->privacy != PRIVATE) {
            dom_set(kept, field->key, keep_field(r, member, field));
        }
    }
}

// What is no object becomes an empty one, so that indices into an array still hold.
static json_t *keep_object(struct redactor *r, const json_t *value, const struct shape *shape)
{
    const json_t *outer = r->object;
    json_t *kept = must(json_object());
    r->object = value;
    dom_set(kept, "format", dom_text(shape->format));
    if (shape->format)
        dom_set(kept, "version", json_integer((json_int_t)field_count(value, "version")));
    keep_members(r, value, shape, kept);
    r->object = outer;
    return kept;
}

json_t *keep_by_type(struct redactor *r, const json_t *value, const struct field *field)
{
    if (field->shape)
        return keep_object(r, value, field->shape);
    if (field->choices)
        return keep_if(text_is_one_of(json_string_value(value), field->choices), value);
    return keep_if(field->type != FIELD_TEXT && field->type != FIELD_ADDRESS &&
                       (json_is_number(value) || json_is_boolean(value)),
                   value);
}

static json_t *keep_document(struct redactor *r, const json_t *value, const struct shape *shape)
{
    json_t *kept = keep_group(r, value, &(struct field){.shape = shape});
    bool lacks_names =
        r->level == REDACT_NAMES || text_equal(field_string(value, "redacted"), "names");
    dom_set(kept, "redacted", dom_text(lacks_names ? "names" : "values"));
    return kept;
}

json_t *keep_group(struct redactor *r, const json_t *value, const struct field *field)
{
    const json_t *report = json_object_get(value, "report");
    json_t *outer = r->example;
    r->example = report ? keep_document(r, report, &report_shape) : NULL;
    const char *old = field_string(value, "signature");
    if (old)
        dom_set(r->signatures, old,
                dom_text(field_string(dom_first_crash(r->example), "signature")));
    json_t *kept = keep_object(r, value, field->shape);
    // A group's summary is its report's, which knows what names may be told.
    const json_t *crash = dom_first_crash(r->example);
    if (json_object_get(value, "summary") && json_object_get(crash, "summary") && old) {
        dom_set(kept, "summary", dom_text(field_string(crash, "summary")));
        json_object_del(kept, "summary_message");
        json_t *finding = json_copy(json_array_get(json_object_get(crash, "findings"), 0));
        json_object_del(finding, "text");
        dom_set(kept, "summary_message", finding);
    }
    json_decref(r->example);
    r->example = outer;
    return kept;
}

json_t *keep_example(struct redactor *r, const json_t *value, const struct field *field)
{
    return json_incref(r->example);
}

json_t *stand_in(struct redactor *r, json_t *known, const char *prefix, const json_t *value)
{
    const char *old = json_string_value(value);
    if (old && !json_object_get(known, old))
        dom_set(known, old,
                dom_text(arena_printf(r->arena, "%s%zu", prefix, json_object_size(known) + 1)));
    return old ? json_incref(json_object_get(known, old)) : NULL;
}

json_t *keep_signature(struct redactor *r, const json_t *value, const struct field *field)
{
    return stand_in(r, r->signatures, "hidden:", value);
}

json_t *keep_node(struct redactor *r, const json_t *value, const struct field *field)
{
    return stand_in(r, r->nodes, "node-", value);
}

json_t *redact_document(const struct shape *shape, const json_t *document, enum redaction level)
{
    SCRATCH_ARENA(scratch);
    struct redactor r = {.arena = &scratch,
                         .level = level,
                         .signatures = must(json_object()),
                         .nodes = must(json_object()),
                         .files = must(json_object())};
    json_t *kept = keep_document(&r, document, shape);
    json_decref(r.signatures);
    json_decref(r.nodes);
    json_decref(r.files);
    return kept;
}
