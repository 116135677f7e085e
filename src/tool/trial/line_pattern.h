/* line_pattern.h: TRANSITIONAL; capture.c can call regcomp, regexec and regfree itself. */
#pragma once

#include <regex.h>

struct line_pattern {
    regex_t regex;
};

#define line_pattern_open(pattern, text) (regcomp(&(pattern)->regex, text, REG_EXTENDED) == 0)
#define line_pattern_finds(pattern, line, match) (!regexec(&(pattern)->regex, line, 1, match, 0))
#define line_pattern_close(pattern) regfree(&(pattern)->regex)
