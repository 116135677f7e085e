/* reply.h: the pieces of a symbolizer's answer, written fast enough for hundreds of megabytes. */
#pragma once

#include "engine/base/writer.h"
#include "tool/target/symbols/symbolizer.h"

// To standard output.
struct writer reply_writer(struct arena *arena);

// Exits if the client has gone or the disk is full.
void reply_flush(struct writer *out);

static inline void reply_bytes(struct writer *out, const char *bytes, size_t size)
{
    if (size >= out->capacity - out->length) {
        writer_put(out, bytes, size);
        return;
    }
    memcpy(out->data + out->length, bytes, size);
    out->length += size;
}

static inline void reply_put(struct writer *out, const char *text)
{
    reply_bytes(out, text, strlen(text));
}

// Text from the target, or "??" for NULL. A control character in it cannot break the protocol.
void reply_name(struct writer *out, const char *name);
void reply_decimal(struct writer *out, uint64_t value);
void reply_address(struct writer *out, uint64_t address, unsigned least_digits);

// Writes the reply for answers[index]. Several threads may call it at once.
typedef void reply_function(const void *context, size_t index, struct writer *out);

// Sends a reply for each answer, in order. Many are formatted side by side.
void reply_to_all(struct writer *out, const struct named_address *answers, size_t count,
                  reply_function *reply, const void *context);

// Says on standard error why the answers are partial, if they are and it has not yet.
void reply_warn_once(struct symbolizer *symbolizer, bool *warned);
