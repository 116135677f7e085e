// A link_map holds l_map_start and l_map_end side by side, after its pointers into the library's
// dynamic section. In the same block, it is followed by a list node that points to the name just
// behind itself. free() overwrites only the first words of all that, and the last.
#include "tool/explain/unloaded_library.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/module/names.h"
#include "tool/explain/root_cause.h"
#include "tool/support/must.h"

enum {
    SEARCHED_BYTES = 16 << 20,
    SEARCHED_OF_EACH = 4 << 20,
    WINDOW = 16 << 10,
    WORDS_TO_NAME = 128,
    WORDS_TO_DYNAMIC = 110,
    MAX_TRIES = 4096,
    MAX_FOLDERS = 64,
    MATCHED_LETTERS = 12,
    SEARCHED_FOR_NAME = 1 << 20,
};
#define LARGEST_LIBRARY (UINT64_C(4) << 30)

struct record_search {
    struct space *space;
    uint64_t address, word;
    size_t tries;
    struct unloaded_library *found;
    uint64_t size; // of the library that was found
    bool is_cut;   // its name has lost its last few letters
};

bool is_among_libraries(const struct space *space, uint64_t address)
{
    if (address < NULL_PAGES || snapshot_mapping_at(space->snapshot, address))
        return false;
    // Threads' stacks and arenas may lie between it and the libraries that stayed.
    bool has_library_above = false, is_near_mapping = false;
    vector_for_each (module, &space->modules)
        has_library_above |= *module != space->program && (*module)->start > address;
    vector_for_each (mapping, &space->snapshot->mappings)
        is_near_mapping |= mapping->start - address < LARGEST_LIBRARY;
    return has_library_above && is_near_mapping;
}

static uint64_t peek(const struct record_search *s, uint64_t address)
{
    uint64_t value;
    return space_read_word(s->space, address, &value) ? value : 0;
}

// Where the name lies, or 0.
static uint64_t name_after(const struct record_search *s, uint64_t at)
{
    for (int i = 0; i < WORDS_TO_NAME; i++, at += s->word)
        if (peek(s, at) == at + 3 * s->word && (uint32_t)peek(s, at + 2 * s->word) == 1)
            return at + 3 * s->word;
    return 0;
}

// free() writes a block's size into its last word, which may hold the end of the name.
static const char *read_name(const struct record_search *s, uint64_t at, bool *is_cut)
{
    char *name = memory_read_string(&s->space->memory, s->space->arena, at, PATH_LIMIT);
    uint64_t last = name ? align_down(at + strlen(name), s->word) : 0;
    uint64_t size = peek(s, last);
    *is_cut = last > at && (last + 2 * s->word) % 16 == 0 && size % 16 == 0 &&
              size >= WORDS_TO_DYNAMIC * s->word &&
              (peek(s, last - size + s->word) | 7) == (size | 7);
    for (uint64_t i = name ? last - at : 0; name && last > at && name[i]; i++)
        *is_cut |= (uint8_t)name[i] < ' ';
    if (*is_cut)
        name[last - at] = '\0';
    return name;
}

static void try_record(struct record_search *s, uint64_t at, uint64_t start)
{
    uint64_t end = peek(s, at + s->word);
    if (end <= s->address || end - start > LARGEST_LIBRARY || ++s->tries > MAX_TRIES)
        return;
    // Its l_phdr, at least, points into it; a small block may have been cut from the front.
    bool points_into_it = false;
    for (uint64_t i = 1; i <= WORDS_TO_DYNAMIC; i++)
        points_into_it |= peek(s, at - i * s->word) - start < end - start;
    uint64_t name_at = points_into_it ? name_after(s, at) : 0;
    bool is_cut;
    const char *name = name_at ? read_name(s, name_at, &is_cut) : NULL;
    if (!name || !*name)
        return;
    if (s->found->name) {
        s->found->is_one_of_several |= !text_equal(name, s->found->name);
        return;
    }
    *s->found = (struct unloaded_library){.name = name, .start = start};
    s->size = end - start;
    s->is_cut = is_cut;
}

static void search(struct record_search *s, uint64_t at, uint64_t end)
{
    struct memory *memory = s->space->snapshot->memory;
    uint8_t window[WINDOW];
    for (size_t size; at < end && (size = memory->read(memory, at, window, WINDOW)) >= s->word;
         at += size) {
        struct cursor c = cursor_over((struct bytes){window, min_u64(size, end - at)});
        for (uint64_t offset = 0; cursor_left(&c) >= s->word; offset += s->word) {
            uint64_t value = cursor_uint(&c, (unsigned)s->word);
            if (value % PAGE == 0 && value && s->address - value < LARGEST_LIBRARY)
                try_record(s, at + offset, value);
        }
    }
}

// Another copy of the name may be whole: the one that dlopen was given, or the file's full path.
static bool complete_name(struct record_search *s, struct bytes bytes)
{
    const char *name = s->found->name;
    size_t length = strlen(name), kept = min_u64(length, MATCHED_LETTERS);
    const uint8_t *end = bytes.data + bytes.size;
    for (const uint8_t *at = bytes.data;
         at && (at = memmem(at, (size_t)(end - at), name + length - kept, kept)); at++) {
        const uint8_t *rest = at + kept, *stop = rest;
        while (stop<end && * stop> ' ' && *stop <= '~')
            stop++;
        if (stop < end && !*stop && stop > rest && (uint64_t)(stop - rest) < s->word &&
            text_contains(arena_printf(s->space->arena, "%s%s", name, rest), ".so")) {
            s->found->name = arena_printf(s->space->arena, "%s%s", name, rest);
            return true;
        }
    }
    return false;
}

static void mend_name(struct record_search *s, const range_table *parts)
{
    struct space *space = s->space;
    uint8_t *copy = must(arena_alloc(space->arena, SEARCHED_FOR_NAME));
    for (size_t i = 0; i < min_u64(parts->count, MAX_FOLDERS); i++) {
        const struct range *part = &parts->items[parts->count - 1 - i];
        struct memory *memory = space->snapshot->memory;
        size_t size = min_u64(part->end - part->start, SEARCHED_FOR_NAME);
        if (complete_name(s, (struct bytes){copy, memory->read(memory, part->start, copy, size)}))
            return;
    }
    vector_for_each (module, &space->modules) {
        const struct elf *file = module_is_system(*module) ? NULL : module_file(*module);
        if (file && complete_name(s, elf_section_bytes(file, elf_find_section(file, ".rodata"))))
            return;
    }
    s->found->name = arena_printf(space->arena, "%s*", s->found->name);
}

// No build ID is left, so the file is believed if it spans just as many bytes.
static bool name_from_file(struct record_search *s, const char *path)
{
    struct space *space = s->space;
    struct module *module = module_open(space->arena, &space->options.search, path, NULL);
    uint64_t start = module ? align_down(module->start, PAGE) : 0;
    if (!module || module->end - start != s->size)
        return false;
    struct symbol symbol;
    if (module_symbol_at(module, s->address - s->found->start + start, &symbol))
        s->found->symbol = name_of_symbol(space->arena, symbol.name);
    return true;
}

static void name_symbol(struct record_search *s)
{
    struct space *space = s->space;
    const char *name = s->found->name;
    if (name_from_file(s, name))
        return;
    for (size_t i = 0; i < space->options.search.debug_dir_count; i++)
        if (name_from_file(s,
                           arena_printf(space->arena, "%s/%s", space->options.search.debug_dirs[i],
                                        path_base_name(name))))
            return;
    for (size_t i = 0; name[0] != '/' && i < min_u64(space->modules.count, MAX_FOLDERS); i++) {
        const char *beside = space->modules.items[i]->path;
        if (name_from_file(
                s, arena_printf(space->arena, "%.*s%s", path_folder_length(beside), beside, name)))
            return;
    }
}

bool unloaded_library_at(struct space *space, struct chunk_map *heap, uint64_t address,
                         struct unloaded_library *out)
{
    struct record_search s = {
        .space = space, .address = address, .word = space->arch->word_size, .found = out};
    range_table parts = heap_likely_remains(heap);
    uint64_t left = SEARCHED_BYTES;
    *out = (struct unloaded_library){0};
    vector_for_each (part, &parts) {
        uint64_t size = min_u64(min_u64(part->end - part->start, SEARCHED_OF_EACH), left);
        search(&s, part->start, part->start + size);
        left -= size;
    }
    if (s.is_cut)
        mend_name(&s, &parts);
    if (out->name)
        name_symbol(&s);
    return out->name;
}
