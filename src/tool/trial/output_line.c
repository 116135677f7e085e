#include "tool/trial/output_line.h"

#include "engine/base/text.h"
#include "tool/support/encoding.h"

#include <ctype.h>

size_t output_line_clean(char *line)
{
    char *out = strchrnul(line, '\033');
    for (const char *in = out, *end = in + strlen(in); in < end;) {
        size_t skipped = control_sequence_size(in, (size_t)(end - in), NULL);
        if (!skipped)
            *out++ = *in++;
        in += skipped;
    }
    while (out > line && isspace((unsigned char)out[-1]))
        out--;
    *out = '\0';
    return (size_t)(out - line);
}

// Rust writes "thread 'main'", and in later versions "thread 'main' (20721)".
static bool follows_thread_name(const char *line, const char *words)
{
    const char *at = strstr(line, words);
    return at && at > line && (at[-1] == '\'' || (at[-1] == ')' && text_contains(line, "' (")));
}

bool output_line_announces_crash(const char *line)
{
    static const char *const openings[] = {"*** ",
                                           "AddressSanitizer:",
                                           "Fatal Python error",
                                           "Fatal glibc error",
                                           "Invalid memory access",
                                           "PLEASE submit a bug report",
                                           "Segmentation fault",
                                           "Stack dump:",
                                           "Stack overflow",
                                           "Stacktrace:",
                                           "[0x",
                                           "corrupted ",
                                           "double free or corruption",
                                           "fatal error: ",
                                           "fatal runtime error",
                                           "free(): ",
                                           "malloc(): ",
                                           "munmap_chunk(): ",
                                           "panic: ",
                                           "realloc(): ",
                                           "terminate called",
                                           "# A fatal error has been detected",
                                           NULL};
    static const char *const parts[] = {": Assertion ", "==ERROR: ", "internal compiler error"};
    for (const char *const *opening = openings; *opening; opening++)
        if (**opening == *line && text_starts_with(line, *opening))
            return true;
    for (size_t i = 0; i < COUNT(parts); i++)
        if (text_contains(line, parts[i]))
            return true;
    return follows_thread_name(line, " panicked at") ||
           follows_thread_name(line, " has overflowed its stack");
}

// Lines of source are quoted with an indent or a number.
const char *output_line_error(const char *line)
{
    static const char *const marks[] = {"error: ", "error[", "Error: ", "fatal error: ", NULL};
    static const char *const summaries[] = {"aborting due to", "could not compile",
                                            "internal compiler error", "error in backend", NULL};
    if (isspace((unsigned char)*line) || line[strspn(line, "0123456789 ")] == '|')
        return NULL;
    if (text_starts_with(line, "error: internal compiler error[")) // rustc, told to panic at it
        return strchr(line, '[');
    for (const char *at = line; at; at = (at = strstr(at, ": ")) ? at + 2 : NULL)
        if (text_starts_with_any(at, marks)) {
            const char *text = at + strcspn(at, ":[");
            return *text == ':' && text_starts_with_any(text + 2, summaries) ? NULL : text;
        }
    return NULL;
}

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || (c && strchr("_.-/", c));
}

const char *output_line_next_field(const char *text, size_t *length)
{
    const char *digit = strpbrk(text, "0123456789");
    if (!digit)
        return NULL;
    const char *start = digit, *end = digit;
    while (start > text && is_in_word(start[-1]))
        start--;
    while (is_in_word(*end))
        end++;
    *length = (size_t)(end - start);
    return start;
}

// Padding follows the width of the numbers, so it is no part of the shape.
static uint64_t hash_without_spaces(uint64_t hash, const char *text, const char *end)
{
    for (; text < end; text++)
        if (*text != ' ')
            hash = hash_bytes(hash, text, 1);
    return hash;
}

uint64_t output_line_shape(const char *line)
{
    uint64_t hash = HASH_START;
    size_t length;
    for (const char *field; (field = output_line_next_field(line, &length)); line = field + length)
        hash = hash_text(hash_without_spaces(hash, line, field), "0");
    return hash_without_spaces(hash, line, line + strlen(line));
}
