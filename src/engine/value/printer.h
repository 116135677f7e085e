/* printer.h: what print.c and print_scalar.c share. */
#pragma once

#include "engine/base/writer.h"
#include "engine/value/print.h"

struct printer {
    struct space *space;
    struct arena *arena;
    const struct print_request *request;
    struct writer out;
    unsigned depth, budget;
    bool read_any;
    bool may_be_none; // it is in a union, or an iterator's target: what is wrong is no damage
    report_values *children; // of the value that is being printed; NULL if none are kept
};

// Writes why an object cannot be read.
void print_absence(struct printer *p, struct object object);

// A number, an enum, or a plain pointer with its symbol and its string.
void print_scalar(struct printer *p, struct object object);

// At most `count` characters from `first` on.
void print_string(struct printer *p, struct object first, uint64_t count, bool ends_at_nul);
