/* settings.h: the words of --guard, which reach the library in the variable INQUEST_GUARD. */
#pragma once

#include "guard/layout.h"

#include <string.h>

#define GUARD_VARIABLE "INQUEST_GUARD="

// The supervisor ends the environment with an LD_PRELOAD and with this variable, which the library
// takes away again. Its value is "ROW:FILTER:PATH:WORDS": the process's row in the file of tallies,
// and an enum guard_inherited_filter.
#define GUARD_SUPERVISED_VARIABLE "INQUEST_GUARD_SUPERVISED="

#define GUARD_DEFAULT_BUDGET (UINT64_C(1) << 30)

// The seccomp filters that a program starts under.
enum guard_inherited_filter {
    FILTER_NONE,
    FILTER_TRIED, // the supervisor has the same, and has lived through the guard's calls
    FILTER_UNKNOWN,
};

struct guard_settings {
    unsigned modes;
    uint64_t budget; // bytes that guarding may add to a process
};

// Reads at most 12 digits, and moves past them.
static inline uint64_t guard_take_number(const char **text)
{
    uint64_t number = 0;
    for (int digits = 0; digits < 12 && **text >= '0' && **text <= '9'; digits++)
        number = number * 10 + (uint64_t)(*(*text)++ - '0');
    return number;
}

static inline bool guard_parse_budget(const char *text, const char *end, uint64_t *out)
{
    uint64_t number = guard_take_number(&text);
    int unit = text + 1 == end ? *text | 0x20 : 0;
    *out = number << (unit == 'g' ? 30 : 20);
    return number > 0 && number < 1 << 24 && (unit == 'm' || unit == 'g');
}

// The words are separated by commas. False if one is unknown.
static inline bool guard_parse_settings(const char *words, struct guard_settings *out)
{
    static const char *const names[] = {"before", "exact", "sample", "mprotect"}; // as the bits
    static const char budget[] = "budget=";
    *out = (struct guard_settings){.budget = GUARD_DEFAULT_BUDGET};
    while (*words) {
        size_t length = strcspn(words, ","), i = 0;
        while (i < COUNT(names) &&
               (strlen(names[i]) != length || strncmp(words, names[i], length) != 0))
            i++;
        if (i < COUNT(names))
            out->modes |= 1U << i;
        else if (strncmp(words, budget, strlen(budget)) != 0 ||
                 !guard_parse_budget(words + strlen(budget), words + length, &out->budget))
            return false;
        words += length + (words[length] && words[length + 1]);
    }
    return true;
}
