/* report_value.h: a value as a report keeps it: as text, with no reference to its target. */
#pragma once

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
