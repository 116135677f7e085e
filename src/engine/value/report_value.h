/* report_value.h: a value as a report keeps it: as text, with no reference to its target. */
#pragma once

#include "engine/base/text.h"
#include "engine/base/vector.h"

typedef VECTOR(struct report_value) report_values;

struct report_value {
    const char *name;
    const char *value; // NULL if optimised away
    bool uncertain;    // it may be stale
    bool has_word; // `value` spells this tagged word of a runtime, whose own printer may do better
    uint64_t word;
    report_values children; // its members or elements, if it is too long to take in at a glance
};

// What a string or a reference holds says more than where it is.
static inline const char *value_without_address(const char *text)
{
    const char *end = text_starts_with(text, "@0x") ? strstr(text, ": ") : NULL;
    text = end ? end + 2 : text;
    const char *string = text_starts_with(text, "0x") ? strchr(text, '"') : NULL;
    const char *arrow = string ? strstr(text, " -> ") : NULL; // its target merely holds a string
    return string && !(arrow && arrow < string) ? string : text;
}
