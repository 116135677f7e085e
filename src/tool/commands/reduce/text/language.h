/* language.h: the little that the reducer knows about each family of languages, as data.
 *
 * All of it is a guess that the command will judge, so a wrong entry costs runs and never the
 * crash. Lists of words are strings with a space before and after each word. */
#pragma once

#include "tool/commands/reduce/text/file_tree.h"

enum code_layout {
    LAYOUT_INDENTED,   // a line ends a statement, and deeper lines are its block
    LAYOUT_LINES,      // a line or a semicolon ends it, and braces hold its block
    LAYOUT_SEMICOLONS, // only a semicolon or a block ends it
    LAYOUT_LISTS,      // Lisp
};

enum syntax_trait {
    SLASH_COMMENTS = 1 << 0,
    HASH_COMMENTS = 1 << 1,
    SINGLE_QUOTES = 1 << 2, // hold strings, not just characters
    BACK_QUOTES = 1 << 3,
    LONG_STRINGS = 1 << 4, // any string may span lines
    HERE_DOCUMENTS = 1 << 5,
    REGEX_LITERALS = 1 << 6,
    PREPROCESSOR = 1 << 7,
    TYPE_FIRST = 1 << 8,    // `int x` declares x
    CLOSING_WORDS = 1 << 9, // `end` closes a block
    DECORATORS = 1 << 10,   // a line that starts with @ belongs to the next
    BINDING_IMPORTS = 1 << 11,
    DATA = 1 << 12,     // every element of a list can go, and none refers to another
    COMMANDS = 1 << 13, // it runs programs
    SIGILS = 1 << 14,   // LLVM's %, @, ! and # are part of a name
};

struct syntax {
    const char *extensions;
    enum code_layout layout;
    unsigned traits;
    const char *line_comment;  // beside those in the traits; or NULL
    const char *word_marks;    // what a word may hold beside letters, digits and _
    const char *keywords;      // never renamed
    const char *import_words;  // or NULL
    const char *empty_block;   // what a block without statements must hold; or NULL
    const char *missing_value; // stands in for a block's deleted result; or NULL
    const char *stub;          // a body that suits any function; or NULL
};

extern const struct syntax language_go, language_llvm, language_rust;

// By the file's name, or else its #! line. Never NULL.
const struct syntax *language_of(const struct tree_file *file);

// The end of a path that may tell the language: the extension, or a whole name such as Makefile.
const char *language_clue(const char *path);
bool clue_tells_language(const char *clue);

static inline bool language_has(const struct syntax *language, enum syntax_trait trait)
{
    return language->traits & trait;
}

// The list may be NULL.
bool word_is_in(struct bytes word, const char *list);

// Bytes beyond ASCII count, so that a name in any script is one word.
static inline bool is_word_byte(uint8_t c)
{
    return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' ||
           c >= 0x80;
}

// Finds the next run of such bytes at or after *offset, and moves *offset past it.
bool next_plain_word(struct bytes text, size_t *offset, struct bytes *word);

static inline struct bytes bytes_of_text(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}
