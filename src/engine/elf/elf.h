/* elf.h: an ELF file of either word size, seen through one set of structs.
 *
 * Opening reads the headers only. Whatever a header claims is clipped to the bytes that exist, so
 * a file that is cut short still gives what it has.
 *
 * Memory: borrows the file's bytes. Signals: safe. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/cursor.h"
#include "engine/base/error.h"
#include "engine/base/file.h"
#include "engine/base/memory.h"

#include <elf.h>

struct elf_segment {
    uint32_t type, flags;
    uint64_t offset, address, file_size, memory_size, alignment;
};

struct elf_section {
    const char *name; // never NULL
    uint32_t type, link, info;
    uint64_t flags, address, offset, size, alignment;
};

struct elf {
    struct bytes bytes;
    const char *path;
    uint8_t word_size;
    uint16_t type, machine;
    uint64_t entry;
    uint64_t segment_table_offset;
    struct elf_segment *segments;
    size_t segment_count;
    struct elf_section *sections;
    size_t section_count;
    struct file_stamp stamp;
    bool is_mapped; // the bytes are a file's, so a page that is given back can be read again
    bool cut_short; // a header table or a segment lies past the end
};

bool elf_has_magic(struct bytes bytes);

// `path` is kept for messages.
struct elf *elf_parse(struct arena *arena, struct bytes bytes, const char *path, struct error *err);
// `root` is as for file_open.
struct elf *elf_open(struct arena *arena, const char *root, const char *path, struct error *err);

// The headers and notes of an object that is loaded at `base`, from its first page.
struct elf *elf_headers_from_memory(struct arena *arena, struct memory *memory, uint64_t base,
                                    const char *path);
// Rebuilds a file from its loaded segments, for an object that has none on disk.
struct elf *elf_image_from_memory(struct arena *arena, struct memory *memory,
                                  const struct elf *headers, uint64_t bias);

// The first that matches, or NULL.
const struct elf_section *elf_find_section(const struct elf *elf, const char *name);
const struct elf_segment *elf_find_segment(const struct elf *elf, uint32_t type);
const struct elf_segment *elf_load_segment_at(const struct elf *elf, uint64_t address);

// As stored, so perhaps compressed. Empty for NULL.
struct bytes elf_section_bytes(const struct elf *elf, const struct elf_section *section);
struct bytes elf_segment_bytes(const struct elf *elf, const struct elf_segment *segment);
// From an address to the end of its segment's part in the file.
struct bytes elf_bytes_at(const struct elf *elf, uint64_t address);

// The addresses that the loadable segments span; both 0 if there are none.
void elf_load_extent(const struct elf *elf, uint64_t *start, uint64_t *end);

// The addresses that the executable sections span, or without any, the loadable segments.
void elf_code_extent(const struct elf *elf, uint64_t *start, uint64_t *end);

// The value of the first dynamic entry with this tag.
bool elf_dynamic_value(const struct elf *elf, int64_t tag, uint64_t *out);
// The bytes from the address that such an entry holds; empty if there is none.
struct bytes elf_dynamic_bytes(const struct elf *elf, int64_t tag);

struct elf_note {
    const char *owner;
    uint32_t type;
    struct bytes data;
};

// Takes the next note from a note segment's or section's bytes.
bool elf_next_note(struct cursor *notes, uint64_t alignment, struct elf_note *out);
// Empty if there is none.
struct bytes elf_find_note(const struct elf *elf, const char *owner, uint32_t type);
struct bytes elf_build_id(const struct elf *elf);
