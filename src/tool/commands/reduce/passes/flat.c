/* Deletes lines, and pieces of long lines and long tokens, with no regard for structure. */
#include "tool/commands/reduce/passes/edits.h"
#include "tool/commands/reduce/passes/passes.h"
#include "tool/commands/reduce/text/declaration.h"

#include <math.h>

enum { LONG_C_LINE = 2000 }; // inlining makes long lines, which other passes know better
enum { LONG_LINE = 200, LONG_TOKEN = 40, MAX_PIECES = 1 << 18, MAX_MISSES = 100 };

typedef void piece_finder(struct edits *edits, uint32_t file, const struct source *source);

static void add_piece(struct edits *edits, uint32_t file, uint32_t start, uint32_t end)
{
    if (edits->odds.count < MAX_PIECES) {
        edits_add(edits, 1);
        edits_splice(edits, file, (struct text_range){start, end}, "");
    }
}

static void find_lines(struct edits *edits, uint32_t file, const struct source *source)
{
    for (struct text_range line = {0}; line.end < source->text.size;) {
        line = whole_lines(source->text, (struct text_range){line.end, line.end});
        add_piece(edits, file, line.start, line.end);
    }
}

static void find_tokens(struct edits *edits, uint32_t file, const struct source *source)
{
    for (uint32_t line = 0, end; line < source->count; line = end) {
        end = next_line(source, line);
        if (source->tokens[end - 1].end - source->tokens[line].start >
            (source_is_c(source) ? LONG_C_LINE : LONG_LINE))
            for (uint32_t i = line; i < end; i++)
                add_piece(edits, file, source->tokens[i].start,
                          i + 1 < end ? source->tokens[i + 1].start : source->tokens[i].end);
    }
}

// Whole characters, so that UTF-8 stays valid. A string keeps its quotes.
static void add_characters(struct edits *edits, uint32_t file, struct bytes text,
                           struct text_range span)
{
    if (span.end - span.start <= LONG_TOKEN)
        return;
    for (uint32_t at = span.start + 1, next; at + 1 < span.end; at = next) {
        for (next = at + 1; next + 1 < span.end && (text.data[next] & 0xc0) == 0x80;)
            next++;
        add_piece(edits, file, at, next);
    }
}

static void find_characters(struct edits *edits, uint32_t file, const struct source *source)
{
    bool is_code = source->language->extensions != NULL; // whose words are names
    for (uint32_t i = 0; i < source->count; i++)
        if (token_kind(source, i) != TOKEN_WORD || !is_code ||
            source->tokens[i].end - source->tokens[i].start > LONG_LINE)
            add_characters(edits, file, source->text,
                           (struct text_range){source->tokens[i].start, source->tokens[i].end});
    vector_for_each (comment, &source->comments)
        add_characters(edits, file, source->text, *comment);
}

static void delete_pieces(struct reduction *reduction, piece_finder *find)
{
    SCRATCH_ARENA(arena);
    struct edits edits = edits_begin(&arena, reduction);
    const struct source *sources = sources_read(&arena, &edits.tree);
    for (uint32_t file = 0; file < edits.tree.count; file++)
        find(&edits, file, &sources[file]);
    // Among a few pieces, each is tried alone; among many, long stretches are tried first.
    vector_for_each (odds, &edits.odds)
        *odds = fmin(4, 200.0 / edits.odds.count / sqrt(edits.odds.count));
    edits.puzzle.min_chance = MIN_CHANCE_QUICK;
    edits.puzzle.max_misses = MAX_MISSES / sqrt(reduction->rate);
    edits.may_break = true;
    edits_solve(&edits, reduction);
}

void delete_lines_and_characters(struct reduction *reduction)
{
    delete_pieces(reduction, find_lines);
    delete_pieces(reduction, find_tokens);
    delete_pieces(reduction, find_characters);
}
