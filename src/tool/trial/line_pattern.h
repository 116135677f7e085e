/* line_pattern.h: the regular expression of --match, held against lines of output.
 *
 * A line of UTF-8 is read by characters, as grep would, and any other by bytes. One thread at a
 * time may use a pattern. */
#pragma once

#include <locale.h>
#include <regex.h>
#include <stdbool.h>

struct line_pattern {
    const char *text;
    regex_t by_bytes, by_characters;
    bool tried_utf8;
    locale_t utf8; // NULL until a line needs it, or if this machine lacks it
};

// The text must outlive the pattern. False if it is no extended regular expression.
bool line_pattern_open(struct line_pattern *pattern, const char *text);

bool line_pattern_finds(struct line_pattern *pattern, const char *line, regmatch_t *match);

void line_pattern_close(struct line_pattern *pattern);
