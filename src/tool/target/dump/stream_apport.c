// An apport report is lines of "Key: value", each continued by lines that begin with a space.
// The core follows "CoreDump: base64". Every line of it is encoded, and padded, on its own.
#include "tool/support/encoding.h"
#include "tool/support/must.h"
#include "tool/target/dump/stream.h"

enum { FIELDS_LIMIT = 256 << 20, NOT_A_DIGIT = 64 }; // the limit is on the text before the core

struct apport_reader {
    struct stream stream;
    uint8_t digit_values[256];
    uint32_t bits;
    unsigned bit_count;
    bool at_line_start, finished;
};

// Leaves the source just after the field's name. False if there is no such field.
static bool find_core_field(struct stream *source)
{
    static const char field[] = "\nCoreDump: base64";
    const size_t length = sizeof field - 1;
    for (size_t passed = 0; passed < FIELDS_LIMIT;) {
        struct bytes text = stream_peek(source, length);
        if (text.size < length)
            break;
        const uint8_t *found = memmem(text.data, text.size, field, length);
        size_t step = found ? (size_t)(found - text.data) + length : text.size - length + 1;
        stream_skip(source, step);
        if (found)
            return true;
        passed += step;
    }
    return false;
}

// Takes one character, and returns whether it completes a byte.
static bool take_character(struct apport_reader *self, uint8_t c, uint8_t *out)
{
    bool is_line_end = c == '\n' || c == '\r';
    self->finished = self->at_line_start && c != ' ' && !is_line_end; // the next field
    self->at_line_start = is_line_end;
    if (self->finished)
        return false;
    if (self->digit_values[c] == NOT_A_DIGIT) {
        self->finished = c != '=' && c != ' ' && !is_line_end;
        if (self->finished)
            self->stream.damage = PHRASE("apport-not-base64", "its CoreDump field is not base64");
        self->bit_count = 0;
        return false;
    }
    self->bits = self->bits << 6 | self->digit_values[c];
    self->bit_count += 6;
    if (self->bit_count < 8)
        return false;
    self->bit_count -= 8;
    *out = (uint8_t)(self->bits >> self->bit_count);
    return true;
}

static size_t produce(struct stream *stream, uint8_t *out, size_t size)
{
    struct apport_reader *self = CONTAINER_OF(stream, struct apport_reader, stream);
    size_t done = 0;
    while (done == 0 && !self->finished) {
        struct bytes text = stream_peek(stream->source, 1);
        self->finished = text.size == 0;
        size_t used = 0;
        while (used < text.size && done < size && !self->finished)
            done += take_character(self, text.data[used++], out + done);
        stream_skip(stream->source, used);
    }
    return done;
}

struct stream *stream_from_apport(struct stream *source)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    if (!stream_starts_with(source, "ProblemType:") &&
        !stream_starts_with(source, UTF8_MARK "ProblemType:"))
        return NULL;
    struct apport_reader *self = must(arena_new(source->arena, struct apport_reader));
    self->stream.produce = produce;
    self->stream.source = source;
    self->stream.arena = source->arena;
    memset(self->digit_values, NOT_A_DIGIT, sizeof self->digit_values);
    for (size_t i = 0; digits[i]; i++)
        self->digit_values[(uint8_t)digits[i]] = (uint8_t)i;
    self->finished = !find_core_field(source);
    if (self->finished)
        self->stream.damage =
            PHRASE("apport-no-core", "it is an apport report with no CoreDump field");
    return &self->stream;
}
