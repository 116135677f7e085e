#include "tool/trial/line_pattern.h"

#include "engine/base/text.h"

bool line_pattern_open(struct line_pattern *pattern, const char *text)
{
    *pattern = (struct line_pattern){.text = text};
    return regcomp(&pattern->by_bytes, text, REG_EXTENDED) == 0;
}

static bool is_utf8_beyond_ascii(const char *line)
{
    bool is_beyond = false;
    for (size_t size = strlen(line), length; size; line += length, size -= length) {
        uint32_t character;
        length = *line & 0x80 ? text_decode_utf8(line, size, &character) : 1;
        if (!length)
            return false;
        is_beyond |= length > 1;
    }
    return is_beyond;
}

// Put off, as it costs more than most tries may.
static bool compile_for_utf8(struct line_pattern *pattern)
{
    if (pattern->tried_utf8)
        return pattern->utf8 != NULL;
    pattern->tried_utf8 = true;
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (!utf8)
        return false;
    locale_t old = uselocale(utf8);
    bool ok = regcomp(&pattern->by_characters, pattern->text, REG_EXTENDED) == 0;
    uselocale(old);
    if (ok)
        pattern->utf8 = utf8;
    else
        freelocale(utf8);
    return ok;
}

bool line_pattern_finds(struct line_pattern *pattern, const char *line, regmatch_t *match)
{
    if (!is_utf8_beyond_ascii(line) || !compile_for_utf8(pattern))
        return regexec(&pattern->by_bytes, line, 1, match, 0) == 0;
    locale_t old = uselocale(pattern->utf8);
    bool found = regexec(&pattern->by_characters, line, 1, match, 0) == 0;
    uselocale(old);
    return found;
}

void line_pattern_close(struct line_pattern *pattern)
{
    regfree(&pattern->by_bytes);
    if (pattern->utf8) {
        regfree(&pattern->by_characters);
        freelocale(pattern->utf8);
    }
}
