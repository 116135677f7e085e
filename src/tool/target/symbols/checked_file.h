/* checked_file.h: a file that is mapped, and checked only where it is read.
 *
 * It is its payload, padded to whole pages, then a CRC-32 for each page and the payload's size.
 * A reader asks about the bytes that it is about to use, and pays for each page once.
 *
 * Threads: one at a time. */
#pragma once

#include "engine/base/cursor.h"
#include "engine/base/vector.h"

enum { CHECKED_PAGE = 1024 };

struct checked_file {
    struct bytes payload;
    const uint32_t *checksums;
    uint64_t *sound_pages; // a bit for each
    bool damaged;          // some check has failed
};

bool checked_file_open(struct arena *arena, struct bytes whole, struct checked_file *out);

bool checked_file_check(struct checked_file *file, const void *start, uint64_t size);

// Whether the bytes lie in the payload and are as they were written. A NULL file stands for our
// own memory, which is sound.
static inline bool checked_file_holds(struct checked_file *file, const void *start, uint64_t size)
{
    return !file || checked_file_check(file, start, size);
}

// NULL unless a sound string lies at that offset.
const char *checked_file_string(struct checked_file *file, uint64_t offset);

struct checked_writer {
    struct arena *arena;
    int fd;
    int error; // the errno of the first failure
    uint64_t size;
    uint8_t *buffer;
    VECTOR(uint32_t) checksums;
};

struct checked_writer checked_writer_start(struct arena *arena, int fd);
// Returns the offset at which the bytes lie.
uint64_t checked_writer_add(struct checked_writer *writer, const void *bytes, size_t size);
// Pads the payload to a multiple of 8 bytes.
void checked_writer_align(struct checked_writer *writer);
bool checked_writer_finish(struct checked_writer *writer);
