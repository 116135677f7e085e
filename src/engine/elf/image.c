// ELF objects read back from a target's memory.
#include "engine/elf/elf.h"

enum { IMAGE_LIMIT = 1 << 30 };

struct elf *elf_headers_from_memory(struct arena *arena, struct memory *memory, uint64_t base,
                                    const char *path)
{
    uint8_t page[PAGE];
    struct bytes bytes = {page, memory->read(memory, base, page, sizeof page)};
    if (!elf_has_magic(bytes) || !(bytes.data = arena_copy(arena, page, bytes.size)))
        return NULL;
    struct elf *elf = elf_parse(arena, bytes, path, NULL);
    return elf && elf_find_segment(elf, PT_LOAD) ? elf : NULL;
}

// glibc's loader adds the load bias to some dynamic entries in place; a file has them without.
static void unrelocate_dynamic(const struct elf *elf, uint8_t *image, uint64_t bias)
{
    struct bytes dynamic = elf_segment_bytes(elf, elf_find_segment(elf, PT_DYNAMIC));
    for (struct cursor c = cursor_over(dynamic); cursor_left(&c);) {
        int64_t tag = cursor_int(&c, elf->word_size);
        const uint8_t *place = c.pos;
        uint64_t original = cursor_uint(&c, elf->word_size) - bias;
        bool is_table = tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH ||
                        tag == DT_GNU_HASH || tag == DT_VERSYM;
        if (!c.failed && is_table && elf_load_segment_at(elf, original))
            memcpy(image + (place - image), &original, elf->word_size);
    }
}

struct elf *elf_image_from_memory(struct arena *arena, struct memory *memory,
                                  const struct elf *headers, uint64_t bias)
{
    uint64_t size = 0;
    for (size_t i = 0; i < headers->segment_count; i++) {
        const struct elf_segment *segment = &headers->segments[i];
        if (segment->type != PT_LOAD)
            continue;
        if (segment->offset > IMAGE_LIMIT || segment->file_size > IMAGE_LIMIT - segment->offset)
            return NULL;
        size = max_u64(size, segment->offset + segment->file_size);
    }
    uint8_t *image = arena_alloc(arena, size);
    if (!image)
        return NULL;

    // Last to first: where segments overlap in the file, the earlier, unwritten copy wins.
    uint64_t budget = 2 * size;
    for (size_t i = headers->segment_count; i-- > 0;) {
        const struct elf_segment *segment = &headers->segments[i];
        if (segment->type != PT_LOAD || segment->file_size > budget)
            continue;
        budget -= segment->file_size;
        size_t present = memory->read(memory, segment->address + bias, image + segment->offset,
                                      segment->file_size);
        if (present < segment->file_size && !(segment->flags & PF_W))
            return NULL; // zeroes must not pass for code or unwind rules
    }
    struct elf *elf = elf_parse(arena, (struct bytes){image, size}, headers->path, NULL);
    if (!elf)
        return NULL;
    elf->section_count = 0; // section headers are not loaded
    elf->cut_short = false;
    unrelocate_dynamic(elf, image, bias);
    return elf;
}
