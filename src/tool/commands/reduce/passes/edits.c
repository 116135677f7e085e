#include "tool/commands/reduce/passes/edits.h"

#include "engine/base/sorted.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"

#include <math.h>

enum { CONTEXT_BYTES = 80 };

static const double SHARED_ODDS = 0.1;
static const double RETRY_ODDS = 20; // just within MIN_CHANCE_THOROUGH

// Applies the splices of one file, and returns the first of the next.
static const struct splice *splice_file(const struct edits *edits, struct arena *arena,
                                        const struct splice *splice, const bool *made,
                                        struct tree_file *file)
{
    const struct splice *end = edits->splices.items + edits->splices.count;
    const char *text = (const char *)file->content.data;
    struct writer out = writer_to_arena(arena);
    uint32_t copied = 0;
    bool changed = false;
    for (uint32_t index = splice->file; splice < end && splice->file == index; splice++) {
        if (!made[splice->edit] || splice->start < copied)
            continue;
        writer_put(&out, text + copied, splice->start - copied);
        writer_put(&out, (const char *)splice->text.data, splice->text.size);
        copied = splice->end;
        changed = true;
    }
    if (changed) {
        writer_put(&out, text + copied, file->content.size - copied);
        must(out.error == 0);
        *file = file_with_content(file, (struct bytes){(const uint8_t *)out.data, out.length});
    }
    return splice;
}

static struct file_tree build(struct puzzle *puzzle, struct arena *arena, const bool *made)
{
    const struct edits *edits = CONTAINER_OF(puzzle, struct edits, puzzle);
    struct file_tree tree = {0};
    vector_for_each (file, &edits->tree)
        file_tree_add(arena, &tree, file);
    const struct splice *splice = edits->splices.items;
    while (tree.items && splice < edits->splices.items + edits->splices.count)
        splice = splice_file(edits, arena, splice, made, &tree.items[splice->file]);
    return tree;
}

struct edits edits_begin(struct arena *arena, const struct reduction *reduction)
{
    return (struct edits){
        .puzzle = {.min_chance = MIN_CHANCE_THOROUGH, .build = build},
        .arena = arena,
        .tree = file_tree_copy(arena, &reduction_best(reduction)->tree),
    };
}

void edits_add(struct edits *edits, double odds)
{
    must_push(edits->arena, &edits->odds, odds);
    must_push(edits->arena, &edits->keys, HASH_START);
}

struct text_range whole_lines(struct bytes text, struct text_range span)
{
    while (span.start > 0 && text.data[span.start - 1] != '\n')
        span.start--;
    while (span.end < text.size && (span.end == span.start || text.data[span.end - 1] != '\n'))
        span.end++;
    return span;
}

// Knows a splice again by its own text and the nearby part of its line.
static uint64_t hash_in_context(uint64_t hash, struct bytes text, struct text_range span)
{
    uint32_t start = span.start, end = span.end;
    while (start > 0 && span.start - start < CONTEXT_BYTES && text.data[start - 1] != '\n')
        start--;
    while (end < text.size && end - span.end < CONTEXT_BYTES && text.data[end] != '\n' &&
           (end == 0 || text.data[end - 1] != '\n'))
        end++;
    uint32_t shape[] = {span.start - start, span.end - span.start};
    hash = hash_bytes(hash, shape, sizeof shape);
    return hash_bytes(hash, text.data + start, min_u64(end - start, 4 * CONTEXT_BYTES));
}

void edits_splice_bytes(struct edits *edits, uint32_t file, struct text_range span,
                        struct bytes text)
{
    uint32_t edit = edits->odds.count - 1;
    uint64_t shortness = 0xfff - min_u64(span.end - span.start, 0xfff);
    must_push(edits->arena, &edits->splices,
              (struct splice){.key = (uint64_t)file << 42 | (uint64_t)span.start << 12 | shortness,
                              .edit = edit,
                              .file = file,
                              .start = span.start,
                              .end = span.end,
                              .text = text});
    uint64_t *key = &edits->keys.items[edit];
    if (edits->odds.items[edit] > 0)
        *key = hash_bytes(hash_in_context(*key, edits->tree.items[file].content, span), text.data,
                          text.size);
}

void edits_splice(struct edits *edits, uint32_t file, struct text_range span, const char *text)
{
    edits_splice_bytes(edits, file, span, bytes_of_text(text));
}

void edits_replace_tokens(struct edits *edits, uint32_t file, const struct source *source,
                          struct text_range tokens, const char *text)
{
    struct text_range span = {source->tokens[tokens.start].start,
                              source->tokens[tokens.end - 1].end};
    edits_splice(edits, file, span, text);
}

void edits_delete_tokens(struct edits *edits, uint32_t file, const struct source *source,
                         struct text_range tokens)
{
    const struct token *first = &source->tokens[tokens.start];
    struct text_range span = {first->start, source->tokens[tokens.end - 1].end};
    bool ends_line = token_starts_line(source, tokens.end);
    uint32_t next = ends_line ? span.end : source->tokens[tokens.end].start;
    if (first->starts_line && ends_line)
        span = whole_lines(source->text, span);
    else if (first->starts_line || token_kind(source, tokens.start - 1) == TOKEN_OPEN)
        span.end = next;
    else if (ends_line || next > span.end || !is_word_byte(source->text.data[next]))
        span.start = first[-1].end;
    edits_splice(edits, file, span, "");
}

static bool is_unread(const struct edits *edits, const struct reduction *reduction,
                      const struct splice *splice)
{
    const struct tree_file *file = &edits->tree.items[splice->file];
    return splice->end + reduction->unread_bytes > file->content.size &&
           hash_text(HASH_START, file->path) == reduction->unread_path;
}

void edits_solve(struct edits *edits, struct reduction *reduction)
{
    size_t count = edits->odds.count, sharing = 0;
    double *odds = edits->odds.items;
    if (edits->splices.count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        sharing += odds[i] == 0;
    for (size_t i = 0; i < count; i++)
        if (odds[i] == 0)
            odds[i] = SHARED_ODDS / sharing;
        else if (!edits->has_no_lines && map_get(&reduction->failed_edits, edits->keys.items[i]))
            odds[i] = RETRY_ODDS;
    vector_for_each (splice, &edits->splices)
        if (edits->may_break && is_unread(edits, reduction, splice))
            odds[splice->edit] = INFINITY;
    must(sort_by_key(edits->splices.items, edits->splices.count, sizeof(struct splice)));
    edits->puzzle.count = count;
    edits->puzzle.odds = odds;
    search_solve(reduction, &edits->puzzle);
    for (size_t i = 0; i < count; i++)
        if (odds[i] > RETRY_ODDS && odds[i] < INFINITY)
            must(map_put(&reduction->arena, &reduction->failed_edits, edits->keys.items[i],
                         reduction));
}
