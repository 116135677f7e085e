// Reads a message's template, to word the message or to write it as JSON.
#include "engine/base/error.h"
#include "engine/base/text.h"

struct placeholder {
    struct bytes name, type, stand_in; // or the two choices, in `name` and `type`
    bool is_choice;
    const char *end;
};

static struct bytes word_at(const char **at, const char *stops)
{
    struct bytes word = {.data = (const uint8_t *)*at, .size = strcspn(*at, stops)};
    *at += word.size;
    return word;
}

static struct placeholder placeholder_at(const char *brace)
{
    const char *at = brace + 1;
    struct placeholder found = {.name = word_at(&at, ":|=}")};
    found.is_choice = *at == '|';
    found.type = found.name;
    if (*at == ':' || *at == '|')
        at++, found.type = word_at(&at, "=}");
    if (*at == '=')
        at++, found.stand_in = word_at(&at, "}");
    found.end = at + (*at == '}');
    return found;
}

static bool is_word(struct bytes bytes, const char *word)
{
    return bytes_equal(bytes, (struct bytes){.data = (const uint8_t *)word, .size = strlen(word)});
}

static int index_of(const struct message_parameter *all, int count, struct bytes name)
{
    while (count-- > 0 && !is_word(name, all[count].name))
        ;
    return count;
}

const char *message_template(const struct message_kind *kind)
{
    return kind->id + strlen(kind->id) + 1;
}

int message_parameters(const struct message_kind *kind,
                       struct message_parameter out[MESSAGE_ARG_LIMIT])
{
#define X(constant, name) name,
    static const char *const types[] = {ARG_TYPES(X)};
#undef X
    int count = 0;
    for (const char *at = message_template(kind); (at = strchr(at, '{'));) {
        struct placeholder found = placeholder_at(at);
        bool is_argument = at[1] != '?' && at[1] != '{' && !found.is_choice;
        at = is_argument || found.is_choice ? found.end : at + 2;
        if (!is_argument || index_of(out, count, found.name) >= 0)
            continue;
        size_t type = 0;
        while (type < COUNT(types) && !is_word(found.type, types[type]))
            type++;
        if (type == COUNT(types) || count == kind->arity - '0' ||
            found.name.size >= sizeof out->name)
            return -1;
        out[count] = (struct message_parameter){.type = (enum arg_type)type};
        memcpy(out[count++].name, found.name.data, found.name.size);
    }
    return count == kind->arity - '0' ? count : -1;
}

static size_t list_size(const struct message_arg *arg)
{
    return !arg->texts ? 0 : arg->form == FORM_TEXTS ? arg->texts->count : arg->messages->count;
}

static struct message_arg list_item(const struct message_arg *arg, size_t index)
{
    return arg->form == FORM_TEXTS ? arg_text(arg->texts->items[index])
                                   : arg_message(arg->messages->items[index]);
}

static bool is_absent(const struct message_arg *arg)
{
    return arg->form >= FORM_TEXTS    ? list_size(arg) == 0
           : arg->form == FORM_NUMBER ? arg->number == 0
           : arg->form == FORM_REAL   ? arg->real == 0
                                      : arg->text == NULL;
}

static void write_arg(struct writer *out, enum arg_type type, const struct message_arg *arg)
{
    for (size_t i = 0; arg->form >= FORM_TEXTS && i < list_size(arg); i++) {
        struct message_arg item = list_item(arg, i);
        writer_puts(out, i == 0 ? "" : i + 1 < list_size(arg) ? ", " : " and ");
        write_arg(out, type, &item);
    }
    if (arg->form == FORM_TEXT && arg->text)
        writer_printf(out, "%s", arg->text);
    else if (arg->form == FORM_MESSAGE)
        message_write(out, arg->message);
    else if (arg->form == FORM_REAL)
        writer_printf(out, "%g", arg->real);
    else if (arg->form != FORM_NUMBER || type == ARG_FLAG)
        return;
    else if (type == ARG_ERRNO && errno_text((int)arg->number))
        writer_puts(out, errno_text((int)arg->number));
    else if (type == ARG_COUNT)
        writer_printf(out, "%'lu", (uint64_t)arg->number);
    else if (type == ARG_ADDRESS)
        writer_printf(out, "%#lx", (uint64_t)arg->number);
    else
        writer_printf(out, "%s%ld", type == ARG_ERRNO ? "error " : "", arg->number);
}

struct wording {
    const struct message *message;
    struct message_parameter parameters[MESSAGE_ARG_LIMIT];
    int count;
    bool is_one; // the last number, or the length of the last list
};

// Words the template as far as the end of the part that `at` is in, and moves `at` past that. With
// no writer, it only returns whether all the part's own arguments are there.
static bool write_part(struct wording *w, struct writer *out, const char **at, bool is_inner)
{
    bool is_whole = true;
    while (**at && !(is_inner && **at == '}')) {
        struct bytes plain = word_at(at, is_inner ? "{}" : "{");
        if (text_starts_with(*at, "{{"))
            plain.size++;
        if (out)
            writer_put(out, (const char *)plain.data, plain.size);
        if (**at != '{')
            continue;
        if ((*at)[1] == '{' || (*at)[1] == '?') {
            const char *inside = *at += 2;
            if (inside[-1] == '?' && write_part(w, NULL, at, true) && out)
                write_part(w, out, &inside, true);
            continue;
        }
        struct placeholder found = placeholder_at(*at);
        int index = found.is_choice ? -1 : index_of(w->parameters, w->count, found.name);
        const struct message_arg *arg = index < 0 ? NULL : &w->message->args[index];
        struct bytes words = !found.is_choice ? found.stand_in
                             : w->is_one      ? found.name
                                              : found.type;
        *at = found.end;
        is_whole &= !arg || !is_absent(arg) || words.size;
        if (out && arg && !(is_absent(arg) && words.size))
            write_arg(out, w->parameters[index].type, arg);
        else if (out && words.size)
            writer_put(out, (const char *)words.data, words.size);
        if (out && arg && arg->form != FORM_TEXT && arg->form != FORM_MESSAGE)
            w->is_one = (arg->form >= FORM_TEXTS ? (int64_t)list_size(arg) : arg->number) == 1;
    }
    *at += **at == '}';
    return is_whole;
}

void message_write(struct writer *out, const struct message *message)
{
    if (!message || message->saved_text) {
        writer_printf(out, "%s", message ? message->saved_text : "");
        return;
    }
    struct wording w = {.message = message};
    const char *template = message_template(message->kind);
    w.count = message_parameters(message->kind, w.parameters);
    write_part(&w, out, &template, false);
}

const char *message_text(struct arena *arena, const struct message *message)
{
    struct writer out = writer_to_arena(arena);
    message_write(&out, message);
    return message ? writer_text(&out) : NULL;
}

static void put_arg(struct json *json, const char *key, enum arg_type type,
                    const struct message_arg *arg)
{
    if (arg->form >= FORM_TEXTS) {
        json_begin_array(json, key);
        for (size_t i = 0; i < list_size(arg); i++) {
            struct message_arg item = list_item(arg, i);
            put_arg(json, NULL, type, &item);
        }
        json_end_array(json);
    } else if (arg->form == FORM_MESSAGE && arg->message) {
        json_begin_object(json, key);
        message_put_members(json, arg->message);
        json_end_object(json);
    } else if (arg->form == FORM_TEXT || arg->form == FORM_MESSAGE) {
        json_put_string(json, key, arg->text);
    } else if (arg->form == FORM_REAL) {
        json_put_number(json, key, arg->real);
    } else if (type == ARG_FLAG) {
        json_put_bool(json, key, arg->number != 0);
    } else if (type == ARG_ADDRESS) {
        json_put_address(json, key, (uint64_t)arg->number);
    } else {
        json_put_integer(json, key, arg->number);
    }
}

void message_put_members(struct json *json, const struct message *message)
{
    struct message_parameter parameters[MESSAGE_ARG_LIMIT];
    int count = message_parameters(message->kind, parameters);
    json_put_string(json, "id", message->kind->id);
    json_begin_object(json, "args");
    for (int i = 0; i < count; i++)
        put_arg(json, parameters[i].name, parameters[i].type, &message->args[i]);
    json_end_object(json);
}

struct message_arg message_arg_named(const struct message *message, const char *name)
{
    struct message_parameter parameters[MESSAGE_ARG_LIMIT];
    for (int i = message_parameters(message->kind, parameters); i-- > 0;)
        if (text_equal(parameters[i].name, name))
            return message->args[i];
    return arg_text(NULL);
}
