#include "tool/commands/reduce/text/declaration.h"

#include "tool/commands/reduce/text/statement.h"
#include "tool/support/must.h"

struct declaration_reader {
    struct arena *arena;
    const struct source *source;
    uint32_t first, end;
    bool is_local;
    struct declaration *out;
};

static bool opens(const struct source *source, uint32_t i, const char *bracket)
{
    return token_kind(source, i) == TOKEN_OPEN && token_is(source, i, bracket);
}

uint32_t skip_attribute(const struct source *source, uint32_t i)
{
    if (opens(source, i, "[") && opens(source, i + 1, "["))
        return token_after(source, i);
    bool has_group = opens(source, i + 1, "(") &&
                     token_is_in(source, i,
                                 " __attribute__ __attribute __declspec alignas _Alignas __asm__ "
                                 "__asm asm noexcept throw explicit ");
    return has_group ? token_after(source, i + 1) : i;
}

static uint32_t skip_attributes(const struct source *source, uint32_t i)
{
    for (uint32_t next; (next = skip_attribute(source, i)) > i;)
        i = next;
    return i;
}

uint32_t skip_qualified_name(const struct source *source, uint32_t i, uint32_t end, uint32_t *last)
{
    for (uint32_t word = i + token_is(source, i, "::");
         word < end && token_kind(source, word) == TOKEN_WORD;
         word = i + 1 + token_is_in(source, i + 1, " template ~ ")) {
        if (last)
            *last = word;
        if (token_is(source, word, "operator"))
            return word + 1;
        bool is_computed = opens(source, word + 1, "(") &&
                           token_is_in(source, word, " decltype typeof __typeof__ __typeof ");
        i = is_computed ? token_after(source, word + 1) : skip_angles(source, word + 1, end);
        if (!token_is(source, i, "::") || token_is(source, i + 1, "*") ||
            (!is_computed && token_is_in(source, word, source->language->keywords)))
            break;
    }
    return i;
}

uint32_t skip_constraint(const struct source *source, uint32_t i, uint32_t end)
{
    if (!token_is(source, i, "requires"))
        return i;
    do {
        if (token_is(source, ++i, "requires"))
            i = token_after(source, opens(source, i + 1, "(") ? token_after(source, i + 1) : i + 1);
        else
            i = opens(source, i, "(") ? token_after(source, i)
                                      : skip_qualified_name(source, i, end, NULL);
    } while (i < end && token_is_in(source, i, " && || "));
    return min_u64(i, end);
}

static void add_name(const struct declaration_reader *reader, uint32_t token)
{
    if (reader->out->name == NONE)
        reader->out->name = token;
    else
        must_push(reader->arena, &reader->out->more_names, token);
}

// Takes the name from `first` up to `end`, whose last word is `last`.
static void take_name(const struct declaration_reader *reader, uint32_t first, uint32_t last,
                      uint32_t end)
{
    struct declaration *out = reader->out;
    uint32_t colons = last - 1 - token_is(reader->source, last - 1, "~");
    if (out->name == NONE && colons > first && colons < last)
        skip_qualified_name(reader->source, first, colons, &out->owner);
    if (out->name == NONE && end > last + 2) {
        out->is_specialization = true;
        out->signature = (struct text_range){last + 2, end - 1};
    }
    add_name(reader, last);
}

static void read_function(const struct declaration_reader *reader, uint32_t open)
{
    const struct source *source = reader->source;
    struct declaration *out = reader->out;
    out->kind = DECLARES_FUNCTION;
    out->signature = (struct text_range){open + 1, source->tokens[open].partner};
    for (uint32_t i = token_after(source, open); i < reader->end && out->body == NONE;) {
        if (token_is_in(source, i, " { : try "))
            out->body = i;
        else if (token_is_in(source, i, " = ; "))
            break;
        i = max_u64(skip_constraint(source, i, reader->end), token_after(source, i));
    }
    bool is_friend = false, has_constraint = false;
    for (uint32_t i = reader->first; i < out->body && out->body != NONE; i++) {
        is_friend |= token_is(source, i, "friend");
        has_constraint |= token_is(source, i, "requires");
    }
    out->goes_with_body =
        out->body != NONE && (out->owner != NONE || (is_friend && has_constraint));
}

static void read_operator(const struct declaration_reader *reader, uint32_t word)
{
    uint32_t open = token_after(reader->source, word + 1);
    while (open < reader->end && !opens(reader->source, open, "("))
        open = token_after(reader->source, open);
    if (open < reader->end)
        read_function(reader, open);
}

// `int a = 1, *b`, `void (*c)(int)` or `T A::f(int) { }`. `types` of them have been passed.
static void read_declarators(const struct declaration_reader *reader, uint32_t i, unsigned types)
{
    const struct source *source = reader->source;
    struct declaration *out = reader->out;
    enum declared kind = DECLARES_VALUE;
    while ((i = skip_attributes(source, i)) < reader->end) {
        if (token_is(source, i, "typedef"))
            kind = DECLARES_ALIAS;
        bool is_pointer = opens(source, i, "(") && token_is_in(source, i + 1, " * & ^ ") && types;
        bool is_of_member = token_is(source, i, "::") && token_is(source, i + 1, "*");
        if (token_is_in(source, i, " * & && ~ . ") || is_of_member ||
            token_kind(source, i) == TOKEN_STRING || is_pointer) {
            if (reader->is_local && (!types || token_is(source, i, ".")))
                return;
            i++;
            continue;
        }
        uint32_t last = i, end = skip_qualified_name(source, i, reader->end, &last);
        uint32_t next = skip_attributes(source, end);
        if (end == i)
            return;
        if (token_is(source, last, "operator")) {
            take_name(reader, i, last, end);
            read_operator(reader, last);
            return;
        }
        bool is_name = token_is_in(source, next, " ( ) = ; [ , : { ") &&
                       !(opens(source, next, "(") && token_is_in(source, next + 1, " * & ^ ")) &&
                       (!token_is_in(source, last, source->language->keywords) ||
                        token_is_in(source, last, " main in define defined include "));
        if (!is_name) {
            types += !token_is(source, last, "typename");
            i = end;
            continue;
        }
        bool is_function = opens(source, next, "(") && !reader->is_local && kind != DECLARES_ALIAS;
        if (!types && !is_function)
            return;
        take_name(reader, i, last, end);
        if (is_function && !out->kind) {
            read_function(reader, next);
            return;
        }
        out->kind = out->kind ?: kind;
        i = element_end(source, next, reader->end);
    }
}

// `struct a : b { } c`. False for a mere use, as in `struct a *p`.
static bool read_class(const struct declaration_reader *reader, uint32_t key)
{
    const struct source *source = reader->source;
    bool is_enum = token_is(source, key, "enum");
    uint32_t first =
        skip_attributes(source, key + 1 + token_is_in(source, key + 1, " class struct "));
    uint32_t last = NONE, end = skip_qualified_name(source, first, reader->end, &last);
    if (!token_is_in(source, end, " { : ; final "))
        return false;
    reader->out->kind = is_enum ? DECLARES_ENUM : DECLARES_CLASS;
    if (last != NONE)
        take_name(reader, first, last, end);
    while (end < reader->end && !opens(source, end, "{"))
        end = token_after(source, end);
    if (end >= reader->end)
        return true;
    uint32_t close = source->tokens[end].partner;
    read_declarators(reader, close + 1, 1);
    for (uint32_t i = end + 1; is_enum && i < close; i = element_end(source, i, close))
        must_push(reader->arena, &reader->out->more_names, i);
    return true;
}

static void read_using(const struct declaration_reader *reader, uint32_t word)
{
    const struct source *source = reader->source;
    uint32_t first = word + 1 + token_is(source, word + 1, "typename");
    if (token_is_in(source, first, " namespace enum "))
        return;
    skip_qualified_name(source, first, reader->end, &reader->out->name);
    if (reader->out->name != NONE)
        reader->out->kind = DECLARES_ALIAS;
}

static void read_declaration(const struct declaration_reader *reader, uint32_t i)
{
    const struct source *source = reader->source;
    struct declaration *out = reader->out;
    if (source->tokens[i].in_directive) {
        if (token_is(source, i + 1, "define") && i + 2 < reader->end) {
            out->kind = DECLARES_MACRO;
            out->name = i + 2;
        }
        return;
    }
    i += token_is(source, i, "__extension__");
    while (token_is(source, i, "template") && skip_angles(source, i + 1, reader->end) > i + 1) {
        out->template_list = i + 1;
        i = skip_constraint(source, skip_angles(source, i + 1, reader->end), reader->end);
    }
    out->start = i;
    uint32_t key = skip_attributes(source, i);
    while (token_is_in(source, key,
                       " typedef friend static const constexpr volatile extern inline template "))
        key++;
    if (token_is(source, key, "namespace") ||
        (key > i && opens(source, key + 1, "{") && token_kind(source, key) == TOKEN_STRING)) {
        out->kind = token_is(source, key + 2, "=") ? DECLARES_ALIAS : DECLARES_NAMESPACE;
        if (token_kind(source, key) == TOKEN_WORD && skip_attribute(source, key + 1) == key + 1)
            skip_qualified_name(source, key + 1, reader->end, &out->name);
    } else if (token_is_in(source, key, " using concept ")) {
        read_using(reader, key);
    } else if (!(token_is_in(source, key, " class struct union enum ") &&
                 read_class(reader, key)) &&
               !token_is_in(
                   source, key,
                   " return if else for while do switch case default goto throw try delete "
                   "new static_assert _Static_assert co_return co_await co_yield ")) {
        read_declarators(reader, i, 0);
    }
}

struct declaration *declarations_read(struct arena *arena, const struct outline *outline)
{
    struct declaration *all =
        must(arena_array(arena, struct declaration, outline->units.count + 1));
    for (uint32_t u = 0; u < outline->units.count; u++) {
        const struct unit *unit = &outline->units.items[u];
        const struct source *source = unit_source(outline, u);
        all[u] = (struct declaration){
            .start = unit->first, .template_list = NONE, .name = NONE, .owner = NONE, .body = NONE};
        if (unit->role != UNIT_STATEMENT || !source_is_c(source))
            continue;
        enum declared around = all[unit->parent].kind;
        struct declaration_reader reader = {
            .arena = arena,
            .source = source,
            .first = unit->first,
            .end = unit->end,
            .is_local = outline->units.items[unit->parent].role != UNIT_FILE &&
                        around != DECLARES_NAMESPACE && around != DECLARES_CLASS,
            .out = &all[u],
        };
        read_declaration(&reader, unit->first);
    }
    return all;
}

bool tree_has_c(const struct file_tree *tree)
{
    vector_for_each (file, tree)
        if (file_is_editable(file) && language_has(language_of(file), PREPROCESSOR))
            return true;
    return false;
}
