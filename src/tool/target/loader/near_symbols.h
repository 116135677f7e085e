/* near_symbols.h: what is defined in the place of a symbol that is missing, and why that is not it.
 *
 * Limits: it looks for the first 8 of the missing symbols. */
#pragma once

#include "tool/target/loader/file_check.h"

// The later, the more it explains.
enum nearness {
    NEAR_NOTHING,
    NEAR_OTHER_PARAMETERS,
    NEAR_OTHER_LINKAGE, // one is declared extern "C"
    NEAR_NOT_EXPORTED,
    NEAR_NOT_SHARED, // in a library that was opened without RTLD_GLOBAL
    NEAR_OTHER_STANDARD_LIBRARY,
    NEAR_OTHER_STRING_ABI,
};

struct near_symbol {
    enum nearness kind;
    const char *wanted, *found; // as the files spell them
    const struct loaded *owner;
};

struct near_symbol near_symbol_find(struct file_check *in, const text_list *missing);

// So that no host is to be expected to define it.
static inline bool near_symbol_is_of_other_abi(const struct near_symbol *near)
{
    return near->kind >= NEAR_OTHER_STANDARD_LIBRARY;
}

// Gives the problem its evidence and remedy. False if nothing is near.
bool near_symbol_explain(struct file_check *in, struct problem *problem, const struct loaded *asker,
                         const struct near_symbol *near);
