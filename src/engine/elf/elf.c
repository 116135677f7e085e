#include "engine/elf/elf.h"

#include "engine/base/file.h"
#include "engine/base/text.h"

enum { BUILD_ID_LIMIT = 64 };

struct table_header {
    uint64_t offset, count;
    uint16_t entry_size;
};

bool elf_has_magic(struct bytes bytes)
{
    return bytes.size >= SELFMAG && memcmp(bytes.data, ELFMAG, SELFMAG) == 0;
}

static struct elf_segment read_segment(struct cursor c, unsigned word)
{
    struct elf_segment segment = {.type = cursor_u32(&c)};
    if (word == 8)
        segment.flags = cursor_u32(&c);
    segment.offset = cursor_uint(&c, word);
    segment.address = cursor_uint(&c, word);
    cursor_take(&c, word); // the physical address
    segment.file_size = cursor_uint(&c, word);
    segment.memory_size = cursor_uint(&c, word);
    if (word == 4)
        segment.flags = cursor_u32(&c);
    segment.alignment = cursor_uint(&c, word);
    return segment;
}

static struct elf_section read_section(struct cursor c, unsigned word, struct bytes names)
{
    const char *name = bytes_string(names, cursor_u32(&c));
    struct elf_section section = {.name = name ? name : ""};
    section.type = cursor_u32(&c);
    section.flags = cursor_uint(&c, word);
    section.address = cursor_uint(&c, word);
    section.offset = cursor_uint(&c, word);
    section.size = cursor_uint(&c, word);
    section.link = cursor_u32(&c);
    section.info = cursor_u32(&c);
    section.alignment = cursor_uint(&c, word);
    return section;
}

static struct cursor table_entry(const struct elf *elf, struct table_header table, uint64_t index)
{
    return cursor_at(bytes_clip(elf->bytes, table.offset, UINT64_MAX), index * table.entry_size);
}

static size_t entries_present(struct elf *elf, struct table_header table, size_t least_entry_size)
{
    if (table.offset == 0 || table.entry_size < least_entry_size)
        return 0;
    size_t room = bytes_clip(elf->bytes, table.offset, UINT64_MAX).size / table.entry_size;
    elf->cut_short |= table.count > room;
    return min_u64(table.count, room);
}

static bool read_segments(struct arena *arena, struct elf *elf, struct table_header table)
{
    size_t entry_size = elf->word_size == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    size_t count = entries_present(elf, table, entry_size);
    elf->segment_table_offset = table.offset;
    elf->segments = arena_array(arena, struct elf_segment, count);
    if (!elf->segments)
        return false;
    for (; elf->segment_count < count; elf->segment_count++) {
        struct elf_segment *segment = &elf->segments[elf->segment_count];
        *segment = read_segment(table_entry(elf, table, elf->segment_count), elf->word_size);
        elf->cut_short |= elf_segment_bytes(elf, segment).size < segment->file_size;
    }
    return true;
}

static bool read_sections(struct arena *arena, struct elf *elf, struct table_header table,
                          uint32_t names_index)
{
    size_t entry_size = elf->word_size == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    size_t count = entries_present(elf, table, entry_size);
    elf->sections = arena_array(arena, struct elf_section, count);
    if (!elf->sections)
        return false;
    struct elf_section names =
        read_section(table_entry(elf, table, names_index), elf->word_size, (struct bytes){0});
    for (; elf->section_count < count; elf->section_count++)
        elf->sections[elf->section_count] =
            read_section(table_entry(elf, table, elf->section_count), elf->word_size,
                         elf_section_bytes(elf, &names));
    return true;
}

static bool read_headers(struct arena *arena, struct elf *elf, struct error *err)
{
    if (elf->bytes.size == 0)
        return FAIL(err, "elf-empty", "{file} is empty", elf->path);
    if (!elf_has_magic(elf->bytes))
        return FAIL(err, "not-elf", "{file} is not an ELF file", elf->path);
    struct cursor c = cursor_over(elf->bytes);
    const uint8_t *ident = cursor_take(&c, EI_NIDENT);
    if (ident && ident[EI_DATA] == ELFDATA2MSB)
        return FAIL(err, "elf-big-endian",
                    "{file} is for a big-endian machine, which is not supported", elf->path);
    if (ident && ident[EI_CLASS] != ELFCLASS32 && ident[EI_CLASS] != ELFCLASS64)
        return FAIL(err, "elf-header-damaged", "{file} has a damaged ELF header", elf->path);

    struct table_header segments, sections;
    elf->word_size = ident && ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    elf->type = cursor_u16(&c);
    elf->machine = cursor_u16(&c);
    cursor_take(&c, 4); // the version
    elf->entry = cursor_uint(&c, elf->word_size);
    segments.offset = cursor_uint(&c, elf->word_size);
    sections.offset = cursor_uint(&c, elf->word_size);
    cursor_take(&c, 6); // flags, and this header's size
    segments.entry_size = cursor_u16(&c);
    segments.count = cursor_u16(&c);
    sections.entry_size = cursor_u16(&c);
    sections.count = cursor_u16(&c);
    uint32_t names_index = cursor_u16(&c);
    if (c.failed)
        return FAIL(err, "elf-header-cut", "{file} is cut short within its ELF header", elf->path);

    if (sections.offset) { // counts too large for the header stand in the first section
        struct elf_section first =
            read_section(table_entry(elf, sections, 0), elf->word_size, (struct bytes){0});
        segments.count = segments.count == PN_XNUM && first.info ? first.info : segments.count;
        sections.count = sections.count ? sections.count : first.size;
        names_index = names_index == SHN_XINDEX ? first.link : names_index;
    }
    return (read_segments(arena, elf, segments) &&
            read_sections(arena, elf, sections, names_index)) ||
           error_out_of_memory(err);
}

struct elf *elf_parse(struct arena *arena, struct bytes bytes, const char *path, struct error *err)
{
    struct elf *elf = arena_new(arena, struct elf);
    const char *kept_path = arena_strdup(arena, path);
    if (!elf || !kept_path) {
        error_out_of_memory(err);
        return NULL;
    }
    *elf = (struct elf){.bytes = bytes, .path = kept_path};
    return read_headers(arena, elf, err) ? elf : NULL;
}

struct elf *elf_open(struct arena *arena, const char *root, const char *path, struct error *err)
{
    struct bytes bytes;
    struct file_stamp stamp = {0};
    if (!file_map_stamped(arena, root, path, &bytes, &stamp, err))
        return NULL;
    struct elf *elf = elf_parse(arena, bytes, path, err);
    if (elf) {
        elf->is_mapped = true;
        elf->stamp = stamp;
    }
    return elf;
}

const struct elf_section *elf_find_section(const struct elf *elf, const char *name)
{
    for (size_t i = 0; i < elf->section_count; i++)
        if (text_equal(elf->sections[i].name, name))
            return &elf->sections[i];
    return NULL;
}

const struct elf_segment *elf_find_segment(const struct elf *elf, uint32_t type)
{
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].type == type)
            return &elf->segments[i];
    return NULL;
}

const struct elf_segment *elf_load_segment_at(const struct elf *elf, uint64_t address)
{
    for (size_t i = 0; i < elf->segment_count; i++) {
        const struct elf_segment *segment = &elf->segments[i];
        if (segment->type == PT_LOAD && address - segment->address < segment->memory_size)
            return segment;
    }
    return NULL;
}

struct bytes elf_section_bytes(const struct elf *elf, const struct elf_section *section)
{
    if (!section || section->type == SHT_NOBITS)
        return (struct bytes){0};
    return bytes_clip(elf->bytes, section->offset, section->size);
}

struct bytes elf_segment_bytes(const struct elf *elf, const struct elf_segment *segment)
{
    if (!segment)
        return (struct bytes){0};
    return bytes_clip(elf->bytes, segment->offset, segment->file_size);
}

struct bytes elf_bytes_at(const struct elf *elf, uint64_t address)
{
    const struct elf_segment *segment = elf_load_segment_at(elf, address);
    if (!segment)
        return (struct bytes){0};
    return bytes_clip(elf_segment_bytes(elf, segment), address - segment->address, UINT64_MAX);
}

void elf_load_extent(const struct elf *elf, uint64_t *start, uint64_t *end)
{
    *start = UINT64_MAX;
    *end = 0;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const struct elf_segment *segment = &elf->segments[i];
        if (segment->type == PT_LOAD) {
            *start = min_u64(*start, segment->address);
            *end = max_u64(*end, segment->address + segment->memory_size);
        }
    }
    *start = min_u64(*start, *end);
}

void elf_code_extent(const struct elf *elf, uint64_t *start, uint64_t *end)
{
    *start = UINT64_MAX;
    *end = 0;
    for (size_t i = 0; i < elf->section_count; i++) {
        const struct elf_section *section = &elf->sections[i];
        if (section->flags & SHF_EXECINSTR && section->size) {
            *start = min_u64(*start, section->address);
            *end = max_u64(*end, section->address + section->size);
        }
    }
    if (*end == 0)
        elf_load_extent(elf, start, end);
}

bool elf_dynamic_value(const struct elf *elf, int64_t tag, uint64_t *out)
{
    struct cursor c = cursor_over(elf_segment_bytes(elf, elf_find_segment(elf, PT_DYNAMIC)));
    for (;;) {
        int64_t found = cursor_int(&c, elf->word_size);
        *out = cursor_uint(&c, elf->word_size);
        if (c.failed || found == DT_NULL)
            return false;
        if (found == tag)
            return true;
    }
}

struct bytes elf_dynamic_bytes(const struct elf *elf, int64_t tag)
{
    uint64_t address;
    return elf_dynamic_value(elf, tag, &address) ? elf_bytes_at(elf, address) : (struct bytes){0};
}

bool elf_next_note(struct cursor *notes, uint64_t alignment, struct elf_note *out)
{
    enum { HEADER = 12 };
    uint64_t step = alignment == 8 ? 8 : 4;
    uint64_t owner_size = cursor_u32(notes), data_size = cursor_u32(notes);
    out->type = cursor_u32(notes);
    struct bytes owner = cursor_bytes(notes, align_up(HEADER + owner_size, step) - HEADER);
    out->owner = bytes_string(owner, 0) ? (const char *)owner.data : "";
    out->data = cursor_bytes(notes, data_size);
    cursor_take(notes, min_u64(align_up(data_size, step) - data_size, cursor_left(notes)));
    return !notes->failed;
}

static struct bytes find_note_in(struct bytes notes, uint64_t alignment, const char *owner,
                                 uint32_t type)
{
    struct cursor c = cursor_over(notes);
    for (struct elf_note note; elf_next_note(&c, alignment, &note);)
        if (note.type == type && text_equal(note.owner, owner))
            return note.data;
    return (struct bytes){0};
}

struct bytes elf_find_note(const struct elf *elf, const char *owner, uint32_t type)
{
    // Sections first: a separate debug file keeps its segments' headers but moves their bytes.
    struct bytes found = {0};
    for (size_t i = 0; i < elf->section_count && !found.size; i++)
        if (elf->sections[i].type == SHT_NOTE)
            found = find_note_in(elf_section_bytes(elf, &elf->sections[i]),
                                 elf->sections[i].alignment, owner, type);
    for (size_t i = 0; i < elf->segment_count && !found.size; i++)
        if (elf->segments[i].type == PT_NOTE)
            found = find_note_in(elf_segment_bytes(elf, &elf->segments[i]),
                                 elf->segments[i].alignment, owner, type);
    return found;
}

struct bytes elf_build_id(const struct elf *elf)
{
    struct bytes id = elf_find_note(elf, "GNU", NT_GNU_BUILD_ID);
    return id.size <= BUILD_ID_LIMIT ? id : (struct bytes){0};
}
