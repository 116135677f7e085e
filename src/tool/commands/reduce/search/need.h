/* need.h: "this cannot stay without that", between two numbered things. */
#pragma once

#include "engine/base/vector.h"

// A search heeds the needs up to some level of caution, and lowers it when nothing more can go.
enum caution {
    NEED_FIRM,
    NEED_HUNCH, // where a search starts
    // It rises to these only if its candidates keep breaking.
    NEED_WHOLE_FUNCTIONS,
    NEED_WHOLE_TYPES,
};

struct need {
    uint32_t user, needed;
    enum caution caution;
};

typedef VECTOR(struct need) need_list;
