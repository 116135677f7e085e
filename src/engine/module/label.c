#include "engine/module/label.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/module/names.h"

enum { MAX_NESTING = 32, SHORT_WIDTH = 56 };

static bool is_word_part(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c >= '0' && c <= '9') || c == '_' ||
           c & 0x80;
}

// The length of what must not be taken for brackets at `at`, such as "operator<<" or "->"; else 1.
static size_t token_length(const char *name, const char *at)
{
    static const char *const signs[] = {"()", "[]", "<=>", "<<", ">>", "->", "<", ">", ","};
    enum { WORD = sizeof "operator" - 1 };
    if (*at == 'o' && (at == name || !is_word_part(at[-1])) && text_starts_with(at, "operator"))
        for (size_t i = 0; i < COUNT(signs); i++)
            if (text_starts_with(at + WORD, signs[i]))
                return WORD + strlen(signs[i]);
    return at[0] == '-' && at[1] == '>' ? 2 : 1;
}

// The first of `stops` outside any brackets that open from `at` on; else the closing bracket of
// those that it is in, or the end.
static const char *find_outside_brackets(const char *at, const char *stop)
{
    const char *name = at;
    for (size_t depth = 0; *at; at += token_length(name, at)) {
        bool closes = strchr(">)]}", *at);
        if (depth == 0 && (closes || (stop && text_starts_with(at, stop))))
            break;
        depth += (strchr("<([{", *at) != NULL) - closes;
    }
    return at;
}

static const char *past_brackets(const char *open)
{
    const char *close = find_outside_brackets(open + 1, NULL);
    return close + (*close != '\0');
}

// The first of a name's parts, between its "::", that starts like one of these; or NULL.
static const char *find_part(const char *name, const char *const *starts)
{
    while (!text_starts_with_any(name, starts)) {
        name = find_outside_brackets(name, "::");
        if (*name != ':')
            return NULL;
        name += 2;
    }
    return name;
}

static const char *const rust_closures[] = {"{closure#", "{{closure}}", "{async_", NULL};

// The part of a name that comes before `part`, which may be NULL for the whole.
static const char *scope_before(struct arena *arena, const char *name, const char *part)
{
    return !part ? name
                 : arena_printf(arena, "%.*s", part > name ? (int)(part - name - 2) : 0, name);
}

// DWARF numbers an impl block, and only the symbol says which type it is of. The symbol in turn
// may not tell a closure from an async function's body.
static const char *rust_method(struct arena *arena, const char *function, const char *symbol)
{
    const char *method = name_of_symbol(arena, symbol);
    const char *closure = find_part(function, rust_closures);
    if (name_is_mangled(method))
        return NULL;
    method = scope_before(arena, method, find_part(method, rust_closures));
    return closure ? arena_printf(arena, "%s::%s", method, closure) : method;
}

// GCC gives no symbol to a lambda that only its own file can call.
static const char *local_lambda(struct arena *arena, struct die function)
{
    struct die scopes[MAX_NESTING];
    size_t count = die_ancestors(die_declaration(function), scopes, COUNT(scopes));
    unsigned tag = count ? die_tag(scopes[count - 1]) : 0;
    const char *class = count ? die_name(scopes[count - 1]) : NULL;
    if ((tag != DW_TAG_structure_type && tag != DW_TAG_class_type) ||
        (class && !text_starts_with(class, "<lambda") && !text_starts_with(class, "._anon")))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const char *home =
            die_tag(scopes[i]) == DW_TAG_subprogram ? name_of_die(arena, scopes[i]) : NULL;
        if (home && !text_starts_with(home, "operator()"))
            return arena_printf(arena, "lambda in %s", home);
    }
    return "lambda";
}

const char *label_of_call(struct arena *arena, const struct source_call *call)
{
    if (!call->scope_count)
        return NULL;
    if (text_starts_with(call->function, "operator()"))
        return local_lambda(arena, call->scopes[0]);
    const char *symbol =
        text_contains(call->function, "{impl#") ? die_linkage_name(call->scopes[0]) : NULL;
    return symbol ? rust_method(arena, call->function, symbol) : NULL;
}

// "f(int) const" is "f".
static const char *without_parameters(struct arena *arena, const char *name)
{
    const char *open = find_outside_brackets(name, "(");
    while (text_starts_with(open, "(anonymous namespace)"))
        open = find_outside_brackets(past_brackets(open), "(");
    return *open == '(' ? arena_printf(arena, "%.*s", (int)(open - name), name) : name;
}

static const char *by_where_it_is(struct arena *arena, const char *name)
{
    static const char *const lambdas[] = {"{lambda(", "$_", NULL};
    static const char *const calls[] = {"operator()", NULL};
    const char *part = strpbrk(name, "{$") ? find_part(name, lambdas) : NULL;
    if (part && find_part(part, calls))
        return part == name
                   ? "lambda"
                   : arena_printf(arena, "lambda in %s",
                                  without_parameters(arena, scope_before(arena, name, part)));
    part = strchr(name, '{') ? find_part(name, rust_closures) : NULL;
    if (!part || part == name)
        return name;
    const char *home = scope_before(arena, name, part);
    if (text_starts_with(part, "{async_fn") &&
        !(part = find_part(past_brackets(part), rust_closures)))
        return home;
    return arena_printf(arena, "%s in %s",
                        text_starts_with(part, "{async_block") ? "async block" : "closure", home);
}

// What says nothing that a reader would miss. Returns how much of `at` it stands for, or 0.
static size_t put_without_noise(struct writer *w, const char *at)
{
    static const char *const defaults[] = {
        ", std::allocator<", ", std::char_traits<",    ", std::less<",           ", std::hash<",
        ", std::equal_to<",  ", std::default_delete<", ", alloc::alloc::Global", NULL};
    static const char *const spellings[][2] = {
        {"std::basic_string<char>", "std::string"},
        {"std::basic_string_view<char>", "std::string_view"},
        {"std::basic_ostream<char>", "std::ostream"},
        {"std::basic_istream<char>", "std::istream"},
    };
    if (*at == ',' && text_starts_with_any(at, defaults))
        return (size_t)(find_outside_brackets(at + 1, ",") - at);
    if (at[0] == ' ' && at[1] == '>')
        return 1;
    for (size_t i = 0; *at == '>' && i < COUNT(spellings); i++) {
        size_t size = strlen(spellings[i][0]) - 1;
        if (w->length >= size && memcmp(w->data + w->length - size, spellings[i][0], size) == 0) {
            w->length -= size;
            writer_puts(w, spellings[i][1]);
            return 1;
        }
    }
    return 0;
}

static const char *without_inline_namespaces(struct arena *arena, const char *name)
{
    static const char *const hidden[] = {
        "(anonymous namespace)::", "__cxx11::", "__1::", "__ndk1::", "_V2::"};
    struct writer w = writer_to_arena(arena);
    for (const char *at = name; *at;) {
        size_t size = text_starts_with(at, "[abi:") ? (size_t)(past_brackets(at) - at) : 0;
        for (size_t i = 0; i < COUNT(hidden) && (at == name || !is_word_part(at[-1])); i++)
            size = text_starts_with(at, hidden[i]) ? strlen(hidden[i]) : size;
        writer_put(&w, at, !size);
        at += size ?: 1;
    }
    return writer_text(&w);
}

static const char *without_noise(struct arena *arena, const char *name)
{
    struct writer w = writer_to_arena(arena);
    for (const char *at = without_inline_namespaces(arena, name); *at;) {
        size_t size = put_without_noise(&w, at);
        writer_put(&w, at, !size);
        at += size ?: 1;
    }
    return writer_text(&w);
}

// Rust's "<a::Ledger as b::Audit>::audit" is "<Ledger as Audit>::audit".
static const char *without_paths_of_type(struct arena *arena, const char *name)
{
    const char *open = strchr(name, '<');
    if (!open || (open > name && open[-1] != ' ' && !text_starts_with(open, "<impl ")))
        return name;
    const char *end = past_brackets(open);
    if (!text_starts_with(end, "::"))
        return name;
    struct writer w = writer_to_arena(arena);
    writer_put(&w, name, (size_t)(open - name));
    for (const char *at = open; at < end;) {
        size_t size = 0;
        while (is_word_part(at[size]))
            size++;
        bool is_module = size && text_starts_with(at + size, "::");
        writer_put(&w, at, is_module ? 0 : size ?: 1);
        at += is_module ? size + 2 : size ?: 1;
    }
    writer_puts(&w, end);
    return writer_text(&w);
}

// Arguments follow a name. Other angle brackets, as in Mono's "Spool/<Flush>c__async0", are a name.
static bool opens_arguments(const char *name, const char *at)
{
    return *at == '<' && at > name &&
           (is_word_part(at[-1]) || at[-1] == ')' || at[-1] == ']' || at[-1] == '}' ||
            (at[-1] == ':' && !text_starts_with(at, "<impl ") && at > name + 1 && at[-2] == ':'));
}

// Lists of arguments that lie within `kept_levels` others become `stand_in`.
static const char *cut_arguments(struct arena *arena, const char *name, size_t kept_levels,
                                 const char *stand_in)
{
    struct writer w = writer_to_arena(arena);
    size_t depth = 0;
    for (const char *at = name, *next; *at; at = next) {
        next = at + token_length(name, at);
        if (opens_arguments(name, at) && depth == kept_levels) {
            next = past_brackets(at);
            if (next[-1] != '>')
                return name;
            w.length -= at[-1] == ':' && w.length > 2 ? 2 : 0; // Rust's "sum::<u32>"
            writer_puts(&w, stand_in);
            continue;
        }
        depth += opens_arguments(name, at);
        depth -= *at == '>' && depth;
        writer_put(&w, at, (size_t)(next - at));
    }
    return writer_text(&w);
}

const char *label_of_name(struct arena *arena, const char *name, enum label_length length)
{
    name = by_where_it_is(arena, name);
    if (length == LABEL_WHOLE || !strpbrk(name, "<(:["))
        return name;
    name = without_paths_of_type(arena, without_noise(arena, name));
    if (length == LABEL_BARE)
        return cut_arguments(arena, name, 0, "");
    const char *cut = name;
    for (size_t levels = 2; levels-- > 0 && strlen(cut) > SHORT_WIDTH;)
        cut = cut_arguments(arena, name, levels, "<…>");
    return cut;
}
