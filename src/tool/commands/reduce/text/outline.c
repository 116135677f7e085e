#include "tool/commands/reduce/text/outline.h"

#include "tool/commands/reduce/text/statement.h"
#include "tool/support/must.h"

// A group on one line is split only if it is longer than this, as in minified text.
enum { LONG_GROUP = 160 };

struct parser {
    struct arena *arena;
    struct outline *outline;
    const struct source *source;
    uint32_t file;
    unsigned depth;
};

static void parse_inside(struct parser *parser, uint32_t unit, uint32_t first, uint32_t end);

static struct unit *unit_at(const struct parser *parser, uint32_t unit)
{
    return &parser->outline->units.items[unit];
}

static bool looks_like_import(const struct source *source, uint32_t first, uint32_t end)
{
    const char *words = source->language->import_words;
    uint32_t i = first + token_is_in(source, first, " # ( pub ");
    if (token_is(source, first, "pub") && token_is(source, i, "("))
        i = token_after(source, i);
    if (token_is_in(source, i, words))
        return !token_is(source, i, "mod") || token_is(source, end - 1, ";");
    if (!language_has(source->language, BINDING_IMPORTS))
        return false;
    // `const x = require("y")` and `export ... from "y"`
    for (; i + 1 < end; i = token_after(source, i))
        if (token_is_in(source, i, " require from ") && token_is_in(source, i, words) &&
            token_kind(source, i + 1 + token_is(source, i + 1, "(")) == TOKEN_STRING)
            return token_is_in(source, first, " const let var local export ");
    return false;
}

static void add_unit(struct parser *parser, enum unit_role role, uint32_t parent, uint32_t first,
                     uint32_t end)
{
    uint32_t unit = parser->outline->units.count;
    must_push(parser->arena, &parser->outline->units,
              (struct unit){
                  .role = role,
                  .file = parser->file,
                  .parent = parent,
                  .last_child = NONE,
                  .first = first,
                  .end = end,
                  .is_import = role == UNIT_ELEMENT ? unit_at(parser, parent)->is_import
                                                    : looks_like_import(parser->source, first, end),
              });
    unit_at(parser, parent)->last_child = unit;
    for (uint32_t i = first; i < end; i++)
        parser->outline->owners[parser->file][i] = unit;
    if (parser->depth < MAX_NESTING && !parser->source->tokens[first].in_directive) {
        parser->depth++;
        parse_inside(parser, unit, first, end);
        parser->depth--;
    }
    unit_at(parser, unit)->after = parser->outline->units.count;
}

// Whether the last statement of a block gives its value, or ends it, and so cannot simply go.
static bool is_result(const struct source *source, const struct unit *last)
{
    if (language_has(source->language, SIGILS))
        return token_is_in(source, last->first, " ret br switch resume indirectbr ");
    return !token_is(source, last->end - 1, ";") &&
           !token_is_in(source, last->first,
                        " fn pub impl struct enum trait mod for while const unsafe macro_rules # ");
}

static void parse_items(struct parser *parser, enum unit_role role, uint32_t parent, uint32_t first,
                        uint32_t end)
{
    const struct source *source = parser->source;
    for (uint32_t i = first, next; i < end; i = next) {
        if (source->tokens[i].in_conditional) {
            next = next_line(source, i);
            continue;
        }
        next = role == UNIT_ELEMENT && !source->tokens[i].in_directive
                   ? element_end(source, i, end)
                   : statement_end(source, i, end);
        next = min_u64(next, end);
        uint32_t unit = parser->outline->units.count;
        add_unit(parser, role, parent, i, next);
        bool may_be_result = role == UNIT_STATEMENT && unit_at(parser, parent)->role != UNIT_FILE &&
                             (next == end || language_has(source->language, SIGILS));
        if (may_be_result && source->language->missing_value &&
            is_result(source, unit_at(parser, unit)))
            unit_at(parser, unit)->stand_in = source->language->missing_value;
    }
}

static bool holds_elements(const struct source *source, uint32_t open, bool one_line)
{
    if (!token_is(source, open, "{") || language_has(source->language, DATA) ||
        source->language->empty_block)
        return true;
    bool commas = false;
    for (uint32_t i = open + 1, end = source->tokens[open].partner; i < end;) {
        if (token_is(source, i, ";"))
            return false;
        commas |= token_is(source, i, ",") && (one_line || token_starts_line(source, i + 1));
        uint32_t after_angles = skip_angles(source, i, end);
        i = after_angles > i ? after_angles : token_after(source, i);
    }
    return commas;
}

// In Lisp, the forms that start a line, or all the inner lists of a long line.
static void parse_list(struct parser *parser, uint32_t unit, uint32_t open, bool one_line)
{
    const struct source *source = parser->source;
    for (uint32_t i = open + 1, end = source->tokens[open].partner, next; i < end; i = next) {
        next = statement_end(source, i, end);
        if (source->tokens[i].starts_line || (one_line && i > open + 1))
            add_unit(parser, UNIT_STATEMENT, unit, i, next);
        else
            parse_inside(parser, unit, i, next);
    }
}

// Skips a block's parameters, as in `{ |a, b|`.
static uint32_t body_start(const struct source *source, uint32_t open)
{
    if (!language_has(source->language, CLOSING_WORDS) || !token_is(source, open + 1, "|"))
        return open + 1;
    return min_u64(next_line(source, open), source->tokens[open].partner);
}

static void parse_group(struct parser *parser, uint32_t unit, uint32_t open)
{
    const struct source *source = parser->source;
    uint32_t close = source->tokens[open].partner;
    uint32_t size = source->tokens[close].start - source->tokens[open].start;
    bool one_line = !memchr(token_text(source, open).data, '\n', size);
    bool is_import = unit_at(parser, unit)->is_import && !token_is(source, open - 1, "require") &&
                     source->language != &language_go;
    bool is_large = !one_line || size > LONG_GROUP;
    uint32_t last = close - 1 - token_is(source, close - 1, "}"); // as in `{ f() { g(); } }`
    bool splits = language_has(source->language, DATA) || is_import ||
                  (!token_is(source, open, "(") && (is_large || token_is(source, last, ";")));
    if (source->language->layout == LAYOUT_LISTS) {
        if (is_large)
            parse_list(parser, unit, open, one_line);
    } else if (splits && !opens_requirements(source, open)) {
        bool elements = is_import || holds_elements(source, open, one_line);
        parse_items(parser, elements ? UNIT_ELEMENT : UNIT_STATEMENT, unit,
                    body_start(source, open), close);
    } else {
        for (uint32_t i = open + 1; i < close; i = token_after(source, i))
            if (token_kind(source, i) == TOKEN_OPEN)
                parse_group(parser, unit, i);
    }
}

// The first line from i on that is no deeper than the header, or the end.
static uint32_t indented_body_end(const struct source *source, uint32_t header, uint32_t i,
                                  uint32_t end)
{
    while (i < end && !(source->tokens[i].starts_line &&
                        source->tokens[i].indent <= source->tokens[header].indent &&
                        !line_continues(source, i)))
        i = token_after(source, i);
    return min_u64(i, end);
}

// Parses what starts on the line at i, if it is a body or a clause. Returns what follows it, or i.
static uint32_t parse_block(struct parser *parser, uint32_t unit, uint32_t header, uint32_t i,
                            uint32_t end)
{
    const struct source *source = parser->source;
    uint32_t next = i, closer = source->tokens[header].partner;
    if (source->tokens[i].indent > source->tokens[header].indent) {
        next = indented_body_end(source, header, i, end);
        parse_items(parser, UNIT_STATEMENT, unit, i, next);
    } else if (token_is_in(source, i, " else elsif elif elseif when rescue ensure ")) {
        next = indented_body_end(source, header, i + 1, end);
        add_unit(parser, UNIT_CLAUSE, unit, i, next);
    } else if (token_kind(source, header) == TOKEN_WORD && closer > i && closer < end &&
               !starts_clause(source, i)) {
        next = closer;
        parse_items(parser, UNIT_STATEMENT, unit, i, next);
    }
    return next;
}

static void parse_inside(struct parser *parser, uint32_t unit, uint32_t first, uint32_t end)
{
    const struct source *source = parser->source;
    bool indented = source->language->layout == LAYOUT_INDENTED;
    for (uint32_t i = first, next; i < end; i = next) {
        next = i;
        if (indented && i > first && source->tokens[i].starts_line && !line_continues(source, i))
            next = parse_block(parser, unit, first, i, end);
        if (next > i)
            continue;
        next = token_after(source, i);
        if (token_kind(source, i) == TOKEN_OPEN) {
            parse_group(parser, unit, i);
        } else if (token_is(source, first, "from") && token_is(source, i, "import") &&
                   token_kind(source, next) == TOKEN_WORD) {
            parse_items(parser, UNIT_ELEMENT, unit, next, end);
            return;
        }
    }
}

static void parse_file(struct parser *parser)
{
    const struct source *source = parser->source;
    struct outline *outline = parser->outline;
    uint32_t unit = outline->units.count;
    uint32_t *owners = must(arena_array(parser->arena, uint32_t, source->count + 1));
    outline->owners[parser->file] = owners;
    outline->file_units[parser->file] = unit;
    must_push(parser->arena, &outline->units,
              (struct unit){.role = UNIT_FILE,
                            .file = parser->file,
                            .parent = NONE,
                            .last_child = NONE,
                            .end = source->count});
    parse_items(parser, UNIT_STATEMENT, unit, 0, source->count);
    unit_at(parser, unit)->after = outline->units.count;
    // An #if need not nest with the brackets, so it is the file's, and goes when it is empty.
    for (uint32_t i = 0; i < source->count; i++)
        if (source->tokens[i].in_conditional)
            owners[i] = unit;
}

struct outline outline_read(struct arena *arena, const struct file_tree *tree)
{
    struct outline outline = {
        .tree = tree,
        .sources = sources_read(arena, tree),
        .owners = must(arena_array(arena, uint32_t *, tree->count + 1)),
        .file_units = must(arena_array(arena, uint32_t, tree->count + 1)),
    };
    for (uint32_t file = 0; file < tree->count; file++)
        parse_file(&(struct parser){
            .arena = arena, .outline = &outline, .source = &outline.sources[file], .file = file});
    return outline;
}
