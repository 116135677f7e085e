/* writer.h: text output without stdio, to a descriptor, an arena or a fixed buffer.
 *
 * Words from a target must stay words. A writer with `escapes` set, as one to a descriptor is,
 * shows control characters and broken UTF-8 in every %s and %c as \xNN. Only the format string
 * and writer_put pass unchanged.
 *
 * Signals: safe. Threads: one per writer. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/cursor.h"

#include <stdarg.h>

// Takes all the bytes, and returns 0 or an errno.
typedef int writer_sink(void *self, const char *bytes, size_t size);

struct writer {
    char *data;
    size_t length, capacity;
    struct arena *arena; // grows here, or
    int fd;              // drains here, unless -1
    bool escapes;
    int error;         // the errno of the first loss; ENOSPC when a fixed buffer is full
    writer_sink *sink; // if set, it drains here instead
    void *sink_self;
};

struct writer writer_to_fd(int fd, char *buffer, size_t size);
struct writer writer_to_sink(writer_sink *sink, void *self, char *buffer, size_t size);
struct writer writer_to_arena(struct arena *arena);
struct writer writer_to_buffer(char *buffer, size_t size);

void writer_put(struct writer *w, const char *bytes, size_t size);
void writer_puts(struct writer *w, const char *text);
void writer_repeat(struct writer *w, char c, size_t count);
void writer_hex(struct writer *w, struct bytes bytes);

// Knows %d %i %u %x %o %c %s %f %g, the flags - 0 # + and ' (thousands), widths, precisions and
// the sizes l, ll and z.
void writer_printf(struct writer *w, const char *format, ...) PRINTF_LIKE(2, 3);
void writer_vprintf(struct writer *w, const char *format, va_list values) PRINTF_LIKE(2, 0);

// Drains a descriptor's or a sink's writer. False if anything was lost, now or earlier.
bool writer_flush(struct writer *w);

// What an arena's or a buffer's writer holds, as a string. Never NULL.
const char *writer_text(struct writer *w);

// Formats into the arena. Short of memory, the text is cut short; it is never NULL.
const char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
const char *arena_vprintf(struct arena *arena, const char *format, va_list values)
    PRINTF_LIKE(2, 0);

// The bytes in hex, as a build ID is spelled. NULL for no bytes.
const char *arena_hex(struct arena *arena, struct bytes bytes);

// Formats into a buffer. False if the text was cut short.
bool buffer_printf(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

// Whether a terminal could act on the character rather than show it.
bool character_is_control(uint32_t character);
