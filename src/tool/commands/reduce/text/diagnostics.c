#include "tool/commands/reduce/text/diagnostics.h"

#include "engine/base/text.h"
#include "tool/commands/reduce/text/language.h"
#include "tool/support/must.h"
#include "tool/trial/output_line.h"

#include <ctype.h>

enum { MAX_COMPLAINTS = 4, MAX_LINE = 1000, MAX_COMPLAINT_LENGTH = 400, WORDS_OF_A_KIND = 3 };

// Copies the next line without its colours, and moves past it.
static bool take_line(const char **output, char line[MAX_LINE])
{
    size_t length = strcspn(*output, "\n"), kept = min_u64(length, MAX_LINE - 1);
    if (!**output)
        return false;
    memcpy(line, *output, kept);
    line[kept] = '\0';
    output_line_clean(line);
    *output += length + ((*output)[length] == '\n');
    return true;
}

static uint64_t kind_of(const char *text)
{
    if (*text == '[')
        return hash_bytes(HASH_START, text, strcspn(text, "]"));
    uint64_t hash = HASH_START;
    for (unsigned words = 0; *text && words < WORDS_OF_A_KIND;) {
        size_t length = strcspn(text, " ");
        if (length > 1 && strspn(text, "abcdefghijklmnopqrstuvwxyz-") == length) {
            hash = hash_bytes(hash, text, length);
            words++;
        }
        text += length + (text[length] == ' ');
    }
    return hash;
}

error_kinds errors_of(struct arena *arena, const char *output)
{
    error_kinds kinds = {0};
    for (char line[MAX_LINE]; take_line(&output, line);) {
        const char *text = output_line_error(line);
        if (text)
            must_push(arena, &kinds, kind_of(text));
    }
    return kinds;
}

static size_t count_kind(const error_kinds *kinds, uint64_t kind)
{
    size_t count = 0;
    vector_for_each (one, kinds)
        count += *one == kind;
    return count;
}

bool errors_exceed(const error_kinds *errors, const error_kinds *known)
{
    vector_for_each (kind, errors)
        if (count_kind(errors, *kind) > count_kind(known, *kind))
            return true;
    return false;
}

void errors_allow(struct arena *arena, error_kinds *known, const error_kinds *errors)
{
    vector_for_each (kind, errors)
        if (count_kind(errors, *kind) > count_kind(known, *kind))
            must_push(arena, known, *kind);
}

static void add_quoted_words(struct arena *arena, quoted_words *words, struct bytes line)
{
    static const char left_quote[] = "\xe2\x80\x98", right_quote[] = "\xe2\x80\x99";
    uint8_t *text = must(arena_copy(arena, line.data, line.size));
    // GCC's curly quotes are bytes beyond ASCII, which would be part of a word.
    for (size_t i = 0; i + 3 <= line.size; i++)
        if (memcmp(text + i, left_quote, 3) == 0 || memcmp(text + i, right_quote, 3) == 0)
            memset(text + i, '\'', 3);
    line.data = text;
    size_t before = words->count;
    for (int round = 0; round < 2 && words->count == before; round++) {
        struct bytes word;
        for (size_t end = 0; next_plain_word(line, &end, &word);) {
            size_t start = end - word.size;
            if (round > 0 || (start > 0 && strchr("'`\"", text[start - 1])) ||
                (end < line.size && strchr("'`\"", text[end])))
                must_push(arena, words, word);
        }
    }
}

quoted_words words_complained_of(struct arena *arena, const char *output)
{
    quoted_words words = {0};
    char line[MAX_LINE];
    for (unsigned complaints = 0; complaints < MAX_COMPLAINTS && take_line(&output, line);) {
        const char *mark = strstr(line, "rror") ?: strstr(line, "ndefined");
        if (!mark && (mark = strstr(line, ".go:"))) // Go's errors have no word to mark them
            mark = strchr(mark, ' ');
        if (mark)
            add_quoted_words(arena, &words,
                             bytes_clip(bytes_of_text(mark), 0, MAX_COMPLAINT_LENGTH));
        complaints += mark != NULL;
    }
    return words;
}
