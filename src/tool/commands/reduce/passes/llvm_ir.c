/* Edits that only LLVM IR needs, since nearly every line of it is tied to others. */
#include "tool/commands/reduce/passes/edits.h"
#include "tool/commands/reduce/passes/passes.h"

#include "engine/base/writer.h"

#include <ctype.h>

typedef void edit_finder(struct edits *edits, uint32_t file, const struct source *source);

static bool has_sigil(const struct source *source, uint32_t i, uint8_t sigil)
{
    return token_kind(source, i) == TOKEN_WORD && token_text(source, i).data[0] == sigil;
}

static bool is_numbered(const struct source *source, uint32_t i, uint8_t sigil)
{
    return has_sigil(source, i, sigil) && isdigit(token_text(source, i).data[1]);
}

// The brace that opens the body of the function defined on a line, or NONE.
static uint32_t function_body(const struct source *source, uint32_t line)
{
    uint32_t last = next_line(source, line) - 1;
    bool is_body = token_is(source, line, "define") && token_kind(source, last) == TOKEN_OPEN &&
                   token_is(source, last, "{");
    return is_body ? last : NONE;
}

static void insert(struct edits *edits, uint32_t file, uint32_t offset, const char *text)
{
    edits_splice(edits, file, (struct text_range){offset, offset}, text);
}

// Numbered values must count up without a gap, so none could go. An entry block with no label
// has the number after the parameters'.
static void name_values(struct edits *edits, uint32_t file, const struct source *source)
{
    edits_add(edits, 0);
    uint32_t parameters = 0, body = NONE;
    for (uint32_t i = 0; i < source->count; i++) {
        const struct token *token = &source->tokens[i];
        if (token->starts_line) {
            body = function_body(source, i);
            parameters = 0;
        }
        if (is_numbered(source, i, '%') || is_numbered(source, i, '@'))
            insert(edits, file, token->start + 1, "v");
        else if (token->kind == TOKEN_NUMBER && token->starts_line && token_is(source, i + 1, ":"))
            insert(edits, file, token->start, "v");
        parameters += is_numbered(source, i, '%');
        if (i == body && !token_is(source, i + 2, ":"))
            insert(edits, file, token->end, arena_printf(edits->arena, "\nv%u:", parameters));
    }
}

// `, !dbg !12` and the like, which tie each instruction to all the metadata.
static void strip_attachments(struct edits *edits, uint32_t file, const struct source *source)
{
    edits_add(edits, 0);
    for (uint32_t i = 1; i < source->count; i++)
        if (has_sigil(source, i, '!') && !is_numbered(source, i, '!') &&
            is_numbered(source, i + 1, '!') && !token_starts_line(source, i + 1))
            edits_delete_tokens(edits, file, source,
                                (struct text_range){i - token_is(source, i - 1, ","), i + 2});
    for (uint32_t line = 0; line < source->count; line = next_line(source, line))
        for (uint32_t i = line; i < line + 5; i++)
            if (token_is_in(source, i,
                            " @llvm.dbg.value @llvm.dbg.declare @llvm.dbg.label @llvm.dbg.assign "
                            "#dbg_value #dbg_declare #dbg_label #dbg_assign !llvm.dbg.cu ") &&
                i < next_line(source, line))
                edits_delete_tokens(edits, file, source,
                                    (struct text_range){line, next_line(source, line)});
}

static void declare_functions(struct edits *edits, uint32_t file, const struct source *source)
{
    for (uint32_t line = 0; line < source->count; line = next_line(source, line)) {
        uint32_t body = function_body(source, line), name = line;
        if (body == NONE)
            continue;
        while (name < body && !has_sigil(source, name, '@'))
            name++;
        if (token_kind(source, name + 1) != TOKEN_OPEN || name + 1 >= body)
            continue;
        uint32_t linkage = token_is_in(source, line + 1,
                                       " internal private linkonce linkonce_odr weak weak_odr "
                                       "available_externally ");
        edits_add(edits, 0);
        edits_replace_tokens(edits, file, source, (struct text_range){line, line + 1 + linkage},
                             "declare");
        edits_delete_tokens(
            edits, file, source,
            (struct text_range){token_after(source, name + 1), token_after(source, body)});
    }
}

static void apply(struct reduction *reduction, edit_finder *find)
{
    SCRATCH_ARENA(arena);
    struct edits edits = edits_begin(&arena, reduction);
    for (uint32_t i = 0; i < edits.tree.count; i++) {
        const struct tree_file *file = &edits.tree.items[i];
        if (language_of(file) == &language_llvm && file_is_editable(file)) {
            struct source source = source_read(&arena, file);
            find(&edits, i, &source);
        }
    }
    edits.puzzle.min_chance = MIN_CHANCE_QUICK;
    edits.puzzle.may_grow = true;
    edits_solve(&edits, reduction);
}

void simplify_llvm(struct reduction *reduction)
{
    apply(reduction, strip_attachments);
    apply(reduction, declare_functions);
    apply(reduction, name_values);
}
