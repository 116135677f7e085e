/* The shapes by which definitions are known, in each family of languages. */
#include "tool/commands/reduce/text/definer.h"

#include "tool/commands/reduce/text/statement.h"
#include "tool/support/must.h"

static const char type_words[] =
    " class struct union enum trait interface protocol module lib annotation impl ";
static const char function_words[] = " def fn fun func function macro macro_rules sub proc ";
static const char value_words[] = " let var val const static local type alias concept mut ";

static bool is_name(const struct source *source, uint32_t i)
{
    return token_kind(source, i) == TOKEN_WORD &&
           !token_is_in(source, i, source->language->keywords);
}

static bool follows_type(const struct source *source, uint32_t i, uint32_t first)
{
    while (i > first && token_is_in(source, i - 1, " * & && ] "))
        i = token_is(source, i - 1, "]") && source->tokens[i - 1].partner == i - 2 ? i - 2 : i - 1;
    if (i > first && token_kind(source, i - 1) == TOKEN_CLOSE)
        return token_is_in(source, source->tokens[i - 1].partner - 1,
                           " decltype typeof __typeof__ __attribute__ ");
    return i > first && (token_is(source, i - 1, ">") || token_kind(source, i - 1) == TOKEN_WORD) &&
           !token_is_in(source, i - 1, " return else goto case new delete throw do namespace ");
}

// Whether the word at i, in a list that starts at `open`, names a parameter and not its type.
static bool is_parameter(const struct source *source, uint32_t open, uint32_t i)
{
    if (language_has(source->language, TYPE_FIRST | SIGILS))
        return follows_type(source, i, open + 1) && token_is_in(source, i + 1, " , ) = [ > ");
    if (source->language == &language_rust && token_is(source, open, "("))
        return token_is(source, i + 1, ":");
    return token_is_in(source, i - 1,
                       source->language == &language_go ? " ( , " : " ( < , * & mut | ");
}

static void read_parameters(struct definer *definer, uint32_t open, uint32_t close)
{
    const struct source *source = definer->source;
    for (uint32_t i = open + 1; i < close; i = token_after(source, i))
        if (is_name(source, i) && is_parameter(source, open, i))
            define_in(definer, i, definer->unit, false);
}

// Reads the generic and plain parameters that follow a name.
static void read_signature(struct definer *definer, uint32_t name)
{
    const struct source *source = definer->source;
    uint32_t i = name + 1 + token_is_in(source, name + 1, " ? ! = ");
    uint32_t after_angles = skip_angles(source, i, definer->end);
    if (after_angles > i && !language_has(source->language, TYPE_FIRST))
        read_parameters(definer, i, after_angles - 1);
    if (token_is(source, after_angles, "(") && token_kind(source, after_angles) == TOKEN_OPEN)
        read_parameters(definer, after_angles, source->tokens[after_angles].partner);
}

// From `a::b<T>::c` or `self.c` to c.
static uint32_t last_of_path(const struct definer *definer, uint32_t i)
{
    for (;;) {
        uint32_t next = skip_angles(definer->source, i + 1, definer->end);
        if (!token_is_in(definer->source, next, " . :: ") || next + 1 >= definer->end ||
            token_kind(definer->source, next + 1) != TOKEN_WORD)
            return i;
        i = next + 1;
    }
}

// `impl Trait for Type` adds to Type.
static void read_impl(struct definer *definer, uint32_t word)
{
    const struct source *source = definer->source;
    uint32_t type = skip_angles(source, word + 1, definer->end);
    read_parameters(definer, word + 1, type - 1);
    for (uint32_t i = type; i < definer->end && !token_is(source, i, "where"); i++)
        if (token_is(source, i, "for"))
            type = i + 1;
    definer->names->shapes[definer->unit] = SHAPE_TYPE;
    if (is_name(source, type) &&
        !names_in_scope(definer->names, word_key(token_text(source, type)), definer->unit))
        define_here(definer, last_of_path(definer, type), SHAPE_TYPE);
}

// `let x`, `let (x, y)` or `const {x, y}`.
static void read_pattern(struct definer *definer, uint32_t first)
{
    const struct source *source = definer->source;
    if (source->language == &language_go) { // `var x T`, or a line for each within brackets
        for (uint32_t i = first; i < definer->end; i++)
            if (is_name(source, i) &&
                (i == first || (token_is(source, first, "(") && source->tokens[i].starts_line)))
                define_here(definer, i,
                            token_is(source, i + 1, "struct") ? SHAPE_TYPE : SHAPE_PLAIN);
        return;
    }
    for (uint32_t i = first; i < definer->end && !token_is_in(definer->source, i, " = : ; "); i++)
        if (is_name(definer->source, i) && !token_is_in(definer->source, i + 1, " ( :: { "))
            define_here(definer, i, SHAPE_PLAIN);
}

// Those of an enumeration that is too short to be split into units.
static void read_enumerators(struct definer *definer, uint32_t first)
{
    for (uint32_t i = first; i < definer->end; i++)
        if (is_name(definer->source, i) && token_is_in(definer->source, i - 1, " { , "))
            define_in(definer, i, enclosing_scope(definer, false), true);
}

// The name after the word at i, or NONE.
static uint32_t introduced_name(const struct definer *definer, uint32_t i)
{
    const struct source *source = definer->source;
    uint32_t name = last_of_path(definer, i + 1 + token_is(source, i, "macro_rules"));
    if (i == definer->first && token_is(source, i, "func") && token_is(source, name, "("))
        name = token_after(source, name); // Go's receiver
    bool is_there = name < definer->end && token_kind(source, name) == TOKEN_WORD &&
                    !token_is_in(source, name, function_words) &&
                    !token_is_in(source, name, type_words);
    return is_there ? name : NONE;
}

static bool read_type(struct definer *definer, uint32_t word)
{
    const struct source *source = definer->source;
    bool type_first = language_has(source->language, TYPE_FIRST);
    uint32_t name = introduced_name(definer, word);
    uint32_t next = name == NONE ? word + 1 : skip_angles(source, name + 1, definer->end);
    // In C, `struct s *p` only uses s.
    if (type_first && !token_is_in(source, next, " { : ; extends implements final "))
        return false;
    definer->names->shapes[definer->unit] = SHAPE_TYPE;
    if (name != NONE) {
        define_here(definer, name, SHAPE_TYPE);
        read_signature(definer, name);
    }
    if (token_is(source, word, "enum"))
        read_enumerators(definer, next);
    return name != NONE || type_first;
}

static void read_namespace(struct definer *definer, uint32_t word)
{
    if (is_name(definer->source, word + 1) && !token_is(definer->source, word - 1, "using"))
        define_here(definer, word + 1, SHAPE_NAMESPACE);
    definer->names->shapes[definer->unit] = SHAPE_NAMESPACE;
}

// Reads the definition that token i introduces, if it is a word such as `class`.
static bool read_introduced(struct definer *definer, uint32_t i)
{
    const struct source *source = definer->source;
    uint32_t name = introduced_name(definer, i);
    if (token_is(source, i, "impl")) {
        read_impl(definer, i);
    } else if (token_is(source, i, "crate") && token_is(source, i - 1, "extern") && name != NONE) {
        define_here(definer, name, SHAPE_PLAIN);
    } else if (token_is_in(source, i, " namespace mod ") ||
               (token_is(source, i, "extern") && token_is(source, i + 2, "{"))) {
        read_namespace(definer, i);
    } else if (token_is_in(source, i, type_words)) {
        return read_type(definer, i);
    } else if (language_has(source->language, TYPE_FIRST)) {
        return false;
    } else if (name != NONE && token_is_in(source, i, function_words)) {
        define_here(definer, name, SHAPE_FUNCTION);
        read_signature(definer, name);
    } else {
        bool is_value = token_is_in(source, i, value_words) &&
                        token_is_in(source, i, source->language->keywords) &&
                        (name != NONE || token_is_in(source, i + 1, " ( [ { "));
        if (is_value)
            read_pattern(definer, i + 1);
        return is_value;
    }
    return true;
}

// `int x, *y` or `void f(int z)`, from token i on.
static void read_declarators(struct definer *definer, uint32_t i, uint32_t end)
{
    const struct source *source = definer->source;
    bool declared = definer->names->shapes[definer->unit] == SHAPE_TYPE, in_value = false;
    for (uint32_t first = i; i < end;) {
        uint32_t name = last_of_path(definer, i);
        bool is_pointer = token_is(source, i, "(") && token_is(source, i + 1, "*") && i > first &&
                          token_is(source, i + 3, ")") && token_is(source, i + 4, "(");
        if (is_pointer && !in_value && is_name(source, i + 2)) {
            define_here(definer, i + 2, SHAPE_PLAIN);
            return;
        }
        if (!in_value && is_name(source, i) && token_is_in(source, name + 1, " ( = ; [ , : { ") &&
            (follows_type(source, i, first) ||
             (declared && token_is_in(source, i - 1, " , } * ")))) {
            enum unit_shape shape = definer->names->shapes[definer->unit];
            define_here(definer, name, token_is(source, name + 1, "(") ? SHAPE_FUNCTION : shape);
            if (token_is(source, name + 1, "(")) {
                read_signature(definer, name);
                return;
            }
            declared = true;
        }
        if (token_is_in(source, i, " = return . -> ") && !declared)
            return;
        in_value = token_is(source, i, "=") || (in_value && !token_is(source, i, ","));
        uint32_t after_angles = skip_angles(source, i, end);
        i = after_angles > i ? after_angles : token_after(source, i);
    }
}

// `x = ...`, `self.x = ...`, `x: ...`, a method without a keyword, or an enumerator.
static void read_bare(struct definer *definer)
{
    const struct source *source = definer->source;
    const struct unit *unit = &definer->units[definer->unit];
    uint32_t i = definer->first;
    while (token_is_in(source, i, " @ pub static async get set getter property ") &&
           token_kind(source, i + 1) != TOKEN_OPEN && i + 1 < definer->end)
        i++;
    if (token_kind(source, i) != TOKEN_WORD)
        return;
    uint32_t name = last_of_path(definer, i);
    bool in_type = definer->names->shapes[unit->parent] == SHAPE_TYPE;
    bool is_method = source->language->layout == LAYOUT_LINES && is_name(source, i) &&
                     token_is(source, i + 1, "(") &&
                     token_is(source, token_after(source, i + 1), "{");
    if (is_method) {
        define_here(definer, i, SHAPE_FUNCTION);
        read_signature(definer, i);
    } else if (in_type && source->language == &language_go) { // `a, b T`
        do
            define_here(definer, i, SHAPE_PLAIN);
        while (token_is(source, i + 1, ",") && (i += 2) < definer->end);
    } else if (unit->role == UNIT_ELEMENT ||
               token_is(source, definer->units[unit->parent].first, "enum")) {
        if (in_type ||
            (token_is_in(source, i + 1, " : , } = ") && source->language != &language_rust))
            define_here(definer, i, SHAPE_PLAIN);
    } else if (language_has(source->language, TYPE_FIRST) || !is_name(source, name)) {
        return;
    } else if (token_is_in(source, name + 1, " = := ")) {
        if (source->language != &language_rust &&
            (source->language->layout == LAYOUT_INDENTED || name > i || in_type ||
             token_is(source, name + 1, ":=")))
            define_by_assignment(definer, name);
    } else if (token_is(source, name + 1, ":") || (in_type && name + 1 == unit->end)) {
        define_by_assignment(definer, name);
    }
}

static void read_import(struct definer *definer)
{
    const struct source *source = definer->source;
    const struct outline *outline = definer->names->outline;
    uint32_t scope = definer->unit;
    while (definer->units[scope].is_import)
        scope = definer->units[scope].parent;
    if (!language_has(source->language, BINDING_IMPORTS) ||
        (token_is(source, definer->first, "from") &&
         definer->end < definer->units[definer->unit].end))
        return;
    const struct unit *unit = &definer->units[definer->unit];
    uint32_t path_end = definer->units[unit->parent + 1].first - 3;
    if (unit->role == UNIT_ELEMENT && token_is(source, unit->first, "self") &&
        is_name(source, path_end))
        define_in(definer, path_end, scope, false); // b in `use a::b::{self}`
    bool exports = token_is_in(source, definer->first, " pub export ");
    for_each_own_token(i, outline, definer->unit) if (is_name(source, i) &&
                                                      !token_is_in(source, i + 1, " :: as : "))
        define_in(definer, i, scope, exports);
}

static void read_lisp(struct definer *definer)
{
    const struct source *source = definer->source;
    struct bytes head = token_text(source, definer->first + 1);
    uint32_t name = definer->first + 2 + token_is(source, definer->first + 2, "(");
    if (head.size >= 3 && memcmp(head.data, "de", 2) == 0 && strchr("fc", head.data[2]) &&
        name < definer->end && token_kind(source, name) == TOKEN_WORD) {
        define_here(definer, name, SHAPE_FUNCTION);
    }
}

static void read_llvm(struct definer *definer)
{
    const struct source *source = definer->source;
    uint32_t i = definer->first + token_is(source, definer->first, "attributes");
    if (token_is_in(source, i + 1, " = : ")) {
        define_by_assignment(definer, i);
    } else if (token_is_in(source, i, " define declare ")) {
        while (i < definer->end && token_text(source, i).data[0] != '@')
            i++;
        if (i < definer->end) {
            define_here(definer, i, SHAPE_FUNCTION);
            read_signature(definer, i);
        }
    }
}

// `f = (x) => {` or `f: function (x) {`
static void read_function_value(struct definer *definer)
{
    const struct source *source = definer->source;
    for (uint32_t i = definer->first; i < definer->end; i = token_after(source, i)) {
        if (token_kind(source, i) != TOKEN_OPEN || !token_is(source, i, "(") ||
            !(token_is(source, i - 1, "function") ||
              token_is(source, token_after(source, i), "=>")))
            continue;
        definer->names->shapes[definer->unit] = SHAPE_FUNCTION;
        read_parameters(definer, i, source->tokens[i].partner);
    }
}

static void read_statement(struct definer *definer)
{
    const struct source *source = definer->source;
    bool type_first = language_has(source->language, TYPE_FIRST);
    uint32_t start = definer->first, end = definer->units[definer->unit].end;
    while (token_is(source, start, "template") && skip_angles(source, start + 1, end) > start + 1) {
        uint32_t after = skip_angles(source, start + 1, end);
        read_parameters(definer, start + 1, after - 1);
        start = after;
    }
    bool introduced = false;
    uint32_t i = start;
    for (; !introduced && i < definer->end && !token_is_in(source, i, " = { ");
         i = token_after(source, i))
        introduced = token_kind(source, i) == TOKEN_WORD && !token_is(source, i - 1, ".") &&
                     !token_is(source, i + 1, ".") && read_introduced(definer, i);
    if (type_first && definer->names->shapes[definer->unit] != SHAPE_NAMESPACE) {
        while (introduced && i < end && !token_is(source, i, "{"))
            i++;
        read_declarators(definer, introduced ? i : start, end);
    }
    if (!introduced && !definer->names->titles[definer->unit])
        read_bare(definer);
    if (source->language->layout == LAYOUT_LINES)
        read_function_value(definer);
}

static void read_unit(struct definer *definer)
{
    const struct source *source = definer->source;
    if (definer->units[definer->unit].is_import) {
        read_import(definer);
    } else if (source->tokens[definer->first].in_directive) {
        if (token_is(source, definer->first + 1, "define") && definer->first + 2 < definer->end)
            define_in(definer, definer->first + 2,
                      definer->names->outline->file_units[definer->units[definer->unit].file],
                      true);
    } else if (token_is(source, definer->first, "using") &&
               token_is(source, definer->end - 3, "::") &&
               !token_is(source, definer->first + 2, "=")) {
        define_here(definer, definer->end - 2, SHAPE_PLAIN);
    } else if (source->language->layout == LAYOUT_LISTS) {
        read_lisp(definer);
    } else if (language_has(source->language, SIGILS)) {
        read_llvm(definer);
    } else if (!language_has(source->language, DATA)) {
        read_statement(definer);
    }
}

struct names names_find(struct arena *arena, const struct outline *outline)
{
    const struct unit *units = outline->units.items;
    struct names names = {
        .outline = outline,
        .shapes = must(arena_array(arena, uint8_t, outline->units.count + 1)),
        .titles = must(arena_array(arena, uint64_t, outline->units.count + 1)),
        .defining = must(arena_array(arena, bool *, outline->tree->count + 1)),
    };
    for (uint32_t u = 0; u < outline->units.count; u++) {
        const struct source *source = unit_source(outline, u);
        uint32_t header_end = units[u].last_child == NONE ? units[u].end : units[u + 1].first;
        if (units[u].role == UNIT_FILE)
            names.defining[units[u].file] = must(arena_array(arena, bool, source->count + 1));
        else
            read_unit(&(struct definer){.arena = arena,
                                        .names = &names,
                                        .units = units,
                                        .source = source,
                                        .unit = u,
                                        .first = units[u].first,
                                        .end = header_end});
    }
    return names;
}
