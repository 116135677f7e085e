// Making and comparing messages. message_text.c words them.
#include "engine/base/message.h"

#include "engine/base/text.h"

struct room {
    struct arena *arena; // or else
    char *next, *end;
};

static void *take(struct room *room, size_t size)
{
    if (room->arena)
        return arena_alloc(room->arena, size);
    size = align_up(size, sizeof(void *));
    if (!room->next || size > (size_t)(room->end - room->next))
        return NULL;
    room->next += size;
    return memset(room->next - size, 0, size);
}

static const char *copy_text(struct room *room, const char *text)
{
    if (!text)
        return NULL;
    size_t size = strnlen(text, room->arena ? SIZE_MAX : (size_t)(room->end - room->next) / 2);
    char *copy = take(room, size + sizeof HIDDEN);
    if (!copy)
        return HIDDEN;
    memcpy(copy, text, size);
    if (text[size])
        memcpy(copy + size, HIDDEN, sizeof HIDDEN);
    return copy;
}

static const struct message *copy_message(struct room *room, const struct message *message);

// Both kinds of list are vectors of pointers.
static struct message_arg copy_list(struct room *room, struct message_arg arg)
{
    size_t count = arg.form == FORM_TEXTS ? arg.texts->count : arg.messages->count;
    void *list = take(room, sizeof(text_list)), *items = take(room, count * sizeof(void *));
    if (!list || !items)
        return arg_text(HIDDEN);
    if (arg.form == FORM_TEXTS) {
        text_list *texts = list;
        for (texts->items = items; texts->count < count; texts->count++)
            texts->items[texts->count] = copy_text(room, arg.texts->items[texts->count]);
        return arg_texts(texts);
    }
    message_list *all = list;
    for (all->items = items; all->count < count; all->count++)
        all->items[all->count] = copy_message(room, arg.messages->items[all->count]);
    return arg_messages(all);
}

static size_t arity_of(const struct message *message)
{
    return (size_t)(message->kind->arity - '0');
}

static const struct message *copy_message(struct room *room, const struct message *message)
{
    if (!message)
        return NULL;
    struct message *copy = take(room, sizeof *copy + arity_of(message) * sizeof *message->args);
    if (!copy)
        return PHRASE("no-room-for-message", HIDDEN);
    struct message_arg *args = (void *)(copy + 1);
    *copy = (struct message){.kind = message->kind,
                             .args = args,
                             .saved_text = copy_text(room, message->saved_text),
                             .uncertain = message->uncertain};
    for (size_t i = 0; i < arity_of(message); i++) {
        args[i] = message->args[i];
        if (args[i].form == FORM_TEXT)
            args[i].text = copy_text(room, args[i].text);
        else if (args[i].form == FORM_MESSAGE)
            args[i].message = copy_message(room, args[i].message);
        else if (args[i].form >= FORM_TEXTS && args[i].texts)
            args[i] = copy_list(room, args[i]);
    }
    return copy;
}

const struct message *message_copy(struct arena *arena, const struct message *message)
{
    return copy_message(&(struct room){.arena = arena}, message);
}

const struct message *message_copy_into(void *room, size_t size, const struct message *message)
{
    return copy_message(&(struct room){.next = room, .end = (char *)room + size}, message);
}

const struct message *message_uncertain_if(struct arena *arena, const struct message *message,
                                           bool uncertain)
{
    struct message marked = *message;
    marked.uncertain = true;
    return uncertain ? message_copy(arena, &marked) : message;
}

const struct message *message_of_saved_text(struct arena *arena, const char *text)
{
    return text ? MESSAGE(arena, "saved-text", "{text}", text) : NULL;
}

bool message_is_saved_text(const struct message *message)
{
    return message_is(message, "saved-text");
}

bool message_is(const struct message *message, const char *id)
{
    return message && text_equal(message->kind->id, id);
}

static uint64_t hash_arg(uint64_t hash, const struct message_arg *arg)
{
    for (size_t i = 0; arg->form == FORM_TEXTS && arg->texts && i < arg->texts->count; i++)
        hash = hash_text(hash, arg->texts->items[i]);
    for (size_t i = 0; arg->form == FORM_MESSAGES && arg->messages && i < arg->messages->count; i++)
        hash = message_hash(hash, arg->messages->items[i]);
    if (arg->form == FORM_TEXT)
        return hash_text(hash, arg->text ? arg->text : "");
    if (arg->form == FORM_MESSAGE)
        return message_hash(hash, arg->message);
    return arg->form < FORM_TEXT ? hash_bytes(hash, &arg->number, sizeof arg->number) : hash;
}

uint64_t message_hash(uint64_t hash, const struct message *message)
{
    hash = hash_text(hash, message ? message->kind->id : "");
    for (size_t i = 0; message && i < arity_of(message); i++)
        hash = hash_arg(hash, &message->args[i]);
    return hash;
}

bool message_equal(const struct message *a, const struct message *b)
{
    return a && b && message_hash(HASH_START, a) == message_hash(HASH_START, b);
}
