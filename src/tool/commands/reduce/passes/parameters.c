/* Drops a parameter that is not used, of a function or a template, with its argument at each use.
 */
#include "tool/commands/reduce/passes/rewrite.h"

#include "tool/commands/reduce/text/statement.h"

enum { MAX_USES = 200 };

// One parameter of all that has a name.
struct dropped_parameter {
    struct bytes of;
    size_t index;
    bool is_generic;
    bool follows_self; // which a call through a dot leaves out
};

// The index of the bracket that closes the one at `open`, or NONE.
static uint32_t list_close(const struct source *source, uint32_t open, bool is_generic)
{
    if (!is_generic)
        return token_kind(source, open) == TOKEN_OPEN && token_is(source, open, "(")
                   ? source->tokens[open].partner
                   : NONE;
    uint32_t after = skip_angles(source, open, source->count);
    return after > open ? after - 1 : NONE;
}

static bool is_within(struct word_place place, uint32_t file, struct text_range tokens)
{
    return place.file == file && place.token >= tokens.start && place.token < tokens.end;
}

// Counts the other mentions of a parameter in its unit, and puts any `stand_in` in their place.
static size_t visit_mentions(struct rewriter *rewriter, const struct unit *unit,
                             struct text_range parameter, const char *stand_in)
{
    const struct source *source = &rewriter->outline.sources[unit->file];
    word_places places =
        places_of(rewriter, token_text(source, parameter_token(source, parameter)));
    size_t count = 0;
    vector_for_each (place, &places) {
        if (!is_within(*place, unit->file, (struct text_range){parameter.end, unit->end}))
            continue;
        count++;
        if (stand_in)
            rewrite_replace(rewriter, unit->file,
                            (struct text_range){place->token, place->token + 1}, stand_in);
    }
    return count;
}

static void drop_at(struct rewriter *rewriter, const struct dropped_parameter *dropped,
                    struct word_place place)
{
    const struct source *source = &rewriter->outline.sources[place.file];
    uint32_t owner = rewriter->outline.owners[place.file][place.token];
    const struct declaration *declaration = &rewriter->declarations[owner];
    bool is_header = dropped->is_generic && declaration->name == place.token &&
                     declaration->template_list != NONE && !declaration->is_specialization;
    uint32_t open = is_header ? declaration->template_list
                    : dropped->is_generic
                        ? place.token + 1 + token_is(source, place.token + 1, "::")
                        : skip_angles(source, place.token + 1, source->count);
    uint32_t close = list_close(source, open, dropped->is_generic);
    if (close == NONE)
        return;
    range_list items = list_items(rewriter->arena, source, open, close);
    size_t index =
        dropped->index - (dropped->follows_self && token_is(source, place.token - 1, "."));
    if (index >= items.count)
        return;
    if (dropped->is_generic && items.count == 1)
        rewrite_delete(rewriter, place.file, open - is_header, close + 1);
    else
        rewrite_delete_item(rewriter, place.file, &items, index);
    if (is_header)
        visit_mentions(rewriter, &rewriter->outline.units.items[owner], items.items[index],
                       token_is_in(source, items.items[index].start, " typename class ") ? "int"
                                                                                         : "1");
}

static void offer_each(struct rewriter *rewriter, uint32_t u, struct dropped_parameter dropped,
                       uint32_t open)
{
    const struct unit *unit = &rewriter->outline.units.items[u];
    const struct source *source = unit_source(&rewriter->outline, u);
    uint32_t close = list_close(source, open, dropped.is_generic);
    word_places places = places_of(rewriter, dropped.of);
    if (close == NONE || places.count > MAX_USES)
        return;
    range_list items = list_items(rewriter->arena, source, open, close);
    for (; dropped.index < items.count; dropped.index++) {
        struct text_range item = items.items[dropped.index];
        if (token_is_in(source, item.end - 1, " self void ") && dropped.index == 0) {
            dropped.follows_self = true;
            continue;
        }
        bool has_stand_in = dropped.is_generic && source_is_c(source);
        if (!has_stand_in && visit_mentions(rewriter, unit, item, NULL) > 0)
            continue;
        rewrite_offer(rewriter, unit->file, item);
        vector_for_each (place, &places)
            drop_at(rewriter, &dropped, *place);
    }
}

void offer_fewer_parameters(struct rewriter *rewriter, uint32_t u)
{
    const struct source *source = unit_source(&rewriter->outline, u);
    const struct declaration *declaration = &rewriter->declarations[u];
    uint32_t name = defined_name(rewriter, u);
    if (name == NONE || source->language->layout == LAYOUT_LISTS || declaration->is_specialization)
        return;
    struct dropped_parameter dropped = {.of = token_text(source, name)};
    if (source_is_c(source) ? declaration->kind == DECLARES_FUNCTION
                            : rewriter->names.shapes[u] == SHAPE_FUNCTION)
        offer_each(rewriter, u, dropped, skip_angles(source, name + 1, source->count));
    dropped.is_generic = true;
    offer_each(rewriter, u, dropped, source_is_c(source) ? declaration->template_list : name + 1);
}
