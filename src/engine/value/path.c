#include "engine/value/path.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/value/dynamic.h"
#include "engine/value/print.h"

enum { MAX_STEPS = 32, MAX_SEARCHED_PARTS = 16384 };

static struct lvalue stepped(struct lvalue from, struct object object, struct path_step step)
{
    step.parent = from.path;
    step.language = object.language;
    from.owner = step.kind == STEP_MEMBER ? from.object : (struct object){0};
    from.path = object_exists(object) ? arena_copy(object.space->arena, &step, sizeof step) : NULL;
    from.object = from.path ? object : (struct object){0};
    return from;
}

struct lvalue lvalue_of_variable(const char *name, struct object object, const char *function)
{
    return stepped((struct lvalue){.function = function}, object,
                   (struct path_step){.kind = STEP_VARIABLE, .name = name});
}

struct lvalue lvalue_of_part(struct lvalue whole, const struct object_contents *contents,
                             const struct value_part *part)
{
    if (!object_exists(whole.object))
        return whole;
    struct path_step step = {.kind = STEP_INDEX, .name = part->name, .index = part->index};
    if (contents->form == CONTENTS_MAP) {
        step.kind = STEP_KEY;
        step.key = arena_copy(whole.object.space->arena, &part->key, sizeof part->key);
    } else if (part->name) {
        step.kind = STEP_MEMBER;
    } else if (contents->form == CONTENTS_RECORD) { // a base, or an anonymous member
        whole.object = part->value;
        return whole;
    }
    return stepped(whole, part->value, step);
}

struct lvalue lvalue_through(struct lvalue pointer, struct object target)
{
    if (object_kind(pointer.object) != TYPE_REFERENCE && !contents_of(pointer.object).is_borrowed)
        return stepped(pointer, target, (struct path_step){.kind = STEP_TARGET});
    pointer.object = target;
    return pointer;
}

struct lvalue lvalue_of_target(struct lvalue pointer)
{
    struct object_contents contents = contents_of(pointer.object);
    if (contents.form == CONTENTS_WRAPPER) {
        pointer.object = contents.inner;
        return pointer;
    }
    struct object target =
        contents.form == CONTENTS_POINTER ? contents.inner : object_target(pointer.object);
    return lvalue_through(pointer, object_dynamic(target, NULL));
}

struct holding_search {
    uint64_t address, size;
    struct memory *memory;
    struct value_part found;
};

static bool holds(const struct holding_search *s, struct object object)
{
    uint64_t size =
        object.bit_size ? (object.bit_offset + object.bit_size + 7U) / 8 : object_size(object);
    return object_exists(object) && object.memory == s->memory && s->size <= size &&
           s->address - object.address <= size - s->size;
}

static bool seek_holder(void *context, const struct value_part *part)
{
    struct holding_search *s = context;
    if (holds(s, part->value) && !type_is_empty(part->value.space, part->value.type))
        s->found = *part;
    return !object_exists(s->found.value) && part->index < MAX_SEARCHED_PARTS;
}

static bool find_holding_part(struct object_contents *contents, struct holding_search *s)
{
    struct die type = contents->whole.type.die;
    s->found = (struct value_part){0};
    if (!contents->is_presented && contents->form == CONTENTS_RECORD &&
        (die_tag(type) == DW_TAG_union_type || type_is_standard(type)))
        return false;
    uint64_t step =
        contents->at && contents_have_parts(contents) ? object_size(contents->inner) : 0;
    if (step) {
        uint64_t index = (s->address - contents->inner.address) / step;
        seek_holder(
            s, &(struct value_part){.index = index, .value = contents_element(contents, index)});
    } else if (contents->form <= CONTENTS_TUPLE) {
        contents_walk(contents, seek_holder, s);
    }
    return object_exists(s->found.value);
}

struct lvalue lvalue_holding(struct lvalue whole, uint64_t address, uint64_t size)
{
    struct holding_search s = {.address = address, .size = size, .memory = whole.object.memory};
    if (!holds(&s, whole.object))
        return (struct lvalue){0};
    for (int i = 0; i < MAX_STEPS; i++) {
        struct object_contents contents = contents_of(whole.object);
        if (contents.form == CONTENTS_WRAPPER && holds(&s, contents.inner))
            whole.object = contents.inner;
        else if (find_holding_part(&contents, &s))
            whole = lvalue_of_part(whole, &contents, &s.found);
        else
            break;
    }
    return whole;
}

const char *path_text(struct arena *arena, const struct path_step *path)
{
    const struct path_step *parent = path->parent;
    if (path->kind == STEP_VARIABLE)
        return path->name;
    if (path->kind == STEP_TARGET)
        return arena_printf(arena, "(*%s)", path_text(arena, parent));
    if (path->kind == STEP_INDEX)
        return arena_printf(arena, "%s[%lu]", path_text(arena, parent), path->index);
    if (path->kind == STEP_KEY)
        return arena_printf(arena, "%s[%s]", path_text(arena, parent),
                            (path->key ? value_text(arena, *path->key) : NULL) ?: "?");
    // Through a pointer, C has "p->x", Go "p.x" and Rust "(*p).x".
    bool is_joined = parent->kind == STEP_TARGET && path->language != LANGUAGE_RUST;
    return arena_printf(arena, "%s%s%s", path_text(arena, is_joined ? parent->parent : parent),
                        is_joined && path->language != LANGUAGE_GO ? "->" : ".", path->name);
}
