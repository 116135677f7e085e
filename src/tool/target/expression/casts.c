// The names of types, and casts to them.
#include "engine/base/text.h"
#include "engine/value/dynamic.h"
#include "tool/support/must.h"
#include "tool/target/expression/evaluator.h"

enum { MAX_BASE_VISITS = 128, WORD = 0 };

// These need no debug info.
static bool parse_fixed_width(const struct evaluator *e, const char *name, struct value_type *out)
{
    static const struct {
        const char *names;
        uint8_t encoding, size;
    } types[] = {
        {"int8_t i8", DW_ATE_signed, 1},
        {"uint8_t u8", DW_ATE_unsigned, 1},
        {"int16_t i16", DW_ATE_signed, 2},
        {"uint16_t u16", DW_ATE_unsigned, 2},
        {"int32_t i32", DW_ATE_signed, 4},
        {"uint32_t u32", DW_ATE_unsigned, 4},
        {"int64_t i64", DW_ATE_signed, 8},
        {"uint64_t u64", DW_ATE_unsigned, 8},
        {"ssize_t intptr_t ptrdiff_t isize", DW_ATE_signed, WORD},
        {"size_t uintptr_t usize", DW_ATE_unsigned, WORD},
        {"bool _Bool", DW_ATE_boolean, 1},
        {"float f32", DW_ATE_float, 4},
        {"double f64", DW_ATE_float, 8},
    };
    *out = type_built_in(0, 0);
    for (size_t i = 0; i < COUNT(types); i++)
        if (word_is_listed(name, types[i].names))
            *out = type_built_in(types[i].encoding, types[i].size ?: e->space->arch->word_size);
    return out->size || text_equal(name, "void");
}

static bool parse_c_integer(const struct evaluator *e, char *words, struct value_type *out)
{
    unsigned size = 4, longs = 0;
    bool is_unsigned = text_equal(words, "char") && e->space->arch == &arch_aarch64;
    for (char *rest, *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        if (!word_is_listed(word, "signed unsigned char short int long"))
            return false;
        is_unsigned |= text_equal(word, "unsigned");
        size = text_equal(word, "char") ? 1 : text_equal(word, "short") ? 2 : size;
        if (text_equal(word, "long"))
            size = longs++ ? 8 : e->space->arch->word_size;
    }
    *out = type_built_in(size == 1 ? (is_unsigned ? DW_ATE_unsigned_char : DW_ATE_signed_char)
                                   : (is_unsigned ? DW_ATE_unsigned : DW_ATE_signed),
                         size);
    return true;
}

static bool drop_first_word(char **text, const char *words)
{
    *text += strspn(*text, " ");
    size_t length = strcspn(*text, " ");
    char after = (*text)[length];
    (*text)[length] = '\0';
    bool is_dropped = after && word_is_listed(*text, words);
    (*text)[length] = after;
    *text += is_dropped ? length + strspn(*text + length, " ") : 0;
    return is_dropped;
}

// Cuts stars, an ampersand and `const` from the end, and returns the number of stars.
static unsigned drop_declarator(char *name, bool *is_reference)
{
    unsigned stars = 0;
    for (size_t length = strlen(name); length > 0; name[length] = '\0') {
        stars += name[length - 1] == '*';
        *is_reference |= name[length - 1] == '&';
        if (strchr(" *&", name[length - 1]))
            length--;
        else if (text_ends_with(name, " const") || text_ends_with(name, "*const"))
            length -= strlen("const");
        else
            break;
    }
    return stars;
}

static bool looks_like_a_name(const char *text)
{
    size_t plain =
        strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_:.0123456789");
    return plain && (text[0] < '0' || text[0] > '9') &&
           (!text[plain] || (text[plain] == '<' && text_ends_with(text, ">")));
}

bool parse_type(struct evaluator *e, const char *text, struct value_type *out, bool *is_reference)
{
    char *name = must(arena_strdup(e->arena, text));
    *is_reference = false;
    while (drop_first_word(&name, "const volatile")) {
    }
    bool is_tagged = drop_first_word(&name, "struct union enum class");
    unsigned stars = drop_declarator(name, is_reference);
    if (!*name)
        return false;
    if (!parse_fixed_width(e, name, out) &&
        !parse_c_integer(e, must(arena_strdup(e->arena, name)), out)) {
        const char *root = must(arena_strndup(e->arena, name, strcspn(name, ".")));
        if (e->scope->only || !looks_like_a_name(name) || (!is_tagged && is_variable_name(e, root)))
            return false;
        struct near_names names = {.arena = e->arena, .typed = name, .wants_only_near = true};
        globals found =
            globals_find(e->space, &(struct global_query){.name = name,
                                                          .frame = nearest_call(e->scope).frame,
                                                          .wants_type = true,
                                                          .passed = near_names_offer,
                                                          .context = &names});
        if (found.count > 1)
            refuse_rivals(e, name, &found);
        else if (found.count == 0 && (is_tagged || stars))
            REFUSE(e, "print-no-such-type", "no type is called `{name}`{?; {hint:message}}", name,
                   near_names_hint(&names));
        if (found.count != 1)
            return false;
        *out = type_of(found.items[0].die);
    }
    while (stars-- > 0)
        *out = type_pointer_to(*out);
    return true;
}

static struct object base_of(struct object object, struct value_type base, int *budget)
{
    if (object_kind(object) != TYPE_RECORD || --*budget < 0)
        return (struct object){0};
    if (text_equal(die_name(object.type.die), die_name(base.die)))
        return object;
    struct object found = {0};
    vector_for_each (member, &object_record(object)->members)
        if (member->is_base && !object_exists(found))
            found = base_of(object_field(object, member), base, budget);
    return found;
}

// As in C++, a cast between a class and its base moves the pointer.
static uint64_t adjusted(struct object pointer, struct value_type wanted)
{
    struct object from = object_target(pointer);
    if (!from.address || type_kind(wanted) != TYPE_RECORD || object_kind(from) != TYPE_RECORD)
        return pointer.bits;
    struct object base = base_of(from, wanted, &(int){MAX_BASE_VISITS});
    if (object_exists(base))
        return base.address;
    struct object whole = object_dynamic(from, NULL);
    if (object_exists(base = base_of(whole, wanted, &(int){MAX_BASE_VISITS})))
        return base.address;
    base = base_of(object_at(from, wanted, 0), from.type, &(int){MAX_BASE_VISITS});
    return from.address - base.address;
}

struct object evaluate_cast(struct evaluator *e, struct value_type type, struct operand_value from)
{
    enum type_kind kind = type_kind(type);
    struct object result;
    uint64_t bits;
    if (e->error)
        return (struct object){0};
    if (object_kind(from.object) == TYPE_VOID && kind != TYPE_VOID) { // a symbol with no debug info
        result = object_within(from.object, 0, type);
    } else if (kind == TYPE_INTEGER || kind == TYPE_POINTER) {
        struct object scalar = evaluate_scalar(e, from, &bits);
        if (kind == TYPE_POINTER && object_kind(scalar) == TYPE_POINTER)
            bits = adjusted(scalar, type_inside(type));
        result = integer_object(e, type, type_encoding(type) == DW_ATE_boolean ? bits != 0 : bits);
    } else {
        return REFUSE(e, "print-bad-cast",
                      "only integers and pointers are cast; try `*({type:name} *)&`",
                      type_name(e->arena, type));
    }
    if (die_exists(type.die))
        result.language = type.die.unit->language;
    return result;
}
