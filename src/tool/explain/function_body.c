#include "tool/explain/function_body.h"

#include "engine/module/names.h"
#include "tool/explain/root_cause.h"
#include "tool/explain/source_search.h"
#include "tool/support/must.h"

#include <ctype.h>

enum { SOURCE_LIMIT = 4 << 20, NESTING_LIMIT = 64 };

struct body_parser {
    struct bytes rest, token; // the token is empty at the end, and after a failure
    struct bytes before[2];   // the last token, and the one before that
    unsigned line, nesting;
    bool has_failed, has_default, has_zero, returns_variable;
    struct function_body body;
};

static bool is_name_part(uint8_t c)
{
    return isalnum(c) || c == '_' || c >= 0x80;
}

static struct bytes take(struct body_parser *p, size_t size)
{
    struct bytes taken = bytes_clip(p->rest, 0, size);
    for (size_t i = 0; i < taken.size; i++)
        p->line += taken.data[i] == '\n';
    p->rest = bytes_clip(p->rest, taken.size, UINT64_MAX);
    return taken;
}

// The size of the rest, up to and with the first `end` that is not escaped.
static size_t size_through(struct bytes rest, size_t from, const char *end, bool has_escapes)
{
    while (from < rest.size && !bytes_match(rest, from, end))
        from += 1 + (has_escapes && rest.data[from] == '\\');
    return from + strlen(end);
}

static void skip_blanks(struct body_parser *p)
{
    while (p->rest.size) {
        p->has_failed |= bytes_match(p->rest, 0, "#if") || bytes_match(p->rest, 0, "#el");
        if (isspace(p->rest.data[0]))
            take(p, 1);
        else if (p->rest.data[0] == '#' || bytes_match(p->rest, 0, "//"))
            take(p, size_through(p->rest, 1, "\n", true));
        else if (bytes_match(p->rest, 0, "/*"))
            take(p, size_through(p->rest, 2, "*/", false));
        else
            break;
    }
}

static bool is_token(struct bytes token, const char *text)
{
    return token.size == strlen(text) && bytes_match(token, 0, text);
}

static bool is_at(const struct body_parser *p, const char *text)
{
    return is_token(p->token, text);
}

static bool is_macro(struct bytes name)
{
    for (size_t i = 0; i < name.size; i++)
        if (islower(name.data[i]))
            return false;
    return name.size > 1 && isupper(name.data[0]);
}

static bool was(const struct body_parser *p, size_t back, const char *text)
{
    return is_token(p->before[back], text);
}

static void note_null(struct body_parser *p)
{
    struct function_body *body = &p->body;
    bool is_named = is_at(p, "NULL") || is_at(p, "nullptr");
    bool is_tested = was(p, 0, "=") && (was(p, 1, "=") || was(p, 1, "!"));
    bool is_chosen = was(p, 0, "?") || was(p, 0, ":") || was(p, 0, ")");
    bool is_taken = is_chosen || was(p, 0, "return") || (was(p, 0, "=") && !is_tested);
    if (was(p, 0, "return") && (is_named || is_at(p, "0")) &&
        body->null_return_count < MOST_NULL_RETURNS) {
        body->null_returns[body->null_return_count++] = p->line;
    } else if (is_at(p, "0")) {
        p->has_zero |= !is_tested;
        body->has_other_null |= is_chosen || was(p, 0, "return");
    } else {
        bool is_empty = (is_at(p, "}") && was(p, 0, "{")) || (is_at(p, ")") && was(p, 0, "("));
        p->has_zero |= is_empty;
        body->has_other_null |= (is_named && !is_tested) || (is_taken && is_macro(p->token)) ||
                                (is_empty && was(p, 1, "return")) ||
                                (is_at(p, "(") && is_macro(p->before[0]));
        p->returns_variable |= was(p, 1, "return") && (is_at(p, ";") || is_at(p, ".")) &&
                               !was(p, 0, "NULL") && !was(p, 0, "nullptr") && !was(p, 0, "0");
    }
}

static void advance(struct body_parser *p)
{
    p->before[1] = p->before[0];
    p->before[0] = p->token;
    skip_blanks(p);
    p->has_failed |= bytes_match(p->rest, 0, "R\"");
    uint8_t first = p->rest.size ? p->rest.data[0] : 0;
    size_t size = bytes_match(p->rest, 0, "::") ? 2 : 1;
    if (first == '"' || first == '\'')
        size = size_through(p->rest, 1, first == '"' ? "\"" : "'", true);
    while (is_name_part(first) && size < p->rest.size &&
           (is_name_part(p->rest.data[size]) || (isdigit(first) && p->rest.data[size] == '\'')))
        size++;
    p->token = take(p, p->has_failed ? 0 : size);
    p->body.has_return |= is_at(p, "return");
    note_null(p);
}

static bool accept(struct body_parser *p, const char *text)
{
    bool is_there = is_at(p, text);
    if (is_there)
        advance(p);
    return is_there;
}

// Moves past a token, or past all that a bracket holds.
static void skip_item(struct body_parser *p)
{
    long depth = 0;
    do {
        depth += is_at(p, "(") + is_at(p, "{") - is_at(p, ")") - is_at(p, "}");
        advance(p);
    } while (depth > 0 && p->token.size);
}

// Takes the parentheses of a loop, and returns whether their test can fail.
static bool loop_has_test(struct body_parser *p, bool is_for)
{
    size_t part = 0, tokens = 0;
    bool is_true = false;
    for (accept(p, "("); p->token.size && !is_at(p, ")"); skip_item(p)) {
        part += is_at(p, ";");
        if (!is_at(p, ";") && part == (is_for ? 1 : 0)) {
            is_true = is_at(p, "true") || is_at(p, "1") || is_at(p, "TRUE");
            tokens += !is_at(p, "!");
        }
    }
    advance(p);
    bool is_range = is_for && part == 0;
    p->body.tests_a_flag = !is_for && tokens == 1;
    return is_range || tokens > 1 || (tokens == 1 && !is_true);
}

// A macro may hold anything, and these words name functions that do not return.
static bool may_not_return(struct bytes name)
{
    static const char *const words[] = {"abort", "exit",  "unreachable", "trap",      "assert",
                                        "die",   "fatal", "panic",       "terminate", "throw",
                                        "fail",  "jmp",   "co_return",   NULL};
    char lower[64] = "";
    bool may_leave = is_macro(name);
    for (size_t i = 0; i < name.size && i + 1 < sizeof lower; i++)
        lower[i] = (char)tolower(name.data[i]);
    for (const char *const *word = words; *word && is_name_part(name.data[0]); word++)
        may_leave |= strstr(lower, *word) != NULL;
    return may_leave;
}

static bool statement(struct body_parser *p);

static bool block(struct body_parser *p, unsigned *last_line)
{
    bool runs_on = true;
    while (p->token.size && !is_at(p, "}")) {
        if (accept(p, ";"))
            continue;
        *last_line = p->line;
        runs_on = statement(p);
    }
    return runs_on;
}

static bool loop(struct body_parser *p)
{
    bool is_for = is_at(p, "for"), is_do = is_at(p, "do");
    advance(p);
    if (is_do) {
        statement(p);
        accept(p, "while");
    }
    bool has_test = loop_has_test(p, is_for), tests_a_flag = p->body.tests_a_flag;
    statement(p);
    p->body.tests_a_flag = tests_a_flag;
    return p->body.ends_with_loop = has_test;
}

static bool choice(struct body_parser *p)
{
    bool is_try = is_at(p, "try"), is_switch = is_at(p, "switch");
    advance(p);
    accept(p, "constexpr");
    if (!is_try)
        skip_item(p);
    p->has_default &= !is_switch;
    bool runs_on = statement(p);
    if (is_switch)
        return runs_on || !p->has_default;
    if (!is_try)
        return !accept(p, "else") || statement(p) || runs_on;
    while (accept(p, "catch")) {
        skip_item(p);
        runs_on |= statement(p);
    }
    return runs_on;
}

// Takes one, and returns whether control can reach what follows it.
static bool statement(struct body_parser *p)
{
    bool runs_on = true;
    unsigned line;
    if (++p->nesting > NESTING_LIMIT) {
        p->has_failed = true;
        advance(p);
    }
    while (is_at(p, "case") || is_at(p, "default"))
        for (p->has_default |= is_at(p, "default"); p->token.size && !accept(p, ":");)
            advance(p);
    p->body.ends_with_loop = false;
    if (accept(p, "{")) {
        runs_on = block(p, &line);
        advance(p);
    } else if (is_at(p, "for") || is_at(p, "while") || is_at(p, "do")) {
        runs_on = loop(p);
    } else if (is_at(p, "if") || is_at(p, "switch") || is_at(p, "try")) {
        runs_on = choice(p);
    } else {
        for (; p->token.size && !is_at(p, "}") && !accept(p, ";"); skip_item(p))
            runs_on &= !is_at(p, "return") && !is_at(p, "goto") && !may_not_return(p->token);
    }
    p->nesting--;
    return runs_on;
}

bool function_body_parse(struct bytes source, unsigned line, const char *name,
                         struct function_body *out)
{
    struct body_parser p = {.rest = source, .line = 1};
    while (p.line < line && p.rest.size)
        take(&p, size_through(p.rest, 0, "\n", false));
    do
        advance(&p);
    while (p.token.size && p.line == line && !is_at(&p, name));
    if (p.line != line)
        return false;
    while (p.token.size && !is_at(&p, "{") && !is_at(&p, ";"))
        skip_item(&p);
    p.body = (struct function_body){0};
    p.has_zero = p.returns_variable = false;
    if (!accept(&p, "{"))
        return false;
    p.body.can_run_off = block(&p, &p.body.last_statement_line);
    p.body.closing_line = p.line;
    p.body.has_other_null |= p.has_zero && p.returns_variable;
    *out = p.body;
    return is_at(&p, "}");
}

bool function_body_read(struct analysis *a, struct die function, uint64_t address,
                        struct function_body *out)
{
    const char *name = die_name(function);
    struct source_call start = {.function = name_of_die(a->space->arena, function),
                                .position = dwarf_declared_position(function)};
    const struct source_file *file = name ? source_search_call(a, &start, address) : NULL;
    if (!file || file->text.size > SOURCE_LIMIT)
        return false;
    size_t size = 0;
    while (is_name_part((uint8_t)name[size]))
        size++;
    name = must(arena_strndup(a->space->arena, name, size));
    return function_body_parse(file->text, start.position.line, name, out);
}
