#include "engine/base/text.h"
#include "tool/share/redact/redactor.h"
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

json_t *keep_number(struct redactor *r, const json_t *value, const struct rule *rule)
{
    return keep_if(json_is_number(value) || json_is_boolean(value), value);
}

json_t *keep_one_of(struct redactor *r, const json_t *value, const struct rule *rule)
{
    return keep_if(word_is_listed(json_string_value(value), rule->words), value);
}

json_t *keep_like(struct redactor *r, const json_t *value, const struct rule *rule)
{
    return keep_if(text_is_like(json_string_value(value), rule->words), value);
}

json_t *keep_hex(struct redactor *r, const json_t *value, const struct rule *rule)
{
    const char *text = json_string_value(value);
    if (text_starts_with(text, "0x"))
        text += 2;
    return keep_if(text && !text[strspn(text, "0123456789abcdef")], value);
}

static json_t *keep_value(struct redactor *r, const json_t *value, const struct rule *rule)
{
    bool takes_arrays = rule->keep == keep_command || rule->keep == keep_program_command ||
                        rule->keep == keep_frame_arguments;
    if (!json_is_array(value) || takes_arrays)
        return rule->keep(r, value, rule);
    json_t *kept = must(json_array());
    for (struct elements each = {value}; elements_next(&each);)
        tree_append(kept, rule->keep(r, each.value, rule));
    return kept;
}

// What is no object becomes an empty one, so that indices into an array still hold.
json_t *keep_object(struct redactor *r, const json_t *value, const struct rule *rule)
{
    const json_t *outer = r->object;
    json_t *kept = must(json_object());
    r->object = value;
    for (struct members each = {value}; members_next(&each);) {
        const struct rule *found = rule->shape;
        while (found->keys && !word_is_listed(each.key, found->keys))
            found++;
        if (found->keys)
            tree_set(kept, each.key, keep_value(r, each.value, found));
    }
    r->object = outer;
    return kept;
}

static json_t *mark(const struct redactor *r, const json_t *document, json_t *kept)
{
    bool lacks_names =
        r->level == REDACT_NAMES || text_equal(field_string(document, "redacted"), "names");
    tree_set(kept, "redacted", tree_text(lacks_names ? "names" : "values"));
    return kept;
}

json_t *keep_document(struct redactor *r, const json_t *value, const struct rule *rule)
{
    return mark(r, value, keep_group(r, value, rule));
}

json_t *keep_group(struct redactor *r, const json_t *value, const struct rule *rule)
{
    const json_t *report = json_object_get(value, "report");
    json_t *outer = r->example;
    r->example = report ? keep_document(r, report, rule_for_format("inquest-report")) : NULL;
    const char *old = field_string(value, "signature");
    if (old)
        tree_set(r->signatures, old,
                 tree_text(field_string(tree_first_crash(r->example), "signature")));
    json_t *kept = keep_object(r, value, rule);
    json_decref(r->example);
    r->example = outer;
    return kept;
}

json_t *keep_example(struct redactor *r, const json_t *value, const struct rule *rule)
{
    return json_incref(r->example);
}

json_t *stand_in(struct redactor *r, json_t *known, const char *prefix, const json_t *value)
{
    const char *old = json_string_value(value);
    if (old && !json_object_get(known, old))
        tree_set(known, old,
                 tree_text(arena_printf(r->arena, "%s%zu", prefix, json_object_size(known) + 1)));
    return old ? json_incref(json_object_get(known, old)) : NULL;
}

json_t *keep_signature(struct redactor *r, const json_t *value, const struct rule *rule)
{
    return stand_in(r, r->signatures, "hidden:", value);
}

json_t *keep_node(struct redactor *r, const json_t *value, const struct rule *rule)
{
    return stand_in(r, r->nodes, "node-", value);
}

json_t *redact_document(const json_t *document, enum redaction level)
{
    SCRATCH_ARENA(scratch);
    struct redactor r = {.arena = &scratch,
                         .level = level,
                         .signatures = must(json_object()),
                         .nodes = must(json_object()),
                         .files = must(json_object())};
    const struct rule *rule = rule_for_format(field_string(document, "format"));
    json_t *kept = rule ? keep_document(&r, document, rule) : must(json_object());
    json_decref(r.signatures);
    json_decref(r.nodes);
    json_decref(r.files);
    return kept;
}
