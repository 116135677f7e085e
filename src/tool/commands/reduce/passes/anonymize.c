/* Takes the project's own words out of its comments, strings and long numbers. */
#include "tool/commands/reduce/passes/edits.h"
#include "tool/commands/reduce/passes/passes.h"
#include "tool/commands/reduce/text/outline.h"

enum { LONGEST_PLAIN_NUMBER = 4 };

static bool has_word(struct bytes text)
{
    struct bytes word;
    return next_plain_word(text, &(size_t){0}, &word);
}

// Keeps the quotes, however they are spelled.
static void blank_string(struct edits *edits, uint32_t file, const struct token *token,
                         struct bytes text)
{
    struct text_range inside = {token->start + 1, token->end - 1};
    if (text.data[0] == '\n') { // a here-document, whose last line closes it
        inside.end = whole_lines(edits->tree.items[file].content,
                                 (struct text_range){inside.end, inside.end})
                         .start;
    } else if (!strchr("\"'`", text.data[0])) {
        inside = (struct text_range){token->start, token->end};
    } else if (text.size >= 6 && text.data[1] == text.data[0]) {
        inside = (struct text_range){token->start + 3, token->end - 3};
    }
    if (inside.start >= inside.end)
        return;
    edits_add(edits, 0);
    edits_splice(edits, file, inside, inside.start == token->start ? "\"\"" : "");
}

void blank_literals(struct reduction *reduction)
{
    SCRATCH_ARENA(arena);
    struct edits edits = edits_begin(&arena, reduction);
    struct outline outline = outline_read(&arena, &edits.tree);
    for (uint32_t file = 0; file < edits.tree.count; file++) {
        const struct source *source = &outline.sources[file];
        vector_for_each (comment, &source->comments) {
            edits_add(&edits, 0);
            edits_splice(&edits, file, *comment, "");
        }
        for (uint32_t i = 0; i < source->count; i++) {
            struct bytes text = token_text(source, i);
            bool is_character = text.size <= 4 && text.data[0] == '\'';
            if (token_kind(source, i) == TOKEN_STRING && has_word(text) && !is_character &&
                !outline.units.items[outline.owners[file][i]].is_import) {
                blank_string(&edits, file, &source->tokens[i], text);
            } else if (token_kind(source, i) == TOKEN_NUMBER && text.size > LONGEST_PLAIN_NUMBER) {
                edits_add(&edits, 0);
                edits_replace_tokens(&edits, file, source, (struct text_range){i, i + 1}, "1");
            }
        }
    }
    edits_solve(&edits, reduction);
}
