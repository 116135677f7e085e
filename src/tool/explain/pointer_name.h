/* pointer_name.h: the source's name for the pointer that an access went through.
 *
 * The name is one that the user's own frame knows, even if the fault lies in a library that it
 * called. The pointer is traced back through the copies and loads that surely led to the fault. */
#pragma once

#include "engine/report/analysis.h"
#include "engine/value/path.h"

struct named_pointer {
    const char *name; // such as "node->next"; NULL if there is none
    struct lvalue
        lvalue;        // null if only a symbol names it. It may be a smart pointer or a container
    bool is_in_memory; // so `lvalue` and its owner can be read
    uint64_t value;
};

// `number` is the register through which the faulting frame used `address`; or NO_REGISTER.
struct named_pointer name_bad_pointer(struct analysis *analysis, unsigned number, uint64_t address);

// What a plain or smart pointer points to, or where an empty container keeps its elements.
bool pointer_value(struct object pointer, uint64_t *out);

// Concludes that the access went through that pointer, which is NULL, nearly so, or empty.
void conclude_null_access(struct analysis *analysis, const char *verb, uint64_t size,
                          uint64_t address, const struct named_pointer *pointer);
