#include "tool/commands/reduce/text/statement.h"

enum { MAX_ANGLED_TOKENS = 400 };

// A comparison has a space on each side.
static bool opens_angles(const struct source *source, uint32_t i)
{
    if (!token_is(source, i, "<") || i == 0 || i + 1 >= source->count)
        return false;
    const struct token *token = &source->tokens[i];
    return token[-1].end == token->start || token_is(source, i - 1, "template") ||
           (token[-1].kind == TOKEN_WORD && token->end == token[1].start);
}

uint32_t skip_angles(const struct source *source, uint32_t i, uint32_t end)
{
    if (source->language->layout == LAYOUT_INDENTED || !opens_angles(source, i))
        return i;
    unsigned depth = 0;
    for (uint32_t j = i, seen = 0; j < end && seen < MAX_ANGLED_TOKENS;
         j = token_after(source, j), seen++) {
        if (token_is_in(source, j, " ; => ") ||
            (token_is(source, j, "{") && !token_is_in(source, token_after(source, j), " > , ")))
            break;
        depth += opens_angles(source, j) - token_is(source, j, ">");
        if (depth == 0)
            return j + 1;
    }
    return i;
}

bool line_continues(const struct source *source, uint32_t i)
{
    if (language_has(source->language, SIGILS))
        return token_is_in(source, i, " to cleanup catch filter ");
    if (language_has(source->language, COMMANDS))
        return token_is_in(source, i - 1, " && || | ");
    return token_is_in(source, i - 1, " , && || + = => ") ||
           token_is_in(source, i, " . && || ? { ");
}

bool starts_clause(const struct source *source, uint32_t i)
{
    return token_is_in(source, i,
                       " else elsif elif elseif when in rescue ensure except finally "
                       "catch then do ");
}

static uint32_t list_form_end(const struct source *source, uint32_t first, uint32_t end)
{
    uint32_t i = first;
    while (i + 1 < end && source->tokens[i].end == source->tokens[i + 1].start &&
           token_kind(source, i) != TOKEN_OPEN)
        i++;
    return token_after(source, i);
}

static bool is_decorator(const struct source *source, uint32_t line)
{
    return token_is(source, line, "@") &&
           (language_has(source->language, DECORATORS) || token_is(source, line + 1, "["));
}

static uint32_t indented_end(const struct source *source, uint32_t first, uint32_t end)
{
    uint16_t indent = source->tokens[first].indent;
    uint32_t line = first, i = token_after(source, first);
    bool closed = false;
    for (; i < end; i = token_after(source, i)) {
        uint32_t closer = source->tokens[line].partner;
        if (token_kind(source, line) == TOKEN_WORD && closer < end && closer >= i) {
            line = i = closer;
            closed = true;
            continue;
        }
        if (!source->tokens[i].starts_line || line_continues(source, i))
            continue;
        if (closed || source->tokens[i].indent < indent)
            break;
        if (source->tokens[i].indent > indent)
            continue;
        closed = closes_block(source, i);
        if (!closed && !starts_clause(source, i) && !is_decorator(source, line))
            break;
        line = i;
    }
    return i;
}

bool opens_requirements(const struct source *source, uint32_t open)
{
    uint32_t before = open - 1;
    if (token_is(source, before, ")") && token_kind(source, before) == TOKEN_CLOSE)
        before = source->tokens[before].partner - 1;
    return token_is(source, before, "requires") &&
           token_is_in(source, before - 1, " requires && || = ! ( return constexpr ");
}

// In C, declarators may follow the block of a `struct`, but not that of a function.
static bool opens_c_class(const struct source *source, uint32_t first, uint32_t open)
{
    bool has_key = false;
    for (uint32_t i = first; i < open && language_has(source->language, PREPROCESSOR);
         i = max_u64(token_after(source, i), skip_angles(source, i, open))) {
        // Only a statement's first block is a class's, so one of many blocks is not read for each.
        if (token_is(source, i, "{") || token_is(source, i, "}") ||
            (token_is(source, i, "(") &&
             !token_is_in(source, i - 1, " __attribute__ alignas decltype ")))
            return false;
        has_key |= token_is_in(source, i, " class struct union enum ");
    }
    return has_key;
}

// Whether a block in braces that ends before token i is the end of its statement.
static bool block_ends_statement(const struct source *source, uint32_t first, uint32_t i)
{
    uint32_t open =
        token_kind(source, i - 1) == TOKEN_CLOSE ? source->tokens[i - 1].partner : i - 1;
    if (token_is_in(source, i, " else catch finally ") || opens_requirements(source, open) ||
        opens_c_class(source, first, open) ||
        (token_is(source, i, "while") && token_is(source, first, "do")))
        return false;
    if (token_starts_line(source, i))
        return !token_is_in(source, i, " ; , . ? : { = && || ") &&
               !token_is(source, first, "typedef");
    return token_kind(source, i) == TOKEN_WORD && !token_is_in(source, i, " from as ") &&
           !token_is_in(source, first, " typedef struct union enum static const ") &&
           !token_is_in(source, i + 1, " ; , [ ");
}

static bool line_ends_statement(const struct source *source, uint32_t first, uint32_t i)
{
    if (token_is(source, i - 1, ":") &&
        (i == first + 2 || token_is_in(source, first, " case default ")))
        return true;
    if (source->language->layout != LAYOUT_LINES)
        return false;
    return source->tokens[i].indent <= source->tokens[first].indent && !line_continues(source, i) &&
           !starts_clause(source, i) &&
           !(is_decorator(source, first) && next_line(source, first) == i);
}

static uint32_t braced_end(const struct source *source, uint32_t first, uint32_t end)
{
    if (source->tokens[first].in_directive)
        return min_u64(next_line(source, first), end);
    if (token_is_in(source, first, " public private protected ") &&
        token_is(source, first + 1, ":"))
        return min_u64(first + 2, end);
    uint32_t i = token_after(source, first);
    for (; i < end; i = token_after(source, i)) {
        if (source->tokens[i - 1].in_directive)
            continue;
        if (token_is(source, i - 1, ";") ? !token_is(source, i, "else")
            : token_is(source, i - 1, "}")
                ? block_ends_statement(source, first, i)
                : source->tokens[i].starts_line && line_ends_statement(source, first, i))
            break;
    }
    return i;
}

uint32_t statement_end(const struct source *source, uint32_t first, uint32_t end)
{
    switch (source->language->layout) {
    case LAYOUT_INDENTED:
        return indented_end(source, first, end);
    case LAYOUT_LISTS:
        return list_form_end(source, first, end);
    default:
        return braced_end(source, first, end);
    }
}

uint32_t element_end(const struct source *source, uint32_t first, uint32_t end)
{
    for (uint32_t i = first; i < end;) {
        if (token_is(source, i, ","))
            return i + 1;
        uint32_t after_angles = skip_angles(source, i, end);
        i = after_angles > i ? after_angles : token_after(source, i);
        // A match arm or a method needs no comma after its block.
        if (token_is(source, i - 1, "}") && token_starts_line(source, i) &&
            block_ends_statement(source, first, i))
            return i;
    }
    return end;
}
