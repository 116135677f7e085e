#include "tool/commands/reduce/text/lexer.h"

#include "tool/support/encoding.h"
#include "tool/support/must.h"

#include <ctype.h>

// Bounds the search for a closer, so that a file full of openers is read in linear time.
enum { MAX_FAILED_SEARCHES = 64, MAX_DELIMITER = 32, MAX_REGEX = 400 };

struct lexer {
    struct source *source;
    const struct syntax *language;
    const uint8_t *text;
    size_t size;
    unsigned failed_searches;
    struct bytes here_word; // of a here-document that starts on the next line
};

static uint8_t peek(const struct lexer *lexer, size_t at)
{
    return at < lexer->size ? lexer->text[at] : 0;
}

static bool looking_at(const struct lexer *lexer, size_t at, const char *text)
{
    size_t length = strlen(text);
    return at + length <= lexer->size && memcmp(lexer->text + at, text, length) == 0;
}

static size_t line_end(const struct lexer *lexer, size_t at)
{
    const uint8_t *newline = memchr(lexer->text + at, '\n', lexer->size - at);
    return newline ? (size_t)(newline - lexer->text) : lexer->size;
}

// The functions that scan something return its end, or 0 if it is not there.
static size_t scan_past(struct lexer *lexer, size_t at, const char *closer, size_t length)
{
    if (lexer->failed_searches > MAX_FAILED_SEARCHES)
        return 0;
    const uint8_t *found = memmem(lexer->text + at, lexer->size - at, closer, length);
    lexer->failed_searches += !found;
    return found ? (size_t)(found - lexer->text) + length : 0;
}

static size_t scan_comment(struct lexer *lexer, size_t at)
{
    const struct syntax *language = lexer->language;
    uint8_t before = at ? lexer->text[at - 1] : '\n';
    if (language_has(language, SLASH_COMMENTS) && looking_at(lexer, at, "/*"))
        return scan_past(lexer, at + 2, "*/", 2);
    if (language->layout == LAYOUT_LISTS && looking_at(lexer, at, "#|"))
        return scan_past(lexer, at + 2, "|#", 2);
    if (language_has(language, CLOSING_WORDS) && looking_at(lexer, at, "<!--"))
        return scan_past(lexer, at + 4, "-->", 3);
    bool slashes = language_has(language, SLASH_COMMENTS) && looking_at(lexer, at, "//") &&
                   (before != ':' || language->layout != LAYOUT_INDENTED);
    bool hash = language_has(language, HASH_COMMENTS) && lexer->text[at] == '#' && before != '$' &&
                before != '{' && peek(lexer, at + 1) != '{';
    bool own = language->line_comment && looking_at(lexer, at, language->line_comment);
    if (!slashes && !hash && !own)
        return 0;
    size_t end = line_end(lexer, at);
    return lexer->text[end - 1] == '\r' ? end - 1 : end;
}

static size_t scan_quoted(struct lexer *lexer, size_t at, bool spans_lines)
{
    if (lexer->failed_searches > MAX_FAILED_SEARCHES)
        spans_lines = false;
    uint8_t quote = lexer->text[at];
    const char *interpolation = quote == '`' ? "${" : "#{";
    bool interpolates =
        quote == '`' || (quote == '"' && language_has(lexer->language, HERE_DOCUMENTS));
    unsigned depth = 0;
    for (size_t i = at + 1; i < lexer->size; i++) {
        uint8_t c = lexer->text[i];
        if (c == '\\' && !language_has(lexer->language, SIGILS))
            i += 1 + (peek(lexer, i + 1) == '\r');
        else if (c == '\n' && !spans_lines)
            return 0;
        else if (depth > 0 && c == '\n' && quote != '`')
            depth = 0;
        else if (depth > 0)
            depth += (c == '{') - (c == '}');
        else if (interpolates && looking_at(lexer, i, interpolation))
            depth = 1, i++;
        else if (c == quote)
            return i + 1;
    }
    lexer->failed_searches++;
    return 0;
}

// 'x' or '\n', and not a lifetime or a quoted symbol.
static size_t scan_character(struct lexer *lexer, size_t at)
{
    size_t i = at + 2;
    if (peek(lexer, at + 1) == '\\')
        for (i++; isalnum(peek(lexer, i)) || peek(lexer, i) == '{' || peek(lexer, i) == '}';)
            i++;
    while ((peek(lexer, i) & 0xc0) == 0x80)
        i++;
    return peek(lexer, i) == '\'' ? i + 1 : 0;
}

// C++'s R"tag(...)tag" and Rust's r#"..."#.
static size_t scan_raw_string(struct lexer *lexer, size_t at)
{
    char closer[MAX_DELIMITER + 2];
    size_t length = 1;
    if (lexer->language == &language_rust && lexer->text[at] == 'r') {
        closer[0] = '"';
        while (length < MAX_DELIMITER && peek(lexer, at + length) == '#')
            closer[length++] = '#';
        if (peek(lexer, at + length) == '"')
            return scan_past(lexer, at + length + 1, closer, length);
    } else if (language_has(lexer->language, PREPROCESSOR) && looking_at(lexer, at, "R\"")) {
        closer[0] = ')';
        for (; length < MAX_DELIMITER && is_word_byte(peek(lexer, at + 1 + length)); length++)
            closer[length] = lexer->text[at + 1 + length];
        closer[length] = '"';
        if (peek(lexer, at + 1 + length) == '(')
            return scan_past(lexer, at + length + 2, closer, length + 1);
    }
    return 0;
}

static size_t scan_regex(struct lexer *lexer, size_t at)
{
    uint32_t before = lexer->source->count - 1;
    if (!token_is_in(lexer->source, before, " ( [ , = : ! && || ? ~ == return when if "))
        return 0;
    bool in_class = false;
    for (size_t i = at + 1; i < at + MAX_REGEX && peek(lexer, i) && lexer->text[i] != '\n'; i++) {
        uint8_t c = lexer->text[i];
        if (c == '/' && !in_class)
            return i + 1;
        in_class = c == '[' || (in_class && c != ']');
        i += c == '\\';
    }
    return 0;
}

static size_t scan_string(struct lexer *lexer, size_t at)
{
    const struct syntax *language = lexer->language;
    bool is_lisp = language->layout == LAYOUT_LISTS;
    switch (lexer->text[at]) {
    case '"':
        if (language->empty_block && looking_at(lexer, at, "\"\"\""))
            return scan_past(lexer, at + 3, "\"\"\"", 3);
        return scan_quoted(lexer, at, language_has(language, LONG_STRINGS));
    case '\'':
        if (language->empty_block && looking_at(lexer, at, "'''"))
            return scan_past(lexer, at + 3, "'''", 3);
        if (language_has(language, SINGLE_QUOTES))
            return scan_quoted(lexer, at, false);
        return is_lisp ? 0 : scan_character(lexer, at);
    case '`':
        return language_has(language, BACK_QUOTES) ? scan_quoted(lexer, at, true) : 0;
    case '/':
        return language_has(language, REGEX_LITERALS) ? scan_regex(lexer, at) : 0;
    case '#':
        if (at == 0 && looking_at(lexer, 0, "#!") && peek(lexer, 2) != '[')
            return line_end(lexer, 0);
        return is_lisp && peek(lexer, at + 1) == '\\' ? min_u64(at + 3, lexer->size) : 0;
    default:
        return scan_raw_string(lexer, at);
    }
}

// Remembers the WORD of <<WORD, <<-WORD or <<~'WORD'.
static void note_here_document(struct lexer *lexer, size_t at)
{
    if (!language_has(lexer->language, HERE_DOCUMENTS) || !looking_at(lexer, at, "<<"))
        return;
    at += 2;
    at += peek(lexer, at) == '-' || peek(lexer, at) == '~';
    at += peek(lexer, at) == '\'' || peek(lexer, at) == '"';
    if (isupper(peek(lexer, at)))
        next_plain_word(lexer->source->text, &at, &lexer->here_word);
}

static size_t scan_here_document(struct lexer *lexer, size_t at)
{
    struct bytes word = lexer->here_word;
    lexer->here_word.size = 0;
    for (; at < lexer->size && lexer->failed_searches <= MAX_FAILED_SEARCHES; at++) {
        while (peek(lexer, at) == ' ' || peek(lexer, at) == '\t')
            at++;
        if (bytes_equal(bytes_clip(lexer->source->text, at, word.size), word) &&
            peek(lexer, at + word.size) <= '\r')
            return at + word.size;
        at = line_end(lexer, at);
    }
    lexer->failed_searches++;
    return 0;
}

static bool continues_word(const struct lexer *lexer, size_t at)
{
    uint8_t c = peek(lexer, at);
    return is_word_byte(c) || (c && strchr(lexer->language->word_marks, c));
}

static size_t scan_token(struct lexer *lexer, size_t at, enum token_kind *kind)
{
    uint8_t c = lexer->text[at];
    size_t end = scan_string(lexer, at);
    *kind = TOKEN_STRING;
    if (end)
        return end;
    bool sigil = language_has(lexer->language, SIGILS) && c && strchr("%@!#", c);
    if (continues_word(lexer, at + sigil)) {
        *kind = isdigit(c) ? TOKEN_NUMBER : TOKEN_WORD;
        for (end = at + 1; continues_word(lexer, end);)
            end++;
        return end;
    }
    *kind = c && strchr("([{", c)   ? TOKEN_OPEN
            : c && strchr(")]}", c) ? TOKEN_CLOSE
                                    : TOKEN_PUNCTUATION;
    note_here_document(lexer, at);
    struct bytes pair = bytes_clip(lexer->source->text, at, 2);
    bool is_pair = pair.size == 2 &&
                   word_is_in(pair, " :: -> => == != <= >= && || += -= *= /= |= &= ++ -- << := ");
    return at + 1 + is_pair;
}

static uint16_t indent_at(const struct lexer *lexer, size_t line)
{
    unsigned width = 0;
    for (uint8_t c; width < 4096 && ((c = peek(lexer, line)) == ' ' || c == '\t'); line++)
        width += c == '\t' ? 8 : 1;
    return width;
}

void lex(struct arena *arena, struct source *source)
{
    struct lexer lexer = {.source = source,
                          .language = source->language,
                          .text = source->text.data,
                          .size = source->text.size};
    VECTOR(struct token) tokens = {0};
    struct bytes body; // it ends where the text does, unless it was converted
    bool is_in_place = encoding_decode(arena, source->text, &body, NULL) &&
                       (uintptr_t)body.data + body.size == (uintptr_t)lexer.text + lexer.size;
    size_t at = is_in_place ? lexer.size - body.size : 0;
    struct token next = {.partner = NONE, .starts_line = true, .indent = indent_at(&lexer, at)};
    while (at < lexer.size) {
        uint8_t c = lexer.text[at];
        enum token_kind kind = TOKEN_STRING;
        size_t end = 0;
        if (c == '\n' && lexer.here_word.size)
            end = scan_here_document(&lexer, at + 1);
        if (!end && isspace(c)) {
            bool joined = token_is(source, source->count - 1, "\\") &&
                          at - source->tokens[source->count - 1].end <= 1;
            if (c == '\n' && !joined) {
                next.starts_line = true;
                next.indent = indent_at(&lexer, at + 1);
            }
            at++;
            continue;
        }
        if (!end && !(at == 0 && looking_at(&lexer, 0, "#!")) && (end = scan_comment(&lexer, at))) {
            must_push(arena, &source->comments, (struct text_range){at, end});
        } else {
            next.start = at;
            next.end = end = end ? end : scan_token(&lexer, at, &kind);
            next.kind = kind;
            must_push(arena, &tokens, next);
            source->tokens = tokens.items;
            source->count = tokens.count;
            next.starts_line = false;
        }
        at = end;
    }
}
