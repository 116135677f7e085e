#include "engine/value/contents.h"

#include "engine/base/text.h"
#include "engine/value/presenter.h"

enum { MAX_BASE_VISITS = 128, MAX_WRAPPERS = 16 };

struct member_walk {
    struct object_contents *contents;
    part_visitor *visit;
    void *context;
    uint64_t index;
    uint64_t virtual_bases[8]; // that have been walked; a diamond has one only once
    size_t virtual_count;
    int budget;
};

static bool is_first_sight(struct member_walk *w, struct object base)
{
    for (size_t i = 0; i < w->virtual_count; i++)
        if (w->virtual_bases[i] == base.address)
            return false;
    if (w->virtual_count < COUNT(w->virtual_bases))
        w->virtual_bases[w->virtual_count++] = base.address;
    return true;
}

static const struct presenter *presenter_of(struct die type, enum language language);

// A base's members are the object's own, unless it is a container or is not known.
static bool is_spread_out(struct object base)
{
    struct die definition = object_definition(base);
    return !type_is_declaration(definition) && !presenter_of(definition, base.language);
}

static bool walk_members(struct member_walk *w, struct object record)
{
    bool is_lambda = record.language == LANGUAGE_CPP && type_is_lambda(object_definition(record));
    vector_for_each (member, &object_record(record)->members) {
        struct value_part part = {.name = member->name, .value = object_field(record, member)};
        if (member->is_base) {
            if (!object_exists(part.value) || --w->budget < 0 ||
                type_is_empty(record.space, part.value.type) ||
                (member->is_virtual && !is_first_sight(w, part.value)))
                continue;
            if (is_spread_out(part.value)) {
                if (!walk_members(w, part.value))
                    return false;
                continue;
            }
        }
        if (is_lambda) // GCC puts "__" before a capture's name, and Clang may give `this` none
            part.name = !part.name ? "this" : part.name + 2 * text_starts_with(part.name, "__");
        part.index = w->index++;
        if (!w->visit(w->context, &part))
            return false;
    }
    return true;
}

static void walk_record(struct object_contents *self, part_visitor *visit, void *context)
{
    struct member_walk walk = {
        .contents = self, .visit = visit, .context = context, .budget = MAX_BASE_VISITS};
    walk_members(&walk, self->inner);
}

bool present_record(struct object_contents *out, struct object record)
{
    out->form = type_is_declaration(object_definition(record)) ? CONTENTS_UNKNOWN : CONTENTS_RECORD;
    out->inner = record;
    out->count = UNKNOWN_COUNT;
    out->walk = walk_record;
    return object_exists(record);
}

static void present_array(struct object_contents *out)
{
    out->inner = object_element(out->whole, 0);
    out->form = CONTENTS_SEQUENCE;
    out->state[0] = object_size(out->inner);
    out->at = element_of_run;
    if (!type_array_length(out->whole.type, &out->count) || !object_exists(out->inner))
        out->form = CONTENTS_UNKNOWN;
}

static const struct presenter *find_presenter(struct die type, enum language language)
{
    static const struct {
        enum language language;
        const struct presenter *table;
    } tables[] = {
        {LANGUAGE_CPP, cxx_text_presenters},     {LANGUAGE_CPP, cxx_container_presenters},
        {LANGUAGE_CPP, cxx_iterator_presenters}, {LANGUAGE_CPP, cxx_wrapper_presenters},
        {LANGUAGE_RUST, rust_presenters},        {LANGUAGE_RUST, rust_map_presenters},
        {LANGUAGE_CRYSTAL, crystal_presenters},
    };
    for (size_t i = 0; i < COUNT(tables); i++)
        for (const struct presenter *row = tables[i].table;
             tables[i].language == language && row->names; row++)
            if (type_is_named(type, row->names))
                return language == LANGUAGE_CRYSTAL || type_is_standard(type) ? row : NULL;
    return NULL;
}

static const struct presenter *presenter_of(struct die type, enum language language)
{
    struct dwarf_record *record = dwarf_record_of(type);
    if (!record->sought_presenter && language != LANGUAGE_C) {
        record->presenter = find_presenter(type, language);
        record->sought_presenter = true;
    }
    return record->presenter;
}

static bool present_specially(struct object_contents *out)
{
    struct object object = out->whole;
    const struct presenter *presenter =
        object_kind(object) == TYPE_RECORD ? presenter_of(object.type.die, object.language) : NULL;
    if (presenter)
        return presenter->present(out);
    return object.language == LANGUAGE_CPP       ? present_cxx(out)
           : object.language == LANGUAGE_RUST    ? present_rust(out)
           : object.language == LANGUAGE_GO      ? present_go(out)
           : object.language == LANGUAGE_CRYSTAL ? present_crystal(out)
                                                 : false;
}

struct object_contents contents_of(struct object object)
{
    struct object_contents contents = {.whole = object, .is_presented = true};
    if (object_exists(object) && present_specially(&contents))
        return contents;
    contents = (struct object_contents){.whole = object};
    uint64_t address;
    switch (object_kind(object)) {
    case TYPE_RECORD:
        present_record(&contents, object);
        break;
    case TYPE_ARRAY:
        present_array(&contents);
        break;
    case TYPE_REFERENCE:
        contents.is_borrowed = true;
        if (object_integer(object, &address))
            present_pointer(&contents, address, type_inside(object.type));
        else
            present_unknown(&contents);
        break;
    case TYPE_VOID:
    case TYPE_OTHER:
        contents.form = CONTENTS_UNKNOWN;
        break;
    default:
        break;
    }
    return contents;
}

struct object_contents contents_unwrapped(struct object object)
{
    struct object_contents contents = contents_of(object);
    for (int i = 0; i < MAX_WRAPPERS && object_exists(contents.inner) &&
                    (contents.form == CONTENTS_WRAPPER || contents.is_borrowed);
         i++)
        contents = contents_of(contents.inner);
    return contents;
}

void contents_walk(struct object_contents *contents, part_visitor *visit, void *context)
{
    if (!contents_have_parts(contents) || (contents->damage && contents->count == 0))
        return;
    if (contents->walk) {
        contents->walk(contents, visit, context);
        return;
    }
    for (struct value_part part = {0}; contents->at && part.index < contents->count; part.index++) {
        part.value = contents->at(contents, part.index);
        if (!object_exists(part.value) || !visit(context, &part))
            break;
    }
}

static bool seek_index(void *context, const struct value_part *part)
{
    struct value_part *wanted = context;
    if (part->index == wanted->index)
        wanted->value = part->value;
    return part->index < wanted->index;
}

struct object contents_element(struct object_contents *contents, uint64_t index)
{
    struct value_part wanted = {.index = index};
    if (index < contents->count && contents->at)
        return contents->at(contents, index);
    if (index < contents->count)
        contents_walk(contents, seek_index, &wanted);
    return wanted.value;
}

const char *contents_text(const struct object_contents *contents, size_t limit)
{
    if (contents->form != CONTENTS_TEXT || contents->damage || object_size(contents->inner) != 1)
        return NULL;
    size_t size = min_u64(contents->count, limit);
    char *text = arena_alloc(contents->whole.space->arena, size + 1);
    return text && (size == 0 || object_read(contents->inner, text, size)) ? text : NULL;
}
