#include "engine/value/print.h"

#include "engine/base/text.h"
#include "engine/value/dynamic.h"
#include "engine/value/printer.h"

// A longer value gets children. Wrappers add no depth, so they have a limit of their own.
enum { GLANCE = 60, MAX_NESTING = 64 };
enum { MAX_TREE_DEPTH = 6 }; // each level of children repeats the text of those below

const struct print_limits print_brief = {.depth = 3, .elements = 16, .text = 200, .values = 96};
const struct print_limits print_asked = {.depth = 8, .elements = 200, .text = 4096, .values = 4000};
const struct print_limits print_full = {
    .depth = 20, .elements = 10000, .text = 65536, .values = 50000, .opens_library = true};

static void print_object(struct printer *p, struct object object, unsigned nesting);

struct part_printer {
    struct printer *p;
    struct object_contents *contents;
    unsigned nesting;
    uint64_t shown;
    bool is_cut;
};

static const char *written_since(struct printer *p, size_t start)
{
    return p->out.data ? arena_strndup(p->arena, p->out.data + start, p->out.length - start) : NULL;
}

static bool is_literal_language(struct object object)
{
    return object.language == LANGUAGE_RUST || object.language == LANGUAGE_GO;
}

// Writes what comes before a part's value, and returns the child's name if children are kept.
static const char *print_label(struct part_printer *parts, const struct value_part *part)
{
    struct printer *p = parts->p;
    enum contents_form form = parts->contents->form;
    report_values *children = p->children;
    size_t start = p->out.length;
    if (form == CONTENTS_MAP) {
        p->children = NULL;
        print_object(p, part->key, parts->nesting);
        p->children = children;
        const char *key = children ? written_since(p, start) : NULL;
        writer_puts(&p->out, ": ");
        return key ? arena_printf(p->arena, "[%s]", key) : NULL;
    }
    if (form != CONTENTS_RECORD)
        return children ? arena_printf(p->arena, "[%lu]", part->index) : NULL;
    const char *name = part->name, *base = name ? NULL : die_name(part->value.type.die);
    if (base)
        name = arena_printf(p->space->arena, "<%.*s>", (int)strcspn(base, "<"), base);
    if (name)
        writer_printf(&p->out, is_literal_language(part->value) ? "%s: " : "%s = ", name);
    return children ? arena_strdup(p->arena, name ? name : "(anonymous)") : NULL;
}

static bool print_part(void *context, const struct value_part *part)
{
    struct part_printer *parts = context;
    struct printer *p = parts->p;
    bool is_limited = parts->contents->form >= CONTENTS_SEQUENCE;
    if (p->budget == 0 || (is_limited && parts->shown == p->request->limits->elements)) {
        parts->is_cut = true;
        return false;
    }
    writer_puts(&p->out, parts->shown++ ? ", " : "");
    report_values *siblings = p->children;
    struct report_value child = {.name = print_label(parts, part)};
    size_t start = p->out.length;
    p->children = siblings && p->depth < MAX_TREE_DEPTH ? &child.children : NULL;
    bool is_anonymous = parts->contents->form == CONTENTS_RECORD && !part->name;
    p->depth -= is_anonymous; // its members are the struct's own
    print_object(p, part->value, parts->nesting);
    p->depth += is_anonymous;
    p->children = siblings;
    if (siblings && child.name) {
        child.value = written_since(p, start);
        child.children.count *= p->out.length - start > GLANCE;
        vector_push(p->arena, siblings, child);
    }
    return true;
}

static void print_damage(struct printer *p, const struct object_contents *contents)
{
    p->read_any = true;
    if (p->request->may_be_unborn || p->may_be_none) {
        writer_puts(&p->out, p->may_be_none ? "<not valid>" : "<not constructed yet>");
        return;
    }
    // Rust leaves a variable that it has moved from as it was.
    writer_puts(&p->out,
                contents->whole.language == LANGUAGE_RUST ? "<moved or damaged: " : "<damaged: ");
    message_write(&p->out, contents->damage);
    writer_puts(&p->out, ">");
}

// What follows the last part that is shown also stands among the children.
static void print_rest(struct part_printer *parts, bool is_c_array)
{
    struct printer *p = parts->p;
    const struct object_contents *contents = parts->contents;
    if (!parts->is_cut && !contents->damage && !contents->is_unreadable)
        return;
    writer_puts(&p->out, parts->shown && !is_c_array ? ", " : "");
    size_t start = p->out.length;
    if (contents->damage) {
        print_damage(p, contents);
    } else if (contents->is_unreadable) {
        writer_puts(&p->out,
                    contents->whole.space->snapshot->was_left_out ? "<not saved>" : "<unreadable>");
    } else if (is_c_array || contents->count == UNKNOWN_COUNT) {
        writer_puts(&p->out, "...");
    } else {
        writer_printf(&p->out, parts->shown ? "... %'lu more" : "... %'lu in all",
                      contents->count - parts->shown);
    }
    if (p->children && parts->shown)
        vector_push(p->arena, p->children,
                    (struct report_value){.name = "...", .value = written_since(p, start)});
}

static bool is_closed(const struct printer *p, const struct object_contents *contents)
{
    const struct print_limits *limits = p->request->limits;
    return p->depth >= limits->depth ||
           (p->depth && !limits->opens_library && !contents->is_presented &&
            contents->whole.language == LANGUAGE_CPP && contents->form == CONTENTS_RECORD &&
            type_is_standard(contents->whole.type.die));
}

static void print_parts(struct printer *p, struct object_contents *contents, unsigned nesting)
{
    struct object whole = contents->whole;
    bool is_array = object_kind(whole) == TYPE_ARRAY && !contents->is_presented;
    if (is_array && contents->count && type_is_byte_character(contents->inner.type)) {
        if (object_read(contents->inner, &(char){0}, 1))
            print_string(p, contents->inner, contents->count, true);
        else
            print_absence(p, whole);
        return;
    }
    bool is_c_array = is_array && !is_literal_language(whole);
    const char *brackets = contents->form == CONTENTS_TUPLE                     ? "()"
                           : contents->form == CONTENTS_SEQUENCE && !is_c_array ? "[]"
                                                                                : "{}";
    if (contents->label)
        writer_printf(&p->out, contents->form == CONTENTS_TUPLE ? "%s" : "%s ", contents->label);
    writer_put(&p->out, brackets, 1);
    struct part_printer parts = {.p = p, .contents = contents, .nesting = nesting};
    if (is_closed(p, contents) && contents->count) {
        parts.is_cut = true;
        p->read_any |= object_read(whole, &(char){0}, 1);
    } else {
        p->depth++;
        contents_walk(contents, print_part, &parts);
        p->depth--;
    }
    p->read_any |= contents->is_presented && contents->form >= CONTENTS_SEQUENCE;
    print_rest(&parts, is_c_array);
    if (!parts.shown && !parts.is_cut && contents->form == CONTENTS_RECORD &&
        !contents->is_presented && !is_literal_language(whole))
        writer_puts(&p->out, "<No data fields>");
    writer_put(&p->out, brackets + 1, 1);
}

static void print_target(struct printer *p, struct object target, unsigned nesting)
{
    const char *class;
    if (object_size(target) && !object_read(target, &(char){0}, 1)) {
        print_absence(p, target);
        return;
    }
    target = object_dynamic(target, &class);
    if (class)
        writer_printf(&p->out, "%s ", class);
    print_object(p, target, nesting);
}

static void print_pointer(struct printer *p, const struct object_contents *pointer,
                          unsigned nesting)
{
    bool is_reference = object_kind(pointer->whole) == TYPE_REFERENCE;
    bool is_followed = object_exists(pointer->inner) && p->depth < p->request->limits->depth &&
                       object_kind(pointer->inner) != TYPE_FUNCTION;
    p->read_any = true;
    if (pointer->storage == 0 && !is_reference) {
        writer_puts(&p->out, pointer->label ? pointer->label : "0x0");
        return;
    }
    if (pointer->is_borrowed && object_exists(pointer->inner) &&
        (object_size(pointer->inner) == 0 || object_read(pointer->inner, &(char){0}, 1))) {
        if (nesting == 1 && !p->request->hides_address && !is_literal_language(pointer->whole) &&
            (is_reference || contents_of(pointer->inner).form == CONTENTS_TEXT))
            writer_printf(&p->out, is_reference ? "@%#lx: " : "%#lx ", pointer->storage);
        print_target(p, pointer->inner, nesting);
        return;
    }
    writer_printf(&p->out, is_reference ? "@%#lx" : "%#lx", pointer->storage);
    if (is_followed) {
        writer_puts(&p->out, is_reference ? ": " : " -> ");
        print_target(p, pointer->inner, nesting);
    }
}

// A pointer to a struct or a number says little without it. One to a string is shown with it
// anyway, and a FILE's members are the C library's business.
static bool is_worth_following(struct object pointer)
{
    struct object target = object_target(pointer);
    return object_kind(pointer) == TYPE_POINTER && target.address &&
           !type_is_byte_character(target.type) && object_kind(target) != TYPE_FUNCTION &&
           !type_is_named(target.type.die, "_IO_FILE") && object_size(target) &&
           object_read(target, &(char){0}, 1);
}

static void print_object(struct printer *p, struct object object, unsigned nesting)
{
    if (p->budget == 0 || ++nesting > MAX_NESTING || !object_exists(object)) {
        writer_puts(&p->out, "...");
        return;
    }
    p->budget--;
    struct object_contents contents = contents_of(object);
    if (contents.damage && (!contents_have_parts(&contents) || contents.count == 0)) {
        print_damage(p, &contents);
        return;
    }
    bool may_be_none = p->may_be_none;
    p->may_be_none |= contents.is_iterator || die_tag(object.type.die) == DW_TAG_union_type;
    switch (contents.form) {
    case CONTENTS_SCALAR:
        print_scalar(p, object);
        if (nesting == 1 && p->request->follows_pointer && is_worth_following(object)) {
            writer_puts(&p->out, " -> ");
            print_target(p, object_target(object), nesting);
        }
        break;
    case CONTENTS_UNKNOWN:
        if (contents.is_unreadable) {
            print_absence(p, object);
            break;
        }
        p->read_any |= object_read(object, &(char){0}, 1);
        writer_puts(&p->out, object_kind(object) == TYPE_OTHER ? "..." : "{...}");
        break;
    case CONTENTS_WORDS:
        p->read_any = true;
        writer_printf(&p->out, "%s", contents.label);
        break;
    case CONTENTS_TEXT:
        p->read_any = true;
        print_string(p, contents.inner, contents.count, false);
        break;
    case CONTENTS_WRAPPER:
        p->read_any |= contents.label != NULL;
        if (contents.label)
            writer_printf(&p->out, "%s(", contents.label);
        print_object(p, contents.inner, nesting);
        writer_puts(&p->out, contents.label ? ")" : contents.unit ? contents.unit : "");
        break;
    case CONTENTS_POINTER:
        print_pointer(p, &contents, nesting);
        break;
    default:
        print_parts(p, &contents, nesting);
    }
    p->may_be_none = may_be_none;
    if (contents.note)
        writer_printf(&p->out, " (%s)", contents.note);
}

static const char *print_whole(struct arena *arena, struct object object,
                               const struct print_request *request, report_values *children)
{
    struct printer p = {.space = object.space,
                        .arena = arena,
                        .request = request,
                        .out = writer_to_arena(arena),
                        .budget = request->limits->values,
                        .children = children};
    print_object(&p, object, 0);
    if (request->effort)
        *request->effort += request->limits->values - p.budget;
    return p.read_any ? writer_text(&p.out) : NULL;
}

struct report_value value_print(struct arena *arena, struct object object,
                                const struct print_request *request)
{
    struct report_value out = {0};
    if (object_kind(object) == TYPE_VOID)
        return out;
    out.value = print_whole(arena, object, request, NULL);
    if (request->with_children && out.value && strlen(out.value) > GLANCE)
        out.value = print_whole(arena, object, request, &out.children);
    return out;
}
