#include "tool/target/dump/stream.h"

#include "tool/support/must.h"
#include "tool/support/progress.h"
#include "tool/support/spill.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

struct fd_stream {
    struct stream stream;
    int fd;
};

static size_t produce_from_fd(struct stream *self, uint8_t *out, size_t size)
{
    int fd = CONTAINER_OF(self, struct fd_stream, stream)->fd;
    for (;;) {
        ssize_t got = read(fd, out, size);
        if (got >= 0)
            return (size_t)got;
        if (errno == EAGAIN) { // whoever made the pipe left it non-blocking
            poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
        } else if (errno != EINTR) {
            self->damage =
                MESSAGE(self->arena, "stream-read-failed", "reading it failed: {errno}", errno);
            return 0;
        }
    }
}

struct stream *stream_from_fd(struct arena *arena, int fd)
{
    struct fd_stream *self = must(arena_new(arena, struct fd_stream));
    self->stream.produce = produce_from_fd;
    self->stream.arena = arena;
    self->fd = fd;
    return &self->stream;
}

struct bytes stream_peek(struct stream *stream, size_t least)
{
    if (stream->end - stream->start < least && !stream->ended) {
        stream->end -= stream->start;
        memmove(stream->buffer, stream->buffer + stream->start, stream->end);
        stream->start = 0;
        while (stream->end < min_u64(least, STREAM_BUFFER_SIZE) && !stream->ended) {
            size_t room = STREAM_BUFFER_SIZE - stream->end;
            size_t size = stream->produce(stream, stream->buffer + stream->end, room);
            stream->end += size;
            stream->ended = size == 0 || stream->damage;
        }
    }
    return (struct bytes){stream->buffer + stream->start, stream->end - stream->start};
}

bool stream_starts_with(struct stream *stream, const char *prefix)
{
    return bytes_match(stream_peek(stream, strlen(prefix)), 0, prefix);
}

const struct message *stream_damage(const struct stream *stream)
{
    const struct message *damage = NULL;
    for (; stream; stream = stream->source)
        damage = stream->damage ? stream->damage : damage;
    return damage;
}

int stream_spill(struct arena *arena, struct stream *stream, uint64_t limit,
                 const struct message **shortfall, struct error *err)
{
    struct spill spill;
    if (!spill_open(&spill, err))
        return -1;
    struct progress progress = {0};
    int failure = 0;
    while (!failure && spill.size < limit) {
        struct bytes next = stream_peek(stream, STREAM_BUFFER_SIZE);
        if (next.size == 0)
            break;
        failure = spill_append(&spill, next);
        stream_skip(stream, next.size);
        progress_show(&progress, "unpacking: %'lu MiB", spill.size >> 20);
    }
    progress_clear(&progress);
    if (ftruncate(spill.fd, (off_t)spill.size) != 0 && !failure) // it may end with a hole
        failure = errno;
    if (failure)
        *shortfall = spill_problem(arena, &spill, failure);
    return spill.fd;
}

void stream_close(struct stream *stream)
{
    for (; stream; stream = stream->source)
        if (stream->release)
            stream->release(stream);
}
