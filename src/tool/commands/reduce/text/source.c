#include "tool/commands/reduce/text/source.h"

#include "tool/commands/reduce/text/lexer.h"
#include "tool/support/must.h"

// What is open at some point. Anything deeper than MAX_NESTING stays unpaired.
struct openers {
    uint32_t tokens[MAX_NESTING];
    unsigned depth, excess;
};

static void push(struct openers *open, uint32_t token)
{
    if (open->depth < MAX_NESTING)
        open->tokens[open->depth++] = token;
    else
        open->excess++;
}

static void mark_directives(struct source *source)
{
    struct openers open = {0};
    for (uint32_t line = 0, end; line < source->count; line = end) {
        end = next_line(source, line);
        if (!token_is(source, line, "#"))
            continue;
        bool opens = token_is_in(source, line + 1, " if ifdef ifndef ");
        bool closes = token_is(source, line + 1, "endif");
        for (uint32_t i = line; i < end; i++) {
            source->tokens[i].in_directive = true;
            source->tokens[i].in_conditional =
                opens || closes || token_is_in(source, line + 1, " else elif ");
        }
        if (opens)
            push(&open, line);
        else if (closes && open.excess)
            open.excess--;
        else if (closes && open.depth)
            source->tokens[open.tokens[--open.depth]].partner = line;
    }
}

// A closer looks a little way down the stack, so that one stray opener spoils nothing else.
static void close_bracket(struct source *source, struct openers *open, uint32_t closer)
{
    uint8_t closing = token_text(source, closer).data[0];
    uint8_t wanted = closing == ')' ? '(' : closing - 2;
    for (unsigned down = 1; down <= 3 && down <= open->depth; down++) {
        uint32_t opener = open->tokens[open->depth - down];
        if (token_text(source, opener).data[0] == wanted) {
            source->tokens[opener].partner = closer;
            source->tokens[closer].partner = opener;
            open->depth -= down;
            return;
        }
    }
}

static void pair_brackets(struct source *source)
{
    struct openers in_code = {0}, in_directive = {0};
    for (uint32_t i = 0; i < source->count; i++) {
        const struct token *token = &source->tokens[i];
        struct openers *open = token->in_directive ? &in_directive : &in_code;
        if (token->starts_line)
            in_directive.depth = in_directive.excess = 0;
        if (token->kind == TOKEN_OPEN)
            push(open, i);
        else if (token->kind == TOKEN_CLOSE && open->excess)
            open->excess--;
        else if (token->kind == TOKEN_CLOSE)
            close_bracket(source, open, i);
    }
    for (struct token *token = source->tokens; token && token < source->tokens + source->count;
         token++)
        if ((token->kind == TOKEN_OPEN || token->kind == TOKEN_CLOSE) && token->partner == NONE)
            token->kind = TOKEN_PUNCTUATION;
}

bool closes_block(const struct source *source, uint32_t i)
{
    if (!language_has(source->language, CLOSING_WORDS))
        return false;
    return token_is_in(source, i, " end fi done esac endif endfunction endmodule endforeach ") ||
           (token_is(source, i, "<") && token_is(source, i + 1, "/"));
}

static bool opens_block(const struct source *source, uint32_t line, uint32_t end)
{
    uint32_t word = line + token_is_in(source, line, " private protected abstract local ");
    if (token_is(source, end - 1, "end") || token_kind(source, line) != TOKEN_WORD ||
        (token_is(source, line, "abstract") && token_is(source, word, "def")))
        return false;
    if (token_is_in(source, word,
                    " class module struct enum lib def macro function if unless while until for "
                    "case begin "))
        return true;
    for (uint32_t i = line; i < end; i++)
        if (token_is(source, i, "do"))
            return true;
    return false;
}

// Takes in the brackets from `first` up to `end`, and returns the innermost that is open, or NONE.
static uint32_t pass_brackets(const struct source *source, struct openers *open, uint32_t first,
                              uint32_t end)
{
    for (uint32_t i = first; i < end; i++)
        if (token_kind(source, i) == TOKEN_OPEN)
            push(open, i);
        else if (token_kind(source, i) == TOKEN_CLOSE)
            open->depth--;
    return open->depth ? open->tokens[open->depth - 1] : NONE;
}

// Indentation finds most blocks; this finds those whose body is not indented. A block that starts
// and ends in different brackets stays unpaired, since units must nest.
static void pair_closing_words(struct source *source)
{
    struct openers open = {0}, brackets = {0};
    uint32_t inside = NONE, opened_inside[MAX_NESTING + 1] = {0};
    for (uint32_t line = 0, end; line < source->count; line = end) {
        end = next_line(source, line);
        uint16_t indent = source->tokens[line].indent;
        while (open.depth && source->tokens[open.tokens[open.depth - 1]].indent > indent)
            open.depth--;
        struct token *top = open.depth ? &source->tokens[open.tokens[open.depth - 1]] : NULL;
        if (top && top->indent == indent && closes_block(source, line)) {
            if (opened_inside[--open.depth] == inside)
                top->partner = line;
        } else if (opens_block(source, line, end)) {
            opened_inside[open.depth] = inside;
            push(&open, line);
        }
        inside = pass_brackets(source, &brackets, line, end);
    }
}

struct source source_read(struct arena *arena, const struct tree_file *file)
{
    struct source source = {.language = language_of(file), .text = file->content};
    lex(arena, &source);
    if (language_has(source.language, PREPROCESSOR))
        mark_directives(&source);
    pair_brackets(&source);
    if (language_has(source.language, CLOSING_WORDS))
        pair_closing_words(&source);
    return source;
}

bool file_is_editable(const struct tree_file *file)
{
    return file_is_text(file) && !file->kept && !file->generated &&
           file->content.size <= MAX_SOURCE_SIZE;
}

struct source *sources_read(struct arena *arena, const struct file_tree *tree)
{
    struct source *sources = must(arena_array(arena, struct source, tree->count + 1));
    for (size_t i = 0; i < tree->count; i++) {
        const struct tree_file *file = &tree->items[i];
        sources[i] = file_is_editable(file) ? source_read(arena, file)
                                            : (struct source){.language = language_of(file)};
    }
    return sources;
}
