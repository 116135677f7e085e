#include "tool/commands/reduce/passes/rewrite.h"

#include "engine/base/writer.h"
#include "tool/commands/reduce/passes/passes.h"
#include "tool/commands/reduce/text/statement.h"
#include "tool/support/must.h"

#include <math.h>

// After a few gains, the other edits may lie in what a sweep would delete.
enum { MAX_TREE = 200000, MAX_EDITS = 20000, GAINS_BETWEEN_SWEEPS = 4, MAX_MISSES = 80 };

word_places places_of(const struct rewriter *rewriter, struct bytes word)
{
    const word_places *places = map_get(&rewriter->places, word_key(word));
    return places ? *places : (word_places){0};
}

static void find_places(struct rewriter *rewriter)
{
    for (uint32_t file = 0; file < rewriter->edits.tree.count; file++) {
        const struct source *source = &rewriter->outline.sources[file];
        for (uint32_t i = 0; i < source->count; i++) {
            if (token_kind(source, i) != TOKEN_WORD)
                continue;
            uint64_t key = word_key(token_text(source, i));
            word_places *places = map_get(&rewriter->places, key);
            if (!places) {
                places = must(arena_new(rewriter->arena, word_places));
                must(map_put(rewriter->arena, &rewriter->places, key, places));
            }
            must_push(rewriter->arena, places, (struct word_place){.file = file, .token = i});
        }
    }
}

range_list list_items(struct arena *arena, const struct source *source, uint32_t open,
                      uint32_t close)
{
    range_list items = {0};
    for (uint32_t i = open + 1, next; i < close; i = next) {
        next = min_u64(element_end(source, i, close), close);
        uint32_t end = next - token_is(source, next - 1, ",");
        if (end > i)
            must_push(arena, &items, (struct text_range){i, end});
    }
    return items;
}

const char *tokens_text(struct arena *arena, const struct source *source, struct text_range tokens)
{
    struct writer out = writer_to_arena(arena);
    for (uint32_t i = tokens.start; i < tokens.end; i++) {
        struct bytes text = token_text(source, i);
        if (i > tokens.start && source->tokens[i - 1].end < source->tokens[i].start)
            writer_puts(&out, " ");
        writer_put(&out, (const char *)text.data, text.size);
    }
    return writer_text(&out);
}

uint32_t defined_name(const struct rewriter *rewriter, uint32_t unit)
{
    const struct source *source = unit_source(&rewriter->outline, unit);
    if (source_is_c(source))
        return rewriter->declarations[unit].name;
    for_each_own_token(i, &rewriter->outline, unit)
    {
        if (word_key(token_text(source, i)) == rewriter->names.titles[unit])
            return i;
    }
    return NONE;
}

uint32_t parameter_token(const struct source *source, struct text_range parameter)
{
    bool type_first = language_has(source->language, TYPE_FIRST);
    uint32_t name = NONE;
    for (uint32_t i = parameter.start; i < parameter.end && !token_is_in(source, i, " = : ");
         i = max_u64(token_after(source, i), skip_angles(source, i, parameter.end))) {
        if (token_kind(source, i) != TOKEN_WORD || (name != NONE && !type_first))
            continue;
        bool is_type = type_first && (i == parameter.start || token_is(source, i - 1, "::"));
        name = is_type || token_is_in(source, i, source->language->keywords) ? NONE : i;
    }
    return name;
}

static size_t size_of(const struct source *source, uint32_t first, uint32_t end)
{
    return first < end ? source->tokens[end - 1].end - source->tokens[first].start : 0;
}

// The share that one mention has in keeping a name's definitions.
static double upkeep(const struct rewriter *rewriter, struct bytes word)
{
    const struct name *name = names_lookup(&rewriter->names, word_key(word));
    if (!name || !name->public)
        return 0;
    const struct unit *unit = &rewriter->outline.units.items[name->public->unit];
    return size_of(&rewriter->outline.sources[unit->file], unit->first, unit->end) /
           fmax(1, (double)places_of(rewriter, word).count - name->count);
}

void rewrite_offer(struct rewriter *rewriter, uint32_t file, struct text_range tokens)
{
    const struct source *source = &rewriter->outline.sources[file];
    double gain = 1 + size_of(source, tokens.start, tokens.end);
    for (uint32_t i = tokens.start; i < tokens.end; i++)
        gain += token_kind(source, i) == TOKEN_WORD ? upkeep(rewriter, token_text(source, i)) : 0;
    edits_add(&rewriter->edits, 1.4 + 4 / pow(gain, 0.25)); // each is tried alone, and once
}

void rewrite_delete(struct rewriter *rewriter, uint32_t file, uint32_t first, uint32_t end)
{
    if (first < end)
        edits_delete_tokens(&rewriter->edits, file, &rewriter->outline.sources[file],
                            (struct text_range){first, end});
}

void rewrite_delete_item(struct rewriter *rewriter, uint32_t file, const range_list *items,
                         size_t index)
{
    const struct text_range *item = &items->items[index];
    if (index + 1 < items->count)
        rewrite_delete(rewriter, file, item->start, item[1].start);
    else
        rewrite_delete(rewriter, file, index ? item[-1].end : item->start, item->end);
}

void rewrite_replace(struct rewriter *rewriter, uint32_t file, struct text_range tokens,
                     const char *text)
{
    const struct source *source = &rewriter->outline.sources[file];
    uint32_t after = source->tokens[tokens.end - 1].end;
    if (after < source->text.size && is_word_byte(source->text.data[after]))
        text = arena_printf(rewriter->arena, "%s ", text);
    edits_replace_tokens(&rewriter->edits, file, source, tokens, text);
}

// Returns whether it has gained anything.
static bool rewrite(struct reduction *reduction, rewrite_finder *const *finders, size_t max_gains)
{
    SCRATCH_ARENA(arena);
    size_t before = reduction_best(reduction)->size;
    if (before > MAX_TREE || !reduction_may_run(reduction))
        return false;
    struct rewriter rewriter = {.arena = &arena, .edits = edits_begin(&arena, reduction)};
    rewriter.outline = outline_read(&arena, &rewriter.edits.tree);
    rewriter.names = names_find(&arena, &rewriter.outline);
    rewriter.declarations = declarations_read(&arena, &rewriter.outline);
    find_places(&rewriter);
    for (; *finders; finders++)
        for (uint32_t u = rewriter.outline.units.count;
             u-- > 0 && rewriter.edits.odds.count < MAX_EDITS;)
            (*finders)(&rewriter, u);
    rewriter.edits.puzzle.min_chance = MIN_CHANCE_QUICK;
    rewriter.edits.puzzle.max_gains = max_gains;
    rewriter.edits.puzzle.max_misses = MAX_MISSES / sqrt(reduction->rate);
    edits_solve(&rewriter.edits, reduction);
    return reduction_best(reduction)->size < before;
}

void strip_decorations(struct reduction *reduction)
{
    rewrite(reduction, (rewrite_finder *const[]){offer_decorations, NULL}, 0);
}

void tidy_layout(struct reduction *reduction)
{
    rewrite(reduction, (rewrite_finder *const[]){offer_layout, NULL}, 0);
}

void simplify_declarations(struct reduction *reduction)
{
    static rewrite_finder *const finders[] = {offer_simpler_types, offer_unwrapping, offer_inlining,
                                              offer_fewer_parameters, NULL};
    size_t steps_back = reduction->steps_back;
    while (rewrite(reduction, finders, GAINS_BETWEEN_SWEEPS) && reduction->steps_back == steps_back)
        sweep_declarations(reduction);
}
