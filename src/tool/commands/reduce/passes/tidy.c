/* Strips comments and blank lines. */
#include "tool/commands/reduce/passes/edits.h"
#include "tool/commands/reduce/passes/passes.h"

#include <ctype.h>

// What lies between two tokens is only space and comments. It shrinks to a line break and the
// next line's indentation.
static void tidy_gap(struct edits *edits, uint32_t file, const struct source *source, uint32_t i)
{
    const uint8_t *text = source->text.data;
    uint32_t start = i ? source->tokens[i - 1].end : 0;
    uint32_t end = i < source->count ? source->tokens[i].start : source->text.size;
    if (end - start < 2 && i > 0)
        return;
    const uint8_t *newline = end > start ? memrchr(text + start, '\n', end - start) : NULL;
    uint32_t indent = newline ? newline + 1 - text : start, indent_end = indent;
    while (indent_end < end && isblank(text[indent_end]))
        indent_end++;
    if (newline) {
        uint32_t kept = i == 0 ? indent : indent - 1 - (indent - 1 > start && newline[-1] == '\r');
        if (kept > start)
            edits_splice(edits, file, (struct text_range){start, kept}, "");
    }
    if (newline || i == 0 || i == source->count) {
        if (indent_end < end)
            edits_splice(edits, file, (struct text_range){indent_end, end}, "");
    } else {
        edits_splice(edits, file, (struct text_range){start, end}, " ");
    }
}

void tidy_files(struct reduction *reduction)
{
    SCRATCH_ARENA(arena);
    struct edits edits = edits_begin(&arena, reduction);
    for (uint32_t i = 0; i < edits.tree.count; i++) {
        const struct tree_file *file = &edits.tree.items[i];
        if (!file_is_editable(file))
            continue;
        edits_add(&edits, 0);
        SCRATCH_ARENA(scratch);
        struct source source = source_read(&scratch, file);
        for (uint32_t token = 0; token <= source.count; token++)
            tidy_gap(&edits, i, &source, token);
    }
    edits.puzzle.min_chance = MIN_CHANCE_QUICK;
    edits_solve(&edits, reduction);
}

typedef void clutter_finder(struct edits *edits, uint32_t file, const struct source *source);

static void replace_line_markers(struct edits *edits, uint32_t file, const struct source *source,
                                 const char *first)
{
    for (uint32_t line = 0, end; line < source->count; line = end) {
        end = next_line(source, line);
        if (!token_is(source, line, "#") || token_kind(source, line + 1) != TOKEN_NUMBER)
            continue;
        struct text_range span = {source->tokens[line].start, source->tokens[end - 1].end};
        edits_splice(edits, file, whole_lines(source->text, span), first);
        first = "";
    }
}

// As in `# 12 "vector" 3`.
static void find_line_markers(struct edits *edits, uint32_t file, const struct source *source)
{
    replace_line_markers(edits, file, source, "");
}

// The last flag of one marks a system header, with which the compiler is lenient.
static void find_spare_markers(struct edits *edits, uint32_t file, const struct source *source)
{
    replace_line_markers(edits, file, source, "# 1 \"\" 3\n");
}

// A friend that has one cannot be declared without its body.
static void find_nodiscard(struct edits *edits, uint32_t file, const struct source *source)
{
    for (uint32_t i = 0; i < source->count; i++)
        if (token_kind(source, i) == TOKEN_OPEN && token_is(source, i + 1, "[") &&
            token_is(source, i, "[") && token_is_in(source, i + 2, " nodiscard __nodiscard__ "))
            edits_delete_tokens(edits, file, source,
                                (struct text_range){i, token_after(source, i)});
}

void strip_header_clutter(struct reduction *reduction)
{
    static clutter_finder *const finders[] = {find_line_markers, find_spare_markers,
                                              find_nodiscard};
    for (size_t k = 0; k < COUNT(finders); k++) {
        SCRATCH_ARENA(arena);
        struct edits edits = edits_begin(&arena, reduction);
        for (uint32_t i = 0; i < edits.tree.count; i++) {
            const struct tree_file *file = &edits.tree.items[i];
            if (!file_is_editable(file) || !language_has(language_of(file), PREPROCESSOR))
                continue;
            edits_add(&edits, 0);
            SCRATCH_ARENA(scratch);
            struct source source = source_read(&scratch, file);
            finders[k](&edits, i, &source);
        }
        edits.puzzle.min_chance = MIN_CHANCE_QUICK;
        edits_solve(&edits, reduction);
    }
}
