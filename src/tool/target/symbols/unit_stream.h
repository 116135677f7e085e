/* unit_stream.h: hands the units of .debug_info to threads, inflating the section once.
 *
 * Inflating cannot be shared out, so it comes first: whenever a buffer is free and no thread is
 * inflating, the next to finish its task does so. A few buffers go round, whatever the section's
 * size. */
#pragma once

#include "engine/dwarf/dwarf.h"

#include <pthread.h>

struct known_unit {
    uint64_t offset;
    bool wanted;
};

struct unit_task {
    enum { TASK_NONE, TASK_SIDE, TASK_UNIT } kind;
    size_t side_task; // from 0
    uint64_t offset;  // of the unit
    struct bytes bytes;
};

struct unit_stream {
    // The caller's part.
    struct content info;                 // shared
    const struct known_unit *known;      // in order
    size_t known_count, side_task_count; // handed out before any unit
    bool wants_unknown;                  // also every unit that is not in the list

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct unit_buffer *buffers, *free, *first_full, *last_full;
    size_t buffer_count, next_side_task;
    bool filling, ended;

    // The filling thread's.
    size_t next_known;
    uint64_t next_offset;
    // A unit's first bytes are read once, since the stream may have no cheap way back to them.
    uint8_t head_buffer[12];
    struct bytes head;
    uint64_t head_offset;
    bool damaged;
};

// What one thread holds; zeroed at first.
struct unit_reader {
    struct unit_buffer *buffer;
    size_t next;
};

void unit_stream_start(struct unit_stream *stream, struct arena *arena, size_t threads);
// The bytes of the reader's last task die. TASK_NONE says that all have been handed out.
struct unit_task unit_stream_next(struct unit_stream *stream, struct unit_reader *reader);
void unit_stream_end(struct unit_stream *stream);
