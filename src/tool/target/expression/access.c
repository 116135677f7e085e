// Members, elements, targets and addresses.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/value/dynamic.h"
#include "engine/value/print.h"
#include "tool/target/expression/evaluator.h"

#include <stdlib.h>

enum { MAX_HOPS = 8, SEARCHED_ENTRIES = 20000000 };

static struct object refuse_kind(struct evaluator *e, struct operand_value operand,
                                 const struct message *lack)
{
    return REFUSE(e, "print-wrong-kind",
                  "`{expression:variable}` is of type {type:name}, {lack:message}", operand.text,
                  type_name(e->arena, operand.object.type), lack);
}

// False after saying why nothing can be had from it.
static bool is_sound(struct evaluator *e, const char *text, const struct object_contents *contents)
{
    if (contents->damage)
        REFUSE(e, "print-damaged", "`{expression:variable}` is damaged: {damage:message}", text,
               contents->damage);
    else if (contents->is_unreadable && !object_read(contents->whole, &(char){0}, 1))
        refuse_unreadable(e, (struct operand_value){contents->whole, text});
    else if (contents->is_unreadable)
        REFUSE(e, "print-partly-known",
               "part of `{expression:variable}` was optimised away or was not saved", text);
    return !e->error;
}

static struct object refuse_empty(struct evaluator *e, const char *text, const char *words)
{
    return REFUSE(e, "print-empty", "`{expression:variable}` is {value:text}, so it leads nowhere",
                  text, words);
}

// One step through a pointer or a wrapper. The null object, with no error, for anything else.
static struct object step_through(struct evaluator *e, struct operand_value operand)
{
    struct object_contents contents = contents_of(operand.object);
    if (!is_sound(e, operand.text, &contents) || contents.form == CONTENTS_WRAPPER)
        return e->error ? (struct object){0} : contents.inner;
    if (contents.form == CONTENTS_WORDS)
        return refuse_empty(e, operand.text, contents.label);
    uint64_t address = contents.storage;
    struct object target = contents.inner;
    if (contents.form != CONTENTS_POINTER) {
        if (object_kind(operand.object) != TYPE_POINTER)
            return (struct object){0};
        if (!object_integer(operand.object, &address))
            return refuse_unreadable(e, operand);
        target = object_target(operand.object);
    }
    // A constant NULL is how C asks for a member's offset.
    if (address == 0 && (operand.object.memory || !operand.object.type.pointers))
        return refuse_empty(e, operand.text, contents.label ? contents.label : "NULL");
    if (!object_exists(target))
        return refuse_kind(
            e, operand, PHRASE("print-untyped-target", "whose target has no known type: cast it"));
    return object_dynamic(target, NULL);
}

struct object evaluate_target(struct evaluator *e, struct operand_value pointer)
{
    if (object_kind(pointer.object) == TYPE_REFERENCE)
        pointer.object = step_through(e, pointer);
    if (e->error || object_kind(pointer.object) == TYPE_ARRAY)
        return object_element(pointer.object, 0);
    struct object_contents contents = contents_of(pointer.object);
    if (contents.form == CONTENTS_WRAPPER && object_kind(contents.inner) == TYPE_POINTER &&
        !type_is_named(pointer.object.type.die, "optional Option"))
        pointer.object = contents.inner;
    struct object target = step_through(e, pointer);
    return object_exists(target)
               ? target
               : refuse_kind(e, pointer, PHRASE("print-no-pointer", "which is no pointer"));
}

struct object evaluate_address(struct evaluator *e, struct operand_value operand)
{
    struct object object = object_referent(operand.object);
    if (!object_has_address(object) || object.bit_size || object.type.length)
        return REFUSE(
            e, "print-no-address",
            "`{expression:variable}` has no address: it is in a register, is a bit field, "
            "or was worked out",
            operand.text);
    return object_holding(object, type_pointer_to(object.type), object.address);
}

struct member_search {
    const char *name;
    struct object found;
    struct near_names names;
};

static bool seek_member(void *context, const struct value_part *part)
{
    struct member_search *s = context;
    near_names_offer(&s->names, part->name);
    if (text_equal(part->name, s->name) ||
        (text_starts_with(part->name, "__") && text_equal(part->name + 2, s->name)))
        s->found = part->value;
    return !object_exists(s->found);
}

static bool has_static_member(struct die class, const char *name)
{
    die_for_each_child (child, class)
        if ((die_tag(child) == DW_TAG_variable || die_tag(child) == DW_TAG_member) &&
            text_equal(die_name(child), name))
            return true;
    return false;
}

// `.` and `->` both go through any pointers and wrappers. A library's own members come last.
struct object evaluate_member(struct evaluator *e, struct operand_value record, const char *name)
{
    struct member_search s = {.name = name, .names = {.arena = e->arena, .typed = name}};
    struct object inside = {0};
    bool is_number = name[0] >= '0' && name[0] <= '9';
    for (int i = 0; i < MAX_HOPS && !e->error; i++) {
        struct object_contents contents = contents_of(record.object);
        if (contents.form == CONTENTS_WRAPPER && contents.label && text_equal(name, "0"))
            return contents.inner;
        if (contents.form == CONTENTS_RECORD || contents.form == CONTENTS_TUPLE) {
            contents_walk(&contents, seek_member, &s);
            if (!object_exists(s.found))
                s.found = is_number ? contents_element(&contents, strtoull(name, NULL, 10))
                                    : object_member(contents.inner, name);
        }
        if (object_exists(s.found))
            return s.found;
        inside = object_exists(inside) ? inside : object_member(record.object, name);
        struct evaluator trial = *e;
        struct object next = step_through(object_exists(inside) ? &trial : e, record);
        if (!object_exists(next))
            break;
        record.object = next;
    }
    if (object_exists(inside) || e->error)
        return inside;
    if (object_kind(record.object) != TYPE_RECORD)
        return refuse_kind(e, record, PHRASE("print-no-members", "which has no members"));
    if (type_is_declaration(object_definition(record.object)))
        return refuse_kind(e, record,
                           PHRASE("print-undefined", "which no debug info here defines"));
    struct die class = object_definition(record.object);
    if (has_static_member(class, name) && !e->scope->only)
        return evaluate_name(
            e, arena_printf(e->arena, "%s::%s", type_name(e->arena, type_of(class)), name), NULL);
    return REFUSE(e, "print-no-such-member",
                  "{type:name} has no member `{name}`{?; {hint:message}}",
                  type_name(e->arena, record.object.type), name, near_names_hint(&s.names));
}

struct key_search {
    struct arena *arena;
    bool is_number;
    uint64_t number, length;
    const char *text, *printed;
    struct object found;
    bool is_cut;
};

// A string of any kind, and its length.
static const char *text_of(struct object object, uint64_t *length)
{
    struct object_contents contents = contents_unwrapped(object);
    struct object first = object_element(contents.whole, 0);
    *length = contents.count;
    if (contents.form == CONTENTS_TEXT || !type_is_byte_character(first.type) || !first.memory)
        return contents_text(&contents, EXPRESSION_LIMIT);
    const char *text = memory_read_string(
        first.memory, first.space->arena, first.address,
        min_u64(contents.form == CONTENTS_SCALAR ? UINT64_MAX : contents.count, EXPRESSION_LIMIT));
    *length = text ? strlen(text) : 0;
    return text;
}

// False if the key is no text of bytes that can be read.
static bool compare_text(const struct key_search *s, const struct object_contents *key, int *order)
{
    char text[EXPRESSION_LIMIT];
    size_t size = min_u64(key->count, s->length);
    if (key->form != CONTENTS_TEXT || key->damage || object_size(key->inner) != 1 ||
        size > sizeof text || (size && !object_read(key->inner, text, size)))
        return false;
    *order = memcmp(s->text, text, size) ?: (s->length > key->count) - (s->length < key->count);
    return true;
}

// As std::less does, where the program cannot have changed its meaning.
static bool compare_key(void *context, struct object key, int *order)
{
    const struct key_search *s = context;
    uint64_t number;
    if (s->text) {
        struct object_contents text = contents_of(key);
        return text_contains(die_name(key.type.die), "std::char_traits<char>") &&
               compare_text(s, &text, order);
    }
    if (!s->is_number || die_tag(key.type.die) != DW_TAG_base_type || !object_integer(key, &number))
        return false;
    bool is_less =
        type_is_signed(key.type) ? (int64_t)s->number < (int64_t)number : s->number < number;
    *order = is_less ? -1 : s->number != number;
    return true;
}

static bool is_the_key(const struct key_search *s, struct object key)
{
    uint64_t number, length;
    if (s->is_number && object_integer(key, &number))
        return number == s->number;
    struct object_contents contents = contents_unwrapped(key);
    if (s->is_number)
        return object_integer(contents.whole, &number) && number == s->number;
    if (!s->text)
        return text_equal(value_text(s->arena, key), s->printed);
    int order;
    if (contents.form == CONTENTS_TEXT)
        return contents.count == s->length && compare_text(s, &contents, &order) && order == 0;
    const char *text = text_of(contents.whole, &length);
    return text && length == s->length && length <= EXPRESSION_LIMIT &&
           memcmp(text, s->text, length) == 0;
}

static bool seek_key(void *context, const struct value_part *part)
{
    struct key_search *s = context;
    if (is_the_key(s, part->key))
        s->found = part->value;
    s->is_cut = part->index == SEARCHED_ENTRIES;
    return !object_exists(s->found) && !s->is_cut;
}

// A hash or another order is the program's own code, so such a map's entries are read in turn.
static struct object entry_for(struct evaluator *e, const char *text, struct object_contents *map,
                               struct operand_value key)
{
    struct key_search s = {.arena = e->arena};
    s.text = text_of(key.object, &s.length);
    s.is_number = !s.text && object_integer(contents_unwrapped(key.object).whole, &s.number);
    s.printed =
        value_print(e->arena, key.object, &(struct print_request){.limits = &print_brief}).value;
    if (!s.printed)
        return refuse_unreadable(e, key);
    if (!s.text && !s.is_number && strstr(s.printed, "..."))
        return refuse_kind(e, key, PHRASE("print-key-too-large", "which is too large for a key"));
    if (!map->descend || !map->descend(map, compare_key, &s, &s.found))
        contents_walk(map, seek_key, &s);
    if (object_exists(s.found) || !is_sound(e, text, map))
        return s.found;
    return REFUSE(
        e, "print-no-such-key",
        "`{expression:variable}` has no key {key:text}{? among its first {searched:count}}", text,
        s.printed, s.is_cut ? SEARCHED_ENTRIES : 0);
}

struct object evaluate_index(struct evaluator *e, struct operand_value whole,
                             struct operand_value index)
{
    struct object_contents contents = contents_unwrapped(whole.object);
    struct object object = contents.whole;
    uint64_t number;
    if (e->error || !is_sound(e, whole.text, &contents))
        return (struct object){0};
    if (contents.form == CONTENTS_MAP)
        return entry_for(e, whole.text, &contents, index);
    if (!object_exists(evaluate_scalar(e, index, &number)))
        return (struct object){0};
    // C reads past an array's end too, and one of length 0 or 1 is often longer than it says.
    if (object_kind(object) == TYPE_ARRAY &&
        (contents.form == CONTENTS_UNKNOWN || contents.count <= 1))
        return object_element(object, number);
    if (contents.form == CONTENTS_SCALAR || contents.form == CONTENTS_POINTER) {
        // It refuses what leads nowhere. Elements are counted by the static type.
        evaluate_target(e, (struct operand_value){object, whole.text});
        struct object first =
            contents.form == CONTENTS_POINTER ? contents.inner : object_target(object);
        return e->error ? (struct object){0}
                        : object_within(first, number * object_size(first), first.type);
    }
    if (contents.form == CONTENTS_WORDS)
        return refuse_empty(e, whole.text, contents.label);
    if (contents.form != CONTENTS_TEXT && !contents_have_parts(&contents))
        return refuse_kind(e, whole, PHRASE("print-no-elements", "which has no elements"));
    if (contents.form == CONTENTS_RECORD && !contents.is_presented)
        return refuse_kind(e, whole,
                           PHRASE("print-no-index", "and its own operator[] is not called"));
    struct object element =
        contents.form != CONTENTS_TEXT ? contents_element(&contents, number)
        : number < contents.count
            ? object_within(contents.inner, number * object_size(contents.inner),
                            contents.inner.type)
            : (struct object){0};
    if (object_exists(element) || !is_sound(e, whole.text, &contents))
        return element;
    return REFUSE(e, "print-out-of-range",
                  "`{expression:variable}` has no element {index:text}{?: its size is {size:text}}",
                  whole.text, arena_printf(e->arena, "%ld", (int64_t)number),
                  contents.count == UNKNOWN_COUNT ? NULL
                                                  : arena_printf(e->arena, "%'lu", contents.count));
}
