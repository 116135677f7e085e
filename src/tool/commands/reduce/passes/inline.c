/* Puts what a macro, an alias, a variable or a short function stands for in the place of its uses,
 * and deletes its definition. */
#include "tool/commands/reduce/passes/rewrite.h"

#include "engine/base/writer.h"
#include "tool/commands/reduce/text/statement.h"

enum { MAX_USES = 40 };

struct inlinable {
    const struct source *source;
    uint32_t unit, name;
    const char *bracket; // that opens a use's arguments; NULL if it takes none
    range_list parameters;
    struct text_range body;
    bool is_macro;
    bool is_block; // its body is statements, so only a call that is a statement can take it
};

static struct text_range without_semicolon(const struct source *source, uint32_t first,
                                           uint32_t end)
{
    return (struct text_range){first, end - token_is(source, end - 1, ";")};
}

static void read_macro(struct rewriter *rewriter, struct inlinable *it, uint32_t end)
{
    const struct source *source = it->source;
    uint32_t open = it->name + 1;
    it->is_macro = true;
    it->body = (struct text_range){open, end};
    if (open < end && token_kind(source, open) == TOKEN_OPEN && token_is(source, open, "(") &&
        source->tokens[it->name].end == source->tokens[open].start) {
        it->bracket = "(";
        it->parameters = list_items(rewriter->arena, source, open, source->tokens[open].partner);
        it->body.start = token_after(source, open);
    }
}

static bool read_function(struct rewriter *rewriter, struct inlinable *it, const struct unit *unit)
{
    const struct source *source = it->source;
    uint32_t open = skip_angles(source, it->name + 1, unit->end);
    bool has_parameters = token_kind(source, open) == TOKEN_OPEN && token_is(source, open, "(");
    if (has_parameters) {
        it->bracket = "(";
        it->parameters = list_items(rewriter->arena, source, open, source->tokens[open].partner);
        it->parameters.count -=
            token_is(source, open + 1, "void") && token_is(source, open + 2, ")");
    }
    if (unit->last_child != NONE) {
        it->body =
            (struct text_range){unit[1].first, rewriter->outline.units.items[unit->last_child].end};
        it->is_block = unit->last_child != it->unit + 1;
    } else if (token_kind(source, unit->end - 1) == TOKEN_CLOSE &&
               token_is(source, unit->end - 1, "}")) {
        it->body = (struct text_range){source->tokens[unit->end - 1].partner + 1, unit->end - 1};
    }
    if (it->body.start >= it->body.end)
        return false;
    if (!it->is_block)
        it->body = without_semicolon(
            source, it->body.start + token_is(source, it->body.start, "return"), it->body.end);
    bool is_one_line = next_line(source, it->body.start) >= it->body.end;
    return source->language->layout == LAYOUT_SEMICOLONS || is_one_line;
}

// `typedef BODY name;`, or anything like `name<T>: type = BODY`.
static bool read_alias(struct rewriter *rewriter, struct inlinable *it, const struct unit *unit)
{
    const struct source *source = it->source;
    const struct declaration *declaration = &rewriter->declarations[it->unit];
    if (token_is(source, declaration->start, "typedef")) {
        it->body = (struct text_range){declaration->start + 1, it->name};
        return token_is(source, it->name + 1, ";") && unit->last_child == NONE;
    }
    uint32_t angle = declaration->template_list != NONE ? declaration->template_list : it->name + 1;
    uint32_t after = skip_angles(source, angle, unit->end), equals = it->name;
    if (after > angle) {
        it->bracket = "<";
        it->parameters = list_items(rewriter->arena, source, angle, after - 1);
    }
    while (equals < unit->end && !token_is_in(source, equals, " = := "))
        equals = max_u64(token_after(source, equals), skip_angles(source, equals, unit->end));
    it->body = without_semicolon(source, equals + 1, unit->end);
    return equals < unit->end && (source->language->layout == LAYOUT_SEMICOLONS ||
                                  next_line(source, equals) >= unit->end);
}

static bool read_inlinable(struct rewriter *rewriter, struct inlinable *it)
{
    const struct unit *unit = &rewriter->outline.units.items[it->unit];
    enum declared kind = rewriter->declarations[it->unit].kind;
    enum unit_shape shape =
        source_is_c(it->source) ? SHAPE_PLAIN : rewriter->names.shapes[it->unit];
    if (it->name == NONE || unit->role != UNIT_STATEMENT || unit->is_import ||
        language_has(it->source->language, DATA | SIGILS) ||
        it->source->language->layout == LAYOUT_LISTS)
        return false;
    if (kind == DECLARES_MACRO) {
        read_macro(rewriter, it, unit->end);
        return true;
    }
    if (kind == DECLARES_FUNCTION || shape == SHAPE_FUNCTION)
        return read_function(rewriter, it, unit) && it->body.start < it->body.end;
    return shape == SHAPE_PLAIN && kind != DECLARES_CLASS && kind != DECLARES_NAMESPACE &&
           read_alias(rewriter, it, unit) && it->body.start < it->body.end;
}

// The argument that token i of the body stands for, or NULL.
static const struct text_range *argument_for(const struct inlinable *it, uint32_t i,
                                             const range_list *arguments)
{
    for (size_t k = 0; k < min_u64(it->parameters.count, arguments->count); k++) {
        struct text_range parameter = it->parameters.items[k];
        uint32_t name = it->is_macro ? parameter.start : parameter_token(it->source, parameter);
        if (name != NONE && bytes_equal(token_text(it->source, name), token_text(it->source, i)) &&
            (it->is_macro || !token_is_qualified(it->source, i)))
            return &arguments->items[k];
    }
    return NULL;
}

static const char *expand(struct arena *arena, const struct inlinable *it,
                          const struct source *user, const range_list *arguments)
{
    const struct source *source = it->source;
    struct writer out = writer_to_arena(arena);
    bool is_glued = true;
    for (uint32_t i = it->body.start; i < it->body.end; i++) {
        if (it->is_macro && token_is_in(source, i, " \\ # ")) {
            is_glued |= token_is(source, i, "#") && token_is(source, i - 1, "#");
            continue;
        }
        if (!is_glued && source->tokens[i - 1].end < source->tokens[i].start)
            writer_puts(&out, " ");
        const struct text_range *argument = argument_for(it, i, arguments);
        const char *quote = it->is_macro && !is_glued && token_is(source, i - 1, "#") ? "\"" : "";
        writer_printf(&out, "%s%s%s", quote,
                      argument ? tokens_text(arena, user, *argument)
                               : tokens_text(arena, source, (struct text_range){i, i + 1}),
                      quote);
        is_glued = false;
    }
    return writer_text(&out);
}

static void replace_use(struct rewriter *rewriter, const struct inlinable *it,
                        struct word_place use)
{
    const struct source *source = &rewriter->outline.sources[use.file];
    struct text_range whole = {use.token, use.token + 1};
    range_list arguments = {0};
    while (token_is(source, whole.start - 1, "::") &&
           token_kind(source, whole.start - 2) == TOKEN_WORD)
        whole.start -= 2;
    whole.start -= whole.start < use.token && token_is(source, whole.start - 1, "typename");
    uint32_t open = whole.end, after = skip_angles(source, open, source->count);
    if (it->bracket && *it->bracket == '(') {
        open = after;
        after = token_is(source, open, "(") ? token_after(source, open) : open;
    }
    if (it->bracket && after > open) {
        arguments = list_items(rewriter->arena, source, open, after - 1);
        whole.end = after;
    }
    whole.end += it->is_block && token_is(source, whole.end, ";");
    rewrite_replace(rewriter, use.file, whole, expand(rewriter->arena, it, source, &arguments));
}

// Where a name has several definitions, each is taken to serve its own block.
static bool is_use(const struct rewriter *rewriter, const struct inlinable *it,
                   struct word_place place, bool has_rivals)
{
    const struct unit *units = rewriter->outline.units.items, *unit = &units[it->unit];
    const struct source *source = &rewriter->outline.sources[place.file];
    uint32_t owner = rewriter->outline.owners[place.file][place.token];
    if ((owner >= it->unit && owner < unit->after) || token_is(source, place.token - 1, ".") ||
        defined_name(rewriter, owner) == place.token)
        return false;
    return !has_rivals || (owner > unit->parent && owner < units[unit->parent].after &&
                           !token_is_qualified(source, place.token));
}

void offer_inlining(struct rewriter *rewriter, uint32_t u)
{
    const struct unit *unit = &rewriter->outline.units.items[u];
    struct inlinable it = {
        .source = unit_source(&rewriter->outline, u), .unit = u, .name = defined_name(rewriter, u)};
    if (!read_inlinable(rewriter, &it))
        return;
    word_places places = places_of(rewriter, token_text(it.source, it.name));
    size_t definitions = 0, uses = 0;
    if (places.count > MAX_USES)
        return;
    vector_for_each (place, &places)
        definitions +=
            defined_name(rewriter, rewriter->outline.owners[place->file][place->token]) ==
            place->token;
    vector_for_each (place, &places)
        uses += is_use(rewriter, &it, *place, definitions > 1);
    if (uses == 0)
        return;
    rewrite_offer(rewriter, unit->file, (struct text_range){unit->first, it.body.start});
    rewrite_delete(rewriter, unit->file, unit->first, unit->end);
    vector_for_each (place, &places)
        if (is_use(rewriter, &it, *place, definitions > 1))
            replace_use(rewriter, &it, *place);
}
