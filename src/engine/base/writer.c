#include "engine/base/writer.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

struct writer writer_to_fd(int fd, char *buffer, size_t size)
{
    return (struct writer){.data = buffer, .capacity = size, .fd = fd, .escapes = true};
}

struct writer writer_to_sink(writer_sink *sink, void *self, char *buffer, size_t size)
{
    struct writer w = writer_to_fd(-1, buffer, size);
    w.sink = sink;
    w.sink_self = self;
    return w;
}

struct writer writer_to_arena(struct arena *arena)
{
    return (struct writer){.arena = arena, .fd = -1};
}

struct writer writer_to_buffer(char *buffer, size_t size)
{
    return (struct writer){.data = buffer, .capacity = size - 1, .fd = -1};
}

bool writer_flush(struct writer *w)
{
    if (w->sink) {
        if (w->length && !w->error)
            w->error = w->sink(w->sink_self, w->data, w->length);
        w->length = 0;
    }
    if (w->fd < 0)
        return !w->error;
    for (size_t done = 0; done < w->length && !w->error;) {
        ssize_t written = write(w->fd, w->data + done, w->length - done);
        if (written > 0)
            done += (size_t)written;
        else if (written == 0)
            w->error = EIO;
        else if (errno == EAGAIN) // the target may have made a shared terminal non-blocking
            poll(&(struct pollfd){.fd = w->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            w->error = errno;
    }
    w->length = 0;
    return !w->error;
}

// An arena's and a buffer's writer keep one byte past their capacity for the terminator.
static bool make_room(struct writer *w, size_t wanted)
{
    if (w->fd >= 0 || w->sink)
        return writer_flush(w);
    if (!w->arena) {
        w->error = ENOSPC;
        return false;
    }
    size_t size = align_up(max_u64(w->length + wanted + 1, max_u64(w->capacity * 2, 48)), 16);
    char *larger = arena_grow(w->arena, w->data, w->data ? w->capacity + 1 : 0, size);
    if (!larger) {
        w->error = ENOMEM;
        return false;
    }
    w->data = larger;
    w->capacity = size - 1;
    return true;
}

void writer_put(struct writer *w, const char *bytes, size_t size)
{
    while (size && (w->length < w->capacity || make_room(w, size))) {
        size_t part = min_u64(size, w->capacity - w->length);
        memcpy(w->data + w->length, bytes, part);
        w->length += part;
        bytes += part;
        size -= part;
    }
}

void writer_puts(struct writer *w, const char *text)
{
    writer_put(w, text, strlen(text));
}

void writer_repeat(struct writer *w, char c, size_t count)
{
    while (count--)
        writer_put(w, &c, 1);
}

void writer_hex(struct writer *w, struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        writer_printf(w, "%02x", bytes.data[i]);
}

const char *writer_text(struct writer *w)
{
    if (!w->data)
        return "";
    w->data[w->length] = '\0';
    return w->data;
}

const char *arena_vprintf(struct arena *arena, const char *format, va_list values)
{
    struct writer w = writer_to_arena(arena);
    writer_vprintf(&w, format, values);
    return writer_text(&w);
}

const char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    const char *text = arena_vprintf(arena, format, values);
    va_end(values);
    return text;
}

const char *arena_hex(struct arena *arena, struct bytes bytes)
{
    struct writer w = writer_to_arena(arena);
    writer_hex(&w, bytes);
    return w.length ? writer_text(&w) : NULL;
}

bool buffer_printf(char *buffer, size_t size, const char *format, ...)
{
    struct writer w = writer_to_buffer(buffer, size);
    va_list values;
    va_start(values, format);
    writer_vprintf(&w, format, values);
    va_end(values);
    writer_text(&w);
    return !w.error;
}
