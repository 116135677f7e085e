#include "tool/trial/output_line.h"

#include "engine/base/text.h"

#include <ctype.h>

size_t output_line_clean(char *line)
{
    char *out = strchrnul(line, '\033');
    for (const char *in = out; *in;) {
        if (in[0] == '\033' && in[1] == '[') {
            in += 2 + strspn(in + 2, "0123456789;:?");
            in += *in != '\0';
        } else {
            *out++ = *in++;
        }
    }
    while (out > line && isspace((unsigned char)out[-1]))
        out--;
    *out = '\0';
    return (size_t)(out - line);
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
    static const char *const parts[] = {": Assertion ", "' panicked at",
                                        "==ERROR: ", "' has overflowed its stack",
                                        "internal compiler error"};
    for (const char *const *opening = openings; *opening; opening++)
        if (**opening == *line && text_starts_with(line, *opening))
            return true;
    for (size_t i = 0; i < COUNT(parts); i++)
        if (text_contains(line, parts[i]))
            return true;
    return false;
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
