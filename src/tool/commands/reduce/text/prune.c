/* Writes what is left of an outline, keeping the layout of the lines that stay. */
#include "tool/commands/reduce/text/outline.h"

#include "engine/base/writer.h"
#include "tool/support/must.h"

#include <ctype.h>

enum { MAX_GO_IMPORTS = 100 };

struct pruner {
    const struct outline *outline;
    const bool *gone;
    const struct source *source;
    const uint32_t *owners;
    bool *shown; // for each token
    struct writer out;
    uint32_t last;       // the last token written, or NONE
    uint32_t line_start; // the latest token since then that began a line, or NONE
};

// A conditional goes with the last thing inside it.
static void hide_empty_conditionals(const struct source *source, bool *shown)
{
    uint32_t next_shown = NONE;
    for (uint32_t i = source->count; i-- > 0;) {
        const struct token *token = &source->tokens[i];
        if (!token->in_conditional && shown[i])
            next_shown = i;
        if (token->in_conditional && token->starts_line && token->partner < next_shown)
            memset(shown + i, false, next_line(source, token->partner) - i);
    }
}

static bool shows_qualifier(const struct source *source, const bool *shown, struct bytes name)
{
    for (uint32_t i = 0; i < source->count; i++)
        if (shown[i] && bytes_equal(token_text(source, i), name) && token_is(source, i + 1, "."))
            return true;
    return false;
}

// Go rejects an import that has lost its last use.
static void hide_unused_imports(struct pruner *pruner)
{
    const struct source *source = pruner->source;
    for (uint32_t i = 0, seen = 0; i < source->count && seen < MAX_GO_IMPORTS; i++) {
        if (token_kind(source, i) != TOKEN_STRING ||
            !pruner->outline->units.items[pruner->owners[i]].is_import)
            continue;
        seen++;
        bool is_single = token_is(source, i - 1, "import");
        struct bytes name = {0}, word;
        for (size_t at = 0; next_plain_word(token_text(source, i), &at, &word);)
            name = word;
        // Then the path does not end with the package's name.
        bool is_version = name.size > 1 && name.data[0] == 'v' && isdigit(name.data[1]);
        if ((is_single || source->tokens[i].starts_line) && !is_version &&
            !shows_qualifier(source, pruner->shown, name))
            memset(pruner->shown + i - is_single, false, 1 + is_single);
    }
}

static void put_gap_before(struct pruner *pruner, uint32_t i)
{
    const struct source *source = pruner->source;
    uint32_t start = i ? source->tokens[i - 1].end : 0;
    uint32_t end = i < source->count ? source->tokens[i].start : source->text.size;
    if (pruner->last == NONE && i > 0)
        while (start < end &&
               (source->text.data[start] == '\n' || source->text.data[start] == '\r'))
            start++;
    writer_put(&pruner->out, (const char *)source->text.data + start, end - start);
}

// Writes `text` where token i was.
static void put(struct pruner *pruner, uint32_t i, struct bytes text)
{
    size_t length = pruner->out.length;
    put_gap_before(pruner, pruner->line_start == NONE ? i : pruner->line_start);
    if (length > 0 && length == pruner->out.length && pruner->last + 1 != i &&
        is_word_byte(pruner->out.data[length - 1]) && is_word_byte(text.data[0]))
        writer_puts(&pruner->out, " ");
    writer_put(&pruner->out, (const char *)text.data, text.size);
    pruner->last = i;
    pruner->line_start = NONE;
}

// Whether the unit is the last of an indented block of which nothing has been written.
static bool empties_block(const struct pruner *pruner, const struct unit *unit)
{
    const struct source *source = pruner->source;
    return unit->role == UNIT_STATEMENT && pruner->last != NONE &&
           token_is(source, pruner->last, ":") && pruner->owners[pruner->last] == unit->parent &&
           (unit->end == source->count ||
            source->tokens[unit->end].indent < source->tokens[unit->first].indent);
}

static void put_stand_in(struct pruner *pruner, uint32_t i)
{
    const struct unit *unit = &pruner->outline->units.items[pruner->owners[i]];
    if (i != unit->first || unit->parent == NONE || pruner->gone[unit->parent])
        return;
    const char *empty_block = pruner->source->language->empty_block;
    if (unit->stand_in)
        put(pruner, i, bytes_of_text(unit->stand_in));
    else if (empty_block && empties_block(pruner, unit))
        put(pruner, i, bytes_of_text(empty_block));
}

// Whether token i is the comma of an element that has become the last of its list.
static bool is_stray_comma(const struct pruner *pruner, uint32_t i)
{
    const struct unit *units = pruner->outline->units.items, *unit = &units[pruner->owners[i]];
    if (unit->role != UNIT_ELEMENT || unit->end != i + 1 || !token_is(pruner->source, i, ","))
        return false;
    uint32_t next = i + 1;
    while (next < units[unit->parent].end && !pruner->shown[next])
        next++;
    return next > i + 1 && !token_is(pruner->source, next - 1, ",") &&
           (next == units[unit->parent].end || pruner->owners[next] == unit->parent);
}

static struct bytes prune_file(struct arena *arena, const struct outline *outline, uint32_t file,
                               const bool *gone, const uint32_t *bodies)
{
    const struct source *source = &outline->sources[file];
    struct pruner pruner = {
        .outline = outline,
        .gone = gone,
        .source = source,
        .owners = outline->owners[file],
        .shown = must(arena_array(arena, bool, source->count)),
        .out = writer_to_arena(arena),
        .last = NONE,
        .line_start = NONE,
    };
    for (uint32_t i = 0; i < source->count; i++)
        pruner.shown[i] = !gone[pruner.owners[i]];
    if (language_has(source->language, PREPROCESSOR))
        hide_empty_conditionals(source, pruner.shown);
    if (source->language == &language_go)
        hide_unused_imports(&pruner);
    for (uint32_t i = 0; i < source->count; i++) {
        if (bodies && i > 0 && bodies[pruner.owners[i]] == i && pruner.shown[i]) {
            writer_puts(&pruner.out, ";");
            i = outline->units.items[pruner.owners[i]].end - 1;
            continue;
        }
        if (source->tokens[i].starts_line)
            pruner.line_start = i;
        if (!pruner.shown[i])
            put_stand_in(&pruner, i);
        else if (!is_stray_comma(&pruner, i))
            put(&pruner, i, token_text(source, i));
    }
    put_gap_before(&pruner, source->count);
    must(pruner.out.error == 0);
    return (struct bytes){(const uint8_t *)pruner.out.data, pruner.out.length};
}

// Adds the descendants of what is gone, and the imports that have lost all their names.
static bool *spread_deletions(struct arena *arena, const struct outline *outline, const bool *gone)
{
    const struct unit *units = outline->units.items;
    bool *all = must(arena_array(arena, bool, outline->units.count + 1));
    for (uint32_t u = 0; u < outline->units.count; u++) {
        all[u] = gone[u] || (units[u].parent != NONE && all[units[u].parent]);
        if (!all[u] && units[u].is_import && units[u].last_child != NONE)
            all[u] = !memchr(gone + u + 1, false, units[u].after - u - 1);
    }
    return all;
}

struct file_tree outline_prune_bodies(struct arena *arena, const struct outline *outline,
                                      const bool *gone, const uint32_t *bodies)
{
    gone = spread_deletions(arena, outline, gone);
    struct file_tree pruned = {0};
    for (uint32_t i = 0; i < outline->tree->count; i++) {
        uint32_t unit = outline->file_units[i];
        if (gone[unit])
            continue;
        struct tree_file file = outline->tree->items[i];
        bool changes = false;
        for (uint32_t u = unit; u < outline->units.items[unit].after && !changes; u++)
            changes = gone[u] || (bodies && bodies[u]);
        if (changes)
            file = file_with_content(&file, prune_file(arena, outline, i, gone, bodies));
        file_tree_add(arena, &pruned, &file);
    }
    return pruned;
}

struct file_tree outline_prune(struct arena *arena, const struct outline *outline, const bool *gone)
{
    return outline_prune_bodies(arena, outline, gone, NULL);
}
