#include "tool/target/symbols/checked_file.h"

#include "engine/base/writer.h"
#include "engine/elf/inflate.h"
#include "tool/support/must.h"

enum { BUFFER_SIZE = 512 << 10 };

static uint64_t page_count(uint64_t size)
{
    return align_up(size, CHECKED_PAGE) / CHECKED_PAGE;
}

bool checked_file_open(struct arena *arena, struct bytes whole, struct checked_file *out)
{
    struct cursor end = cursor_at(whole, whole.size - sizeof(uint64_t));
    uint64_t size = cursor_u64(&end), pages = page_count(size);
    if (end.failed || size > whole.size ||
        pages * (CHECKED_PAGE + sizeof(uint32_t)) + sizeof size != whole.size)
        return false;
    *out = (struct checked_file){
        .payload = {whole.data, size},
        .checksums = (const uint32_t *)(whole.data + pages * CHECKED_PAGE),
        .sound_pages = arena_array(arena, uint64_t, pages / 64 + 1),
    };
    return out->sound_pages != NULL;
}

static bool check_page(struct checked_file *file, uint64_t page)
{
    uint64_t *word = &file->sound_pages[page / 64], bit = UINT64_C(1) << page % 64;
    struct bytes bytes = {file->payload.data + page * CHECKED_PAGE, CHECKED_PAGE};
    if (!(*word & bit) && checksum_crc32(bytes) == file->checksums[page])
        *word |= bit;
    return *word & bit;
}

bool checked_file_check(struct checked_file *file, const void *start, uint64_t size)
{
    uint64_t offset = (uintptr_t)start - (uintptr_t)file->payload.data;
    bool sound = offset <= file->payload.size && size <= file->payload.size - offset;
    for (uint64_t page = offset / CHECKED_PAGE; sound && page * CHECKED_PAGE < offset + size;
         page++)
        sound = check_page(file, page);
    file->damaged |= !sound;
    return sound;
}

const char *checked_file_string(struct checked_file *file, uint64_t offset)
{
    const char *text = bytes_string(file->payload, offset);
    file->damaged |= !text;
    return text && checked_file_check(file, text, strlen(text) + 1) ? text : NULL;
}

struct checked_writer checked_writer_start(struct arena *arena, int fd)
{
    return (struct checked_writer){
        .arena = arena, .fd = fd, .buffer = must(arena_alloc(arena, BUFFER_SIZE))};
}

static void write_out(struct checked_writer *writer, void *bytes, size_t size)
{
    struct writer out = writer_to_fd(writer->fd, bytes, size);
    out.length = size;
    if (!writer->error && !writer_flush(&out))
        writer->error = out.error;
}

static void write_pages(struct checked_writer *writer, size_t size)
{
    for (size_t done = 0; done < size; done += CHECKED_PAGE)
        must_push(writer->arena, &writer->checksums,
                  checksum_crc32((struct bytes){writer->buffer + done, CHECKED_PAGE}));
    write_out(writer, writer->buffer, size);
}

uint64_t checked_writer_add(struct checked_writer *writer, const void *bytes, size_t size)
{
    uint64_t offset = writer->size;
    for (size_t done = 0; done < size;) {
        size_t used = writer->size % BUFFER_SIZE, part = min_u64(size - done, BUFFER_SIZE - used);
        memcpy(writer->buffer + used, (const uint8_t *)bytes + done, part);
        done += part;
        writer->size += part;
        if (used + part == BUFFER_SIZE)
            write_pages(writer, BUFFER_SIZE);
    }
    return offset;
}

void checked_writer_align(struct checked_writer *writer)
{
    checked_writer_add(writer, &(uint64_t){0}, align_up(writer->size, 8) - writer->size);
}

bool checked_writer_finish(struct checked_writer *writer)
{
    size_t used = writer->size % BUFFER_SIZE, padded = align_up(used, CHECKED_PAGE);
    memset(writer->buffer + used, 0, padded - used);
    write_pages(writer, padded);
    write_out(writer, writer->checksums.items, writer->checksums.count * sizeof(uint32_t));
    write_out(writer, &writer->size, sizeof writer->size);
    return !writer->error;
}
