/* reply.h: the pieces of a symbolizer's answer, written fast enough for hundreds of megabytes. */
#pragma once

#include "engine/base/writer.h"
#include "tool/symbols/symbolizer.h"

// To standard output.
struct writer reply_writer(struct arena *arena);

// Exits if the client has gone or the disk is full.
void reply_flush(struct writer *out);

static inline void reply_put(struct writer *out, const char *text)
{
    size_t size = strlen(text);
    if (size > out->capacity - out->length) {
        writer_put(out, text, size);
        return;
    }
    memcpy(out->data + out->length, text, size);
    out->length += size;
}

// Text from the target, or "??" for NULL. A control character in it cannot break the protocol.
void reply_name(struct writer *out, const char *name);
void reply_decimal(struct writer *out, uint64_t value);
void reply_address(struct writer *out, uint64_t address, unsigned least_digits);

// Starts to fetch what the answers after `next` point at, which lies scattered in memory.
void reply_prefetch(const struct named_address *next, const struct named_address *end);

// Says on standard error why the answers are partial, if they are and it has not yet.
void reply_warn_once(struct symbolizer *symbolizer, bool *warned);
