#include "library/markup.h"

#include "engine/base/writer.h"
#include "library/capture.h"
#include "library/loaded.h"
#include "library/peek.h"
#include "library/self.h"

enum { MAX_FRAMES = 64 };

// The format allows only an even number of digits.
static void write_number(struct writer *out, uint64_t number)
{
    int bytes = number ? (71 - __builtin_clzll(number)) / 8 : 1;
    writer_printf(out, ":0x%0*lx", 2 * bytes, number);
}

static void write_module(struct writer *out, struct arena *arena, size_t id,
                         const struct loaded_object *object)
{
    const char *path = self_object_path(arena, object->name);
    const struct elf *headers = elf_headers_from_memory(arena, &peek_memory, object->start, path);
    char *name = arena_strdup(arena, path);
    if (!headers || !name)
        return;
    for (char *at = name; (at = strpbrk(at, ":}")); at++) // no field can hold these
        *at = '_';
    writer_printf(out, "{{{module:%zu:%s:elf:", id, name);
    writer_hex(out, elf_build_id(headers));
    writer_puts(out, "}}}\n");
    for (size_t i = 0; i < headers->segment_count; i++) {
        const struct elf_segment *segment = &headers->segments[i];
        if (segment->type != PT_LOAD || !(segment->flags & PF_X))
            continue;
        writer_puts(out, "{{{mmap");
        write_number(out, object->bias + segment->address);
        write_number(out, segment->memory_size);
        writer_printf(out, ":load:%zu:rx", id);
        write_number(out, segment->address);
        writer_puts(out, "}}}\n");
    }
}

static bool holds_any(const struct loaded_object *object, const uintptr_t *addresses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (loaded_holds(object, addresses[i]))
            return true;
    return false;
}

void markup_write(int fd, const struct registers *registers)
{
    SCRATCH_ARENA(arena);
    char buffer[4096];
    struct writer out = writer_to_fd(fd, buffer, sizeof buffer);
    uintptr_t addresses[MAX_FRAMES];
    bool is_interrupted[MAX_FRAMES];
    size_t count = capture_lightly(registers, addresses, is_interrupted, MAX_FRAMES), id = 0;
    struct loaded_object object;
    writer_puts(&out, "{{{reset}}}\n");
    for (struct loaded_cursor cursor = {0}; loaded_next(&cursor, &object);)
        if (holds_any(&object, addresses, count))
            write_module(&out, &arena, id++, &object);
    for (size_t i = 0; i < count; i++) {
        writer_printf(&out, "{{{bt:%zu", i);
        write_number(&out, addresses[i]);
        writer_puts(&out, is_interrupted[i] ? ":pc}}}\n" : ":ra}}}\n");
    }
    writer_puts(&out, "\n");
    writer_flush(&out);
}
