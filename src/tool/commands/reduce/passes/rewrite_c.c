/* Rewrites of C and C++: fewer attributes and specifiers, simpler types, no namespaces. */
#include "tool/commands/reduce/passes/rewrite.h"

#include "engine/base/writer.h"
#include "tool/commands/reduce/text/statement.h"
#include "tool/support/must.h"

enum { LONGEST_JOINED_LINE = 100, CROWDED_LINE = 80 };

static const double DECORATION_ODDS = 0.02;

static uint32_t decoration_end(const struct source *source, uint32_t i, uint32_t end)
{
    if (token_is(source, i - 1, "if") || source->tokens[i].in_directive)
        return i;
    if (token_is(source, i, "requires") && !token_is_in(source, i - 1, " requires = && || ( "))
        return skip_constraint(source, i, end);
    if (skip_attribute(source, i) > i && !token_is_in(source, i - 1, " ( && = < , ! || "))
        return skip_attribute(source, i);
    return i + token_is_in(source, i,
                           " constexpr inline __inline explicit noexcept virtual override final "
                           "__extension__ __restrict register ");
}

void offer_decorations(struct rewriter *rewriter, uint32_t u)
{
    const struct unit *unit = &rewriter->outline.units.items[u];
    const struct source *source = unit_source(&rewriter->outline, u);
    uint32_t end = 0;
    if (!source_is_c(source) || unit->role == UNIT_FILE)
        return;
    for_each_own_token(i, &rewriter->outline, u)
    {
        if (i < end || (end = decoration_end(source, i, unit->end)) == i ||
            token_is(source, end, "namespace"))
            continue;
        edits_add(&rewriter->edits, DECORATION_ODDS);
        rewrite_delete(rewriter, unit->file, i, end);
    }
}

// Whether some declaration or template parameter makes the word a type.
static bool names_type(const struct rewriter *rewriter, const struct source *source, uint32_t word)
{
    word_places places = places_of(rewriter, token_text(source, word));
    vector_for_each (place, &places) {
        const struct declaration *declaration =
            &rewriter->declarations[rewriter->outline.owners[place->file][place->token]];
        if (declaration->name == place->token && declaration->kind != DECLARES_NAMESPACE)
            return declaration->kind == DECLARES_CLASS || declaration->kind == DECLARES_ENUM ||
                   declaration->kind == DECLARES_ALIAS;
    }
    return token_is_in(source, word, " decltype typeof __typeof__ ");
}

static void offer_text(struct rewriter *rewriter, uint32_t file, struct text_range tokens,
                       const char *text)
{
    rewrite_offer(rewriter, file, tokens);
    rewrite_replace(rewriter, file, tokens, text);
}

// `remove_cv<T>::type` is as good as `T`, and most other types as good as `int`.
static void offer_for_name(struct rewriter *rewriter, uint32_t file, uint32_t first, uint32_t end)
{
    const struct source *source = &rewriter->outline.sources[file];
    uint32_t last = first;
    bool is_marked = token_is(source, first - 1, "typename");
    struct text_range whole = {first - is_marked, skip_qualified_name(source, first, end, &last)};
    bool is_plain = whole.end == first + 1, is_called = token_is_in(source, whole.end, " ( { ");
    bool is_type = is_marked || names_type(rewriter, source, last);
    if (is_plain ? !is_type || is_marked || is_called : is_called && !is_type)
        return;
    for (uint32_t i = first, after; i < whole.end && is_type; i = after) {
        after = max_u64(skip_angles(source, i, whole.end), token_after(source, i));
        range_list items = {0};
        if (token_is(source, i, "<"))
            items = list_items(rewriter->arena, source, i, after - 1);
        vector_for_each (item, &items)
            if (token_kind(source, item->start) == TOKEN_WORD)
                offer_text(rewriter, file, whole, tokens_text(rewriter->arena, source, *item));
    }
    offer_text(rewriter, file, whole, is_type ? "int" : "1");
    if (!is_type)
        offer_text(rewriter, file, whole, "0");
}

// Base classes and member initializers, from the colon at i.
static void offer_fewer_bases(struct rewriter *rewriter, uint32_t u, uint32_t colon)
{
    const struct unit *unit = &rewriter->outline.units.items[u];
    const struct source *source = unit_source(&rewriter->outline, u);
    uint32_t close = unit->end - 1 - token_is(source, unit->end - 1, ";");
    if (token_kind(source, close) != TOKEN_CLOSE || source->tokens[close].partner <= colon)
        return;
    struct text_range all = {colon, source->tokens[close].partner};
    range_list items = list_items(rewriter->arena, source, all.start, all.end);
    rewrite_offer(rewriter, unit->file, all);
    rewrite_delete(rewriter, unit->file, all.start, all.end);
    for (size_t i = 0; items.count > 1 && i < items.count; i++) {
        rewrite_offer(rewriter, unit->file, items.items[i]);
        rewrite_delete_item(rewriter, unit->file, &items, i);
    }
}

void offer_simpler_types(struct rewriter *rewriter, uint32_t u)
{
    const struct unit *unit = &rewriter->outline.units.items[u];
    const struct source *source = unit_source(&rewriter->outline, u);
    const struct declaration *declaration = &rewriter->declarations[u];
    if (!source_is_c(source) || unit->role == UNIT_FILE ||
        source->tokens[unit->first].in_directive || declaration->kind == DECLARES_NAMESPACE)
        return;
    for_each_own_token(i, &rewriter->outline, u)
    {
        if (token_is(source, i, ":") &&
            (declaration->kind == DECLARES_CLASS || i == declaration->body))
            offer_fewer_bases(rewriter, u, i);
        if (token_kind(source, i) == TOKEN_WORD && i != declaration->name &&
            !token_is_in(source, i - 1, " :: . ~ struct class enum union using ") &&
            (token_is(source, i, "decltype") ||
             !token_is_in(source, i, source->language->keywords)))
            offer_for_name(rewriter, unit->file, i, unit->end);
    }
}

static void delete_qualifiers(struct rewriter *rewriter, struct bytes name)
{
    word_places places = places_of(rewriter, name);
    vector_for_each (place, &places) {
        const struct source *source = &rewriter->outline.sources[place->file];
        uint32_t owner = rewriter->outline.owners[place->file][place->token];
        const struct unit *unit = &rewriter->outline.units.items[owner];
        uint32_t colons = skip_angles(source, place->token + 1, unit->end);
        if (token_is(source, colons, "::"))
            rewrite_replace(rewriter, place->file, (struct text_range){place->token, colons + 1},
                            "");
        else if (token_is(source, unit->first, "using") &&
                 token_is(source, unit->first + 1, "namespace"))
            rewrite_delete(rewriter, place->file, unit->first, unit->end);
    }
}

static void delete_wrapper(struct rewriter *rewriter, uint32_t u)
{
    const struct unit *units = rewriter->outline.units.items, *unit = &units[u];
    bool is_empty = unit->last_child == NONE;
    rewrite_delete(rewriter, unit->file, unit->first, is_empty ? unit->end : unit[1].first);
    if (!is_empty)
        rewrite_delete(rewriter, unit->file, units[unit->last_child].end, unit->end);
}

static bool is_wrapper(const struct rewriter *rewriter, uint32_t u)
{
    const struct source *source = unit_source(&rewriter->outline, u);
    return source_is_c(source) ? rewriter->declarations[u].kind == DECLARES_NAMESPACE
                               : rewriter->names.shapes[u] == SHAPE_NAMESPACE &&
                                     !rewriter->outline.units.items[u].is_import;
}

// All the blocks of a namespace or module go together, and with them its name before `::`.
void offer_unwrapping(struct rewriter *rewriter, uint32_t u)
{
    const struct unit *unit = &rewriter->outline.units.items[u];
    const struct source *source = unit_source(&rewriter->outline, u);
    bool is_class = rewriter->declarations[u].kind == DECLARES_CLASS && unit->last_child != NONE;
    if (!is_wrapper(rewriter, u) && !is_class)
        return;
    struct bytes name = token_text(source, defined_name(rewriter, u));
    word_places places = places_of(rewriter, name);
    VECTOR(uint32_t) blocks = {0};
    vector_for_each (place, &places) {
        uint32_t owner = rewriter->outline.owners[place->file][place->token];
        if (is_class || owner == u || !is_wrapper(rewriter, owner))
            continue;
        if (owner < u)
            return;
        must_push(rewriter->arena, &blocks, owner);
    }
    edits_add(&rewriter->edits, is_class ? 4 : 1.5);
    delete_wrapper(rewriter, u);
    vector_for_each (block, &blocks)
        delete_wrapper(rewriter, *block);
    delete_qualifiers(rewriter, name);
}

static unsigned depth_of(const struct outline *outline, uint32_t unit)
{
    unsigned depth = 0;
    while ((unit = outline->units.items[unit].parent) != NONE)
        depth++;
    return depth ? depth - 1 : 0;
}

// What is left of a deeply indented header gets a line for each statement.
void offer_layout(struct rewriter *rewriter, uint32_t u)
{
    const struct outline *outline = &rewriter->outline;
    uint32_t file = outline->units.items[u].file;
    const struct source *source = &outline->sources[file];
    if (outline->units.items[u].role != UNIT_FILE || !source_is_c(source) || source->comments.count)
        return;
    edits_add(&rewriter->edits, 0);
    edits_splice(&rewriter->edits, file, (struct text_range){0, source->tokens[0].start}, "");
    for (uint32_t i = 1, column = 0; i < source->count; i++) {
        const struct token *token = &source->tokens[i];
        uint32_t owner = outline->owners[file][i];
        column += token->start - token[-1].start;
        const struct unit *unit = &outline->units.items[owner];
        bool is_crowded = i == unit->first && unit->role == UNIT_STATEMENT && column > CROWDED_LINE;
        if (!(token->starts_line || is_crowded) || token->in_directive)
            continue;
        bool stays = i == unit->first || token[-1].in_directive ||
                     (token_is(source, i, "}") && !token_is(source, i - 1, "{")) ||
                     column > LONGEST_JOINED_LINE;
        column = stays ? 0 : column;
        const char *gap = arena_printf(rewriter->arena, "\n%*s", 2 * depth_of(outline, owner), "");
        edits_splice(&rewriter->edits, file, (struct text_range){token[-1].end, token->start},
                     stays ? gap : " ");
    }
}
