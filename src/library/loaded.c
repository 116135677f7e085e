#include "library/loaded.h"

#include "library/peek.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

enum { MAX_OBJECTS = 1 << 16, MAX_SEGMENTS = 32 };

struct segments {
    const Elf64_Phdr *items;
    size_t count;
};

static struct segments program_segments(void)
{
    return (struct segments){(const Elf64_Phdr *)getauxval(AT_PHDR), getauxval(AT_PHNUM)};
}

static const Elf64_Phdr *find_segment(struct segments segments, uint32_t type)
{
    for (size_t i = 0; i < segments.count; i++)
        if (segments.items[i].p_type == type)
            return &segments.items[i];
    return NULL;
}

static bool set_extent(struct loaded_object *object, struct segments segments)
{
    const Elf64_Phdr *first = find_segment(segments, PT_LOAD);
    if (!first)
        return false;
    object->start = object->end = object->bias + first->p_vaddr - first->p_offset;
    for (const Elf64_Phdr *each = first; each < segments.items + segments.count; each++)
        if (each->p_type == PT_LOAD)
            object->end = max_u64(object->end, object->bias + each->p_vaddr + each->p_memsz);
    return true;
}

static bool find_program(struct loaded_object *out)
{
    struct segments segments = program_segments();
    const Elf64_Phdr *own = find_segment(segments, PT_PHDR);
    const Elf64_Phdr *first = find_segment(segments, PT_LOAD);
    uint64_t table = (uintptr_t)segments.items;
    if (!first)
        return false;
    *out = (struct loaded_object){
        .bias = own ? table - own->p_vaddr : align_down(table, PAGE) - first->p_vaddr,
        .name = (uintptr_t) "",
    };
    return set_extent(out, segments);
}

// A library's header lies at its bias, unless it was prelinked.
static bool read_library(const struct link_map *map, struct loaded_object *out)
{
    Elf64_Ehdr header;
    Elf64_Phdr table[MAX_SEGMENTS];
    *out = (struct loaded_object){.bias = map->l_addr, .name = (uintptr_t)map->l_name};
    return memory_read(&peek_memory, out->bias, &header, sizeof header) &&
           elf_has_magic((struct bytes){header.e_ident, EI_NIDENT}) &&
           header.e_phnum <= MAX_SEGMENTS &&
           memory_read(&peek_memory, out->bias + header.e_phoff, table,
                       header.e_phnum * sizeof *table) &&
           set_extent(out, (struct segments){table, header.e_phnum});
}

// The loader leaves the address of its list in the program's dynamic section, for debuggers.
static uint64_t first_link(const struct loaded_object *program)
{
    const Elf64_Phdr *dynamic = find_segment(program_segments(), PT_DYNAMIC);
    const Elf64_Dyn *entry = dynamic ? (const Elf64_Dyn *)(program->bias + dynamic->p_vaddr) : NULL;
    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr)
            return (uintptr_t)((const struct r_debug *)entry->d_un.d_ptr)->r_map;
    return 0;
}

bool loaded_next(struct loaded_cursor *cursor, struct loaded_object *out)
{
    struct link_map map;
    if (cursor->count++ == 0) {
        bool found = find_program(out);
        if (found && memory_read(&peek_memory, first_link(out), &map, sizeof map))
            cursor->next = (uintptr_t)map.l_next;
        return found;
    }
    for (; cursor->count < MAX_OBJECTS && memory_read(&peek_memory, cursor->next, &map, sizeof map);
         cursor->count++) {
        cursor->next = (uintptr_t)map.l_next;
        if (read_library(&map, out))
            return true;
    }
    return false;
}

// Empty unless the table lies in the first page, which is the only one sure to be mapped.
static struct segments segments_of(const struct loaded_object *object)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object->start;
    bool is_near = header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) <= PAGE;
    return (struct segments){(const Elf64_Phdr *)(object->start + header->e_phoff),
                             is_near ? header->e_phnum : 0};
}

bool loaded_object_at(uint64_t address, struct loaded_object *out)
{
#ifdef DLFO_STRUCT_HAS_EH_DBASE // glibc 2.35 and later keep a table that needs no lock
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    *out = (struct loaded_object){(uintptr_t)found.dlfo_map_start, (uintptr_t)found.dlfo_map_end};
    bool has_header = elf_has_magic((struct bytes){found.dlfo_map_start, SELFMAG});
    // For a static program, or one with gaps, that was just one segment.
    if (!has_header || !loaded_holds(out, (uintptr_t)found.dlfo_eh_frame)) {
        struct loaded_object program;
        if (find_program(&program) && loaded_holds(&program, address)) {
            *out = program;
            return true;
        }
    }
    // The loader's record has the bias too, but lies in a heap that may be wrecked.
    const Elf64_Phdr *first = has_header ? find_segment(segments_of(out), PT_LOAD) : NULL;
    out->bias = first ? out->start - (first->p_vaddr - first->p_offset) : 0;
    return first != NULL;
#else
    for (struct loaded_cursor cursor = {0}; loaded_next(&cursor, out);)
        if (loaded_holds(out, address))
            return true;
    return false;
#endif
}

bool loaded_find_row(const struct loaded_object *object, uint64_t address, struct cfi_row *out)
{
    // To the engine, the mapped object is a file whose offsets are its addresses.
    struct elf_segment kept[MAX_SEGMENTS];
    struct elf image = {
        .bytes = {(const uint8_t *)object->start, object->end - object->start},
        .word_size = sizeof(void *),
        .segments = kept,
    };
    struct segments segments = segments_of(object);
    for (size_t i = 0; i < segments.count && image.segment_count < MAX_SEGMENTS; i++) {
        const Elf64_Phdr *each = &segments.items[i];
        uint64_t at = object->bias + each->p_vaddr;
        kept[image.segment_count++] = (struct elf_segment){
            each->p_type, each->p_flags, at - object->start, at, each->p_filesz, each->p_memsz};
    }
    struct cfi_table table = cfi_eh_frame(NULL, &image);
    return table.search_table.size && cfi_find_row(&table, address, out);
}

const Elf64_Dyn *loaded_dynamic(const struct loaded_object *object)
{
    const Elf64_Phdr *dynamic = find_segment(segments_of(object), PT_DYNAMIC);
    return dynamic ? (const Elf64_Dyn *)(object->bias + dynamic->p_vaddr) : NULL;
}

uint64_t loaded_stamp(const struct loaded_object *object)
{
    struct segments segments = segments_of(object);
    for (const Elf64_Phdr *each = segments.items; each < segments.items + segments.count; each++) {
        if (each->p_type != PT_NOTE)
            continue;
        struct cursor notes = cursor_over(
            (struct bytes){(const uint8_t *)(object->bias + each->p_vaddr), each->p_filesz});
        for (struct elf_note note; elf_next_note(&notes, each->p_align, &note);) {
            struct cursor id = cursor_over(note.data);
            if (note.type == NT_GNU_BUILD_ID && note.data.size >= 8)
                return (cursor_u64(&id) + object->start) | UINT64_C(1) << 62;
        }
    }
    return 0;
}

bool loaded_is_permanent(const struct loaded_object *object)
{
    const uint64_t landmarks[] = {getauxval(AT_PHDR), getauxval(AT_BASE),
                                  getauxval(AT_SYSINFO_EHDR), (uintptr_t)getauxval,
                                  (uintptr_t)loaded_is_permanent};
    for (size_t i = 0; i < COUNT(landmarks); i++)
        if (loaded_holds(object, landmarks[i]))
            return true;
    return false;
}
