/* source.h: one text file as tokens, with its brackets and blocks paired.
 *
 * Any bytes can be read. A quote or a bracket that is never closed is plain punctuation, and
 * whatever lies between two tokens is white space and comments. */
#pragma once

#include "tool/commands/reduce/text/language.h"

#define NONE UINT32_MAX

enum { MAX_SOURCE_SIZE = 256 << 20, MAX_NESTING = 200 };

enum token_kind {
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_OPEN,
    TOKEN_CLOSE,
    TOKEN_PUNCTUATION,
    TOKEN_ABSENT, // what lies before the first token and after the last
};

struct token {
    uint32_t start, end;
    // For a bracket, the other one. For the first token of a line that opens a block, or of an
    // #if, the first of the line that closes it. Otherwise NONE.
    uint32_t partner;
    uint16_t indent; // of its line
    uint8_t kind;
    bool starts_line : 1;
    bool in_directive : 1;   // of the preprocessor
    bool in_conditional : 1; // a directive from #if to #endif
};

struct text_range {
    uint32_t start, end;
};

struct source {
    const struct syntax *language;
    struct bytes text;
    struct token *tokens;
    uint32_t count;
    VECTOR(struct text_range) comments;
};

// Whether the file may be changed, rather than only stay or go whole.
bool file_is_editable(const struct tree_file *file);

// Reads a text file of at most MAX_SOURCE_SIZE bytes.
struct source source_read(struct arena *arena, const struct tree_file *file);

// One source for each file of the tree; it is empty where the file may not be changed.
struct source *sources_read(struct arena *arena, const struct file_tree *tree);

// These take any index, so that a caller can look ahead and behind freely.
static inline enum token_kind token_kind(const struct source *source, uint32_t i)
{
    return i < source->count ? source->tokens[i].kind : TOKEN_ABSENT;
}

static inline struct bytes token_text(const struct source *source, uint32_t i)
{
    if (i >= source->count)
        return bytes_of_text("");
    const struct token *token = &source->tokens[i];
    return (struct bytes){source->text.data + token->start, token->end - token->start};
}

static inline bool token_is(const struct source *source, uint32_t i, const char *text)
{
    return bytes_equal(token_text(source, i), bytes_of_text(text));
}

static inline bool token_is_in(const struct source *source, uint32_t i, const char *list)
{
    return word_is_in(token_text(source, i), list);
}

static inline bool token_starts_line(const struct source *source, uint32_t i)
{
    return i >= source->count || source->tokens[i].starts_line;
}

// The token after i, or after the whole group if i opens one.
static inline uint32_t token_after(const struct source *source, uint32_t i)
{
    return token_kind(source, i) == TOKEN_OPEN ? source->tokens[i].partner + 1 : i + 1;
}

// The first token of the line after i's, or the count.
static inline uint32_t next_line(const struct source *source, uint32_t i)
{
    do
        i++;
    while (!token_starts_line(source, i));
    return i;
}

// Whether token i, the first of its line, is `end` or the like, or a closing tag.
bool closes_block(const struct source *source, uint32_t i);
