#include "tool/commands/reduce/job/moved_report.h"

#include "engine/report/report_fields.h"
#include "tool/support/must.h"

#include <ctype.h>

struct folder_move {
    struct arena *arena;
    const char *from, *to;
};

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

static const char *moved_text(const struct folder_move *move, const char *text)
{
    if (!text)
        return NULL;
    struct writer out = writer_to_arena(move->arena);
    const char *whole = text;
    size_t length = strlen(move->from);
    for (const char *found; (found = strstr(text, move->from)); text = found + length) {
        writer_put(&out, text, (size_t)(found - text));
        bool is_it = starts_path(whole, found) && !is_of_a_name(found[length]);
        writer_puts(&out, is_it ? move->to : move->from);
    }
    writer_puts(&out, text);
    return writer_text(&out);
}

// In place: the message is a fresh copy.
static void move_message(const struct folder_move *move, const struct message *message)
{
    if (!message)
        return;
    ((struct message *)message)->saved_text = moved_text(move, message->saved_text);
    for (int i = 0; i < message->kind->arity - '0'; i++) {
        struct message_arg *arg = (struct message_arg *)&message->args[i];
        if (arg->form == FORM_TEXT)
            arg->text = moved_text(move, arg->text);
        else if (arg->form == FORM_MESSAGE)
            move_message(move, arg->message);
        for (size_t k = 0; arg->form == FORM_TEXTS && arg->texts && k < arg->texts->count; k++)
            arg->texts->items[k] = moved_text(move, arg->texts->items[k]);
        for (size_t k = 0; arg->form == FORM_MESSAGES && arg->messages && k < arg->messages->count;
             k++)
            move_message(move, arg->messages->items[k]);
    }
}

// Makes each pointer in the member point at a moved copy.
static void move_member(const struct folder_move *move, const struct field *field, char *member)
{
    const void **pointer = (const void **)member;
    if (field->type == FIELD_TEXT)
        *pointer = moved_text(move, *pointer);
    else if (field->type == FIELD_MESSAGE)
        move_message(move, *pointer = message_copy(move->arena, *pointer));
    else if (field->type == FIELD_POINTER && *pointer)
        *pointer = member = must(arena_copy(move->arena, *pointer, field->shape->size));
    if (!field->shape || (field->type == FIELD_POINTER && !*pointer))
        return;
    shape_for_each (inner, field->shape) {
        struct field_vector all = {.items = member + inner->offset, .count = inner->length ?: 1};
        if (inner->is_vector) {
            memcpy(&all, member + inner->offset, sizeof all);
            all.capacity = all.count;
            all.items = all.count
                            ? must(arena_copy(move->arena, all.items, all.count * inner->size))
                            : NULL;
            memcpy(member + inner->offset, &all, sizeof all);
        }
        for (size_t i = 0; i < all.count; i++)
            move_member(move, inner, all.items + i * inner->size);
    }
}

const struct report *report_moved(struct arena *arena, const struct report *report,
                                  const char *from, const char *to)
{
    move_member(&(struct folder_move){.arena = arena, .from = from, .to = to},
                &(struct field){.type = FIELD_POINTER, .shape = &report_shape}, (char *)&report);
    return report;
}
