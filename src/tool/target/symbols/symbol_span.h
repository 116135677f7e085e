/* symbol_span.h: a stretch of addresses that one ELF symbol names, or that none does. */
#pragma once

#include "engine/module/place.h"

struct symbol_span {
    uint64_t end;
    uint64_t address;   // of the symbol
    const char *name;   // or NULL
    bool may_be_shared; // as module_may_share_code says
};

// The span that begins at `address`. The last one ends at UINT64_MAX.
struct symbol_span symbol_span_at(struct module *module, uint64_t address);
