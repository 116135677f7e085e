// Blanks a message's private arguments, by the types in our own template, and words it again.
#include "engine/base/text.h"
#include "engine/report/report_fields.h"
#include "tool/format/load.h"
#include "tool/format/redact/redactor.h"
#include "tool/support/must.h"

enum { LONGEST_WORD = 40, LONGEST_COMPLAINT = 100 };

// The words of the complaints of glibc's allocator and of its checks on buffers.
static bool is_fixed_complaint(const char *text)
{
    static const char words[] =
        "free malloc calloc realloc munmap_chunk mremap_chunk malloc_consolidate int_mallinfo "
        "tcache_thread_shutdown double or corruption corrupted detected in tcache 2 top out !prev "
        "fasttop fast normal unsorted invalid pointer size old chunk chunks next vs prev_size "
        "double-linked list unaligned fastbin entry memory smallbin largebin nextsize bk fd while "
        "consolidating not small prev_inuse mismatching next->prev_size next->prev_inuse too many "
        "stack smashing buffer overflow terminated longjmp causes uninitialized frame";
    char copy[LONGEST_COMPLAINT], *rest = copy;
    if (!buffer_printf(copy, sizeof copy, "%s", text))
        return false;
    for (const char *word; (word = strsep(&rest, " ():.*"));)
        if (*word && !word_is_listed(word, words))
            return false;
    return true;
}

json_t *keep_last_words(struct redactor *r, const json_t *value, const struct field *field)
{
    const char *text = json_string_value(value);
    return text && is_fixed_complaint(text) ? dom_text(text) : NULL;
}

// NULL if none of it is safe.
static const char *safe_text(struct redactor *r, enum arg_type type, const char *text)
{
    static const char standard_types[] =
        "std::@(logic|domain|length|runtime|range|overflow|underflow|system|future|regex|format)_"
        "error "
        "std::@(exception|invalid_argument|out_of_range|filesystem::__cxx11::filesystem_error)"
        " std::bad_@(alloc|array_new_length|cast|typeid|exception|function_call|weak_ptr|any_cast|"
        "optional_access|variant_access)";
    bool keeps_names = r->level != REDACT_NAMES;
    const char *visible = field_string(r->visible, type == ARG_FILE ? path_base_name(text) : text);
    switch (type) {
    case ARG_WORD:
        return strlen(text) <= LONGEST_WORD && text_is_like(text, "+([A-Za-z0-9_.+-])") ? text
                                                                                        : NULL;
    case ARG_NAME:
        return visible                              ? visible
               : text_is_like(text, standard_types) ? text
               : keeps_names                        ? bare_label(r->arena, text)
                                                    : NULL;
    case ARG_VARIABLE:
        return keeps_names && !strpbrk(text, "[ \"/") ? text : NULL;
    case ARG_FILE:
        return visible                                  ? visible
               : keeps_names || file_is_public(r, text) ? source_name(r->arena, text)
                                                        : NULL;
    case ARG_PACKAGE:
        return (keeps_names || is_about_public_module(r)) && !strpbrk(text, " /") ? text : NULL;
    case ARG_GLIBC:
        return is_fixed_complaint(text) ? text : NULL;
    default:
        return NULL;
    }
}

static const struct message *redact_message(struct redactor *r, const struct message *message);

static struct message_arg redact_arg(struct redactor *r, enum arg_type type, struct message_arg arg)
{
    text_list *texts = must(arena_new(r->arena, text_list));
    message_list *messages = must(arena_new(r->arena, message_list));
    switch (arg.form) {
    case FORM_TEXT:
        return arg_text(arg.text ? safe_text(r, type, arg.text) ?: HIDDEN : NULL);
    case FORM_MESSAGE:
        return arg_message(arg.message ? redact_message(r, arg.message) : NULL);
    case FORM_TEXTS:
        vector_for_each (text, arg.texts)
            must_push(r->arena, texts, safe_text(r, type, *text) ?: HIDDEN);
        return arg_texts(texts);
    case FORM_MESSAGES:
        vector_for_each (message, arg.messages)
            must_push(r->arena, messages, redact_message(r, *message));
        return arg_messages(messages);
    default:
        if (type == ARG_LINE && r->level == REDACT_NAMES)
            return arg_number(0);
        // A larger address may be data that was taken for a pointer.
        return type < ARG_ADDRESS || (type == ARG_ADDRESS && (uint64_t)arg.number < PAGE)
                   ? arg
                   : arg_text(HIDDEN);
    }
}

static const struct message *redact_message(struct redactor *r, const struct message *message)
{
    struct message_parameter parameters[MESSAGE_ARG_LIMIT];
    struct message_arg args[MESSAGE_ARG_LIMIT] = {0};
    for (int i = message_parameters(message->kind, parameters); i-- > 0;)
        args[i] = redact_arg(r, parameters[i].type, message->args[i]);
    return message_copy(
        r->arena,
        &(struct message){.kind = message->kind, .args = args, .uncertain = message->uncertain});
}

// A sentence that was saved without its kind might hold anything, so the other fields must serve.
static const struct message *in_stead_of_text(struct redactor *r, const struct field *field)
{
    const json_t *object = r->object;
    if (field->privacy == KEEP_SUMMARY) {
        const struct report_crash *crash = fields_load(r->arena, &report_crash_shape, object);
        const char *title = crash_kind_title(crash->kind);
        if (crash->abort_message && is_fixed_complaint(crash->abort_message))
            return message_of_saved_text(r->arena, crash->abort_message);
        return message_of_saved_text(
            r->arena, crash->has_address && crash->address < PAGE
                          ? arena_printf(r->arena, "%s at %#lx", title, crash->address)
                          : title);
    }
    const char *id = field_string(object, "id");
    if (field->is_finding || (!field->is_vector && field->presence != REQUIRED))
        return NULL;
    bool is_named = !field->is_vector && text_is_like(id, "+([a-z])*(-+([a-z0-9]))");
    char *words = must(arena_strdup(r->arena, is_named ? id : "the reason is redacted"));
    for (char *dash; (dash = strchr(words, '-'));)
        *dash = ' ';
    return message_of_saved_text(r->arena, words);
}

// One that was all the program's own words, as a panic's is, is worded by the kind of crash.
static const struct message *redact_summary(struct redactor *r, const struct message *summary)
{
    struct message kept = *redact_message(r, summary);
    if (!text_is_like(message_text(r->arena, &kept), "*[A-Za-z]*")) {
        const struct report_crash *crash = fields_load(r->arena, &report_crash_shape, r->object);
        kept.saved_text = crash_kind_title(crash->kind);
    }
    return message_copy(r->arena, &kept);
}

// Returns how many are left.
static size_t redact_messages(struct redactor *r, const struct field *field,
                              const struct message **all, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count && all[i]; i++) {
        all[kept] = message_is_saved_text(all[i])    ? in_stead_of_text(r, field)
                    : field->privacy == KEEP_SUMMARY ? redact_summary(r, all[i])
                                                     : redact_message(r, all[i]);
        kept += all[kept] != NULL;
    }
    return kept;
}

void keep_messages(struct redactor *r, const json_t *value, const struct shape *shape, json_t *kept)
{
    struct writer text = writer_to_arena(r->arena);
    struct json json = {.out = &text};
    char *object = NULL;
    shape_for_each (field, shape) {
        if ((field->type != FIELD_MESSAGE && field->type != FIELD_FINDINGS) ||
            field->privacy == PRIVATE || !json_object_get(value, field->key))
            continue;
        if (!object) {
            object = must(arena_alloc(r->arena, shape->size));
            json_begin_object(&json, NULL);
        }
        field_load(r->arena, shape, field, value, object);
        message_list *list = (message_list *)(object + field->offset);
        if (field->is_vector)
            list->count = redact_messages(r, field, list->items, list->count);
        else if (field->type == FIELD_MESSAGE)
            redact_messages(r, field, (const struct message **)(object + field->offset), 1);
        field_put(&json, shape, field, object);
    }
    if (!object)
        return;
    json_end_object(&json);
    must(json_object_update_new(kept, dom_from_writer(&text)) == 0);
}
