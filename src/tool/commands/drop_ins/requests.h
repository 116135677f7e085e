/* requests.h: a symbolizer's questions, a line each, from its arguments or from standard input.
 *
 * A client that talks through a pipe sends a line and waits for the answer, so a batch is only the
 * lines that have arrived. A file or a flood of lines comes as large batches, which are faster. */
#pragma once

#include "engine/module/module.h"

struct request_batch {
    char **lines; // without their endings or the blanks around them
    size_t count;
    struct arena *arena; // lasts for this batch
};

typedef void batch_handler(void *context, struct request_batch batch);

// Hands over the arguments if there are any, and otherwise the input until it ends.
void requests_serve(char **arguments, size_t count, batch_handler *handle, void *context);

// Reads a whole word as a number. `base` 0 takes C's prefixes; 16 takes an optional 0x.
bool request_number(const char *word, unsigned base, uint64_t *out);

// Reads "name" or "name+offset".
bool request_symbol(struct module *module, const char *word, uint64_t *out);
