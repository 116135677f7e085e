#include "tool/target/symbols/unit_stream.h"

#include "tool/support/must.h"

enum { BUFFER_SIZE = 128 << 10, BUFFER_UNITS = 64, SPARE_BUFFERS = 3 };

// Small units travel together, so that threads seldom meet at the lock.
struct unit_buffer {
    struct unit_buffer *next;
    struct arena arena;
    uint8_t *data;
    size_t capacity, count;
    struct unit_task units[BUFFER_UNITS];
};

void unit_stream_start(struct unit_stream *stream, struct arena *arena, size_t threads)
{
    pthread_mutex_init(&stream->lock, NULL);
    pthread_cond_init(&stream->changed, NULL);
    stream->buffer_count = threads > 1 ? threads + SPARE_BUFFERS : 1;
    stream->free = stream->buffers =
        must(arena_array(arena, struct unit_buffer, stream->buffer_count));
    for (size_t i = 1; i < stream->buffer_count; i++)
        stream->buffers[i - 1].next = &stream->buffers[i];
}

void unit_stream_end(struct unit_stream *stream)
{
    for (size_t i = 0; i < stream->buffer_count; i++)
        arena_release(&stream->buffers[i].arena);
    pthread_cond_destroy(&stream->changed);
    pthread_mutex_destroy(&stream->lock);
}

// 0 if no unit fits there.
static uint64_t unit_size(struct unit_stream *stream, uint64_t offset)
{
    if (!stream->head.size || stream->head_offset != offset)
        stream->head =
            content_read(&stream->info, offset, sizeof stream->head_buffer, stream->head_buffer);
    stream->head_offset = offset;
    uint8_t offset_size;
    struct cursor c = cursor_over(stream->head);
    uint64_t length = dwarf_read_length(&c, &offset_size), prefix = offset_size == 8 ? 12 : 4;
    bool fits = !c.failed && length && length <= stream->info.whole.size - offset - prefix;
    stream->damaged |= !fits;
    return fits ? prefix + length : 0;
}

// Moves next_offset to a wanted unit and returns its size, or 0 at the end.
static uint64_t seek_wanted(struct unit_stream *stream)
{
    while (stream->next_offset < stream->info.whole.size) {
        while (stream->next_known < stream->known_count &&
               stream->known[stream->next_known].offset < stream->next_offset)
            stream->next_known++;
        struct known_unit known = stream->next_known < stream->known_count
                                      ? stream->known[stream->next_known]
                                      : (struct known_unit){UINT64_MAX};
        bool is_known = known.offset == stream->next_offset;
        bool wanted = is_known ? known.wanted : stream->wants_unknown;
        uint64_t size =
            wanted || stream->wants_unknown ? unit_size(stream, stream->next_offset) : 0;
        if (size && wanted)
            return size;
        if (size) {
            stream->next_offset += size;
        } else { // only the list can say where the next one starts
            stream->next_known += is_known;
            stream->next_offset = stream->next_known < stream->known_count
                                      ? stream->known[stream->next_known].offset
                                      : UINT64_MAX;
        }
    }
    return 0;
}

static bool make_room(struct unit_buffer *buffer, uint64_t size)
{
    if (size <= buffer->capacity)
        return true;
    size_t capacity = max_u64(size, BUFFER_SIZE) * 2;
    arena_release(&buffer->arena);
    buffer->data = arena_alloc(&buffer->arena, capacity);
    buffer->capacity = buffer->data ? capacity : 0;
    return buffer->data != NULL;
}

// The unit whose head was read last.
static struct bytes read_unit(struct unit_stream *stream, uint64_t offset, uint64_t size,
                              uint8_t *buffer)
{
    size_t head = min_u64(stream->head.size, size);
    if (stream->head.data != stream->head_buffer) // the section stays in memory
        return content_read(&stream->info, offset, size, buffer);
    memcpy(buffer, stream->head.data, head);
    struct bytes rest = content_read(&stream->info, offset + head, size - head, buffer + head);
    if (rest.size && rest.data != buffer + head)
        memcpy(buffer + head, rest.data, rest.size);
    return (struct bytes){buffer, head + rest.size};
}

// False once the last unit is in it.
static bool fill(struct unit_stream *stream, struct unit_buffer *buffer)
{
    buffer->count = 0;
    for (size_t used = 0; used < BUFFER_SIZE && buffer->count < BUFFER_UNITS;) {
        uint64_t size = seek_wanted(stream), offset = stream->next_offset;
        if (!size)
            return false;
        if (used && used + size > buffer->capacity)
            break;
        stream->next_offset += size;
        if (!make_room(buffer, size)) {
            stream->damaged = true;
            continue;
        }
        struct bytes bytes = read_unit(stream, offset, size, buffer->data + used);
        buffer->units[buffer->count++] =
            (struct unit_task){.kind = TASK_UNIT, .side_task = 0, .offset = offset, .bytes = bytes};
        used += size;
    }
    return true;
}

static void give_back(struct unit_stream *stream, struct unit_buffer *buffer)
{
    buffer->next = stream->free;
    stream->free = buffer;
}

// Called with the lock, which it lets go of meanwhile.
static void fill_free_buffer(struct unit_stream *stream)
{
    struct unit_buffer *buffer = stream->free;
    stream->free = buffer->next;
    stream->filling = true;
    pthread_mutex_unlock(&stream->lock);
    bool more = fill(stream, buffer);
    pthread_mutex_lock(&stream->lock);
    stream->filling = false;
    stream->ended = !more;
    if (buffer->count) {
        buffer->next = NULL;
        *(stream->first_full ? &stream->last_full->next : &stream->first_full) = buffer;
        stream->last_full = buffer;
    } else {
        give_back(stream, buffer);
    }
    pthread_cond_broadcast(&stream->changed);
}

struct unit_task unit_stream_next(struct unit_stream *stream, struct unit_reader *reader)
{
    if (reader->buffer && reader->next < reader->buffer->count)
        return reader->buffer->units[reader->next++];

    struct unit_task task = {TASK_NONE};
    pthread_mutex_lock(&stream->lock);
    if (reader->buffer)
        give_back(stream, reader->buffer);
    reader->buffer = NULL;
    while (task.kind == TASK_NONE) {
        if (stream->free && !stream->filling && !stream->ended) {
            fill_free_buffer(stream);
        } else if (stream->next_side_task < stream->side_task_count) {
            task = (struct unit_task){TASK_SIDE, stream->next_side_task++};
        } else if (stream->first_full) {
            *reader = (struct unit_reader){stream->first_full, 1};
            stream->first_full = stream->first_full->next;
            task = reader->buffer->units[0];
        } else if (stream->ended) {
            break;
        } else {
            pthread_cond_wait(&stream->changed, &stream->lock);
        }
    }
    pthread_mutex_unlock(&stream->lock);
    return task;
}
