// The mapped files of a core that does not list them: qemu's, or a kernel's before 3.7.
//
// auxv places the program, whose DT_DEBUG leads to the dynamic linker's list of libraries. Each
// object's layout comes from its first page, or from its file where the core lacks that page. No
// build ID vouches for such a file, so it is first held against what the core does have.
#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/elf/symbols.h"
#include "tool/support/must.h"
#include "tool/target/dump/core_parts.h"
#include "tool/target/dump/link_map.h"

#include <stdlib.h>

enum {
    LOAD_LIMIT = 16, // segments of one object
    DYNAMIC_LIMIT = 512,
    MISSING_LIMIT = 8,
};

struct link_map_entry {
    const char *path;
    const struct elf *elf; // its file, or its headers alone
    uint64_t bias;
    bool is_local; // the file was found on this machine, not in a sysroot
};

struct link_walk {
    struct core *core;
    const struct core_options *options;
    struct arena *scratch;
    uint64_t page_size;
    struct link_map_entry program;
    size_t missing_count;
};

static void add_object(struct link_walk *search, const struct link_map_entry *object)
{
    struct core *core = search->core;
    const char *path = must(arena_strdup(core->arena, object->path));
    if (object->is_local && search->options->sysroot)
        core_mark_local(core, path);
    for (size_t i = 0, loads = 0; i < object->elf->segment_count && loads < LOAD_LIMIT; i++) {
        const struct elf_segment *load = &object->elf->segments[i];
        if (load->type != PT_LOAD || load->file_size == 0)
            continue;
        uint64_t start = zero_extend(load->address + object->bias, core->elf->word_size);
        struct mapping file = {
            .start = align_down(start, search->page_size),
            .end = align_up(start + load->file_size, search->page_size),
            .file_offset = align_down(load->offset, search->page_size),
            .path = path,
        };
        must_push(core->arena, &core->files, file);
        loads++;
    }
}

// The headers of the object that `address` lies in, if the core has them. Sets the bias.
static const struct elf *headers_around(struct link_walk *search, uint64_t address, uint64_t *bias)
{
    struct core *core = search->core;
    size_t before = core_segments_up_to(core, address);
    for (size_t i = before; i > 0 && before - i < LOAD_LIMIT; i--) {
        uint64_t base = core->segments.items[i - 1].start, start, end;
        const struct elf *elf = elf_headers_from_memory(search->scratch, &core->memory, base, "");
        if (!elf)
            continue;
        elf_load_extent(elf, &start, &end);
        *bias = base - align_down(start, search->page_size);
        return address - *bias < end ? elf : NULL;
    }
    return NULL;
}

static struct link_map_entry open_object(struct link_walk *search, const char *root,
                                         const char *path)
{
    const struct elf *elf = elf_open(search->scratch, root, path, NULL);
    bool usable = elf && elf->machine == search->core->elf->machine && elf->type != ET_CORE;
    return (struct link_map_entry){
        .path = path, .elf = usable ? elf : NULL, .is_local = usable && !root};
}

// Opens what the process called `name`. Like qemu, it looks in the sysroot and then outside. A
// relative name is tried from the process's own folder, then from the core's, then from ours.
static struct link_map_entry find_file(struct link_walk *search, const char *name)
{
    const char *folder = search->core->folder, *core_path = search->core->elf->path;
    const char *relative = name + (text_starts_with(name, "./") ? 2 : 0);
    const char *path =
        name[0] != '/' && folder ? arena_printf(search->scratch, "%s/%s", folder, relative) : name;
    struct link_map_entry file = open_object(search, search->options->sysroot, path);
    if (!file.elf && search->options->sysroot)
        file = open_object(search, NULL, path);
    const char *others[] = {
        arena_printf(search->scratch, "%.*s%s", path_folder_length(core_path), core_path, relative),
        relative,
    };
    for (size_t i = 0; i < COUNT(others) && !file.elf && name[0] != '/'; i++) {
        char *real = must(arena_alloc(search->scratch, PATH_LIMIT));
        real = search->options->real_path ? search->options->real_path(others[i], real)
                                          : realpath(others[i], real);
        struct link_map_entry other = real ? open_object(search, NULL, real) : file;
        file = other.elf ? other : file;
    }
    return file;
}

// Whether the file's dynamic section is the one in memory, in all that loading leaves alone.
static bool dynamic_section_matches(struct core *core, const struct link_map_entry *object)
{
    const struct elf_segment *dynamic = elf_find_segment(object->elf, PT_DYNAMIC);
    unsigned word = core->elf->word_size;
    struct cursor c = cursor_over(elf_segment_bytes(object->elf, dynamic));
    for (uint64_t i = 0; i < DYNAMIC_LIMIT && cursor_left(&c); i++) {
        uint64_t tag = cursor_uint(&c, word), value = cursor_uint(&c, word), loaded_tag;
        uint64_t at = dynamic->address + object->bias + 2 * i * word;
        if (tag == DT_NULL || !memory_read_uint(&core->memory, at, word, &loaded_tag))
            break;
        bool is_constant = tag == DT_NEEDED || tag == DT_SONAME || tag == DT_STRSZ ||
                           tag == DT_PLTRELSZ || tag == DT_RELASZ || tag == DT_RELSZ;
        bool is_code = tag == DT_INIT || tag == DT_FINI;
        uint64_t difference = core_word(core, at + word) - value;
        if (loaded_tag != tag || (is_constant && difference) ||
            (is_code && difference % PAGE)) // prelinking moves it by whole pages
            return false;
    }
    return true;
}

// Whether the file is laid out as auxv says that the program was. Sets the bias.
static bool fits_as_program(struct link_walk *search, struct link_map_entry *file)
{
    const struct snapshot *snapshot = &search->core->snapshot;
    if (!file->elf)
        return false;
    file->bias = snapshot_auxv(snapshot, AT_ENTRY) - file->elf->entry;
    const struct elf_segment *load =
        elf_load_segment_at(file->elf, snapshot_auxv(snapshot, AT_PHDR) - file->bias);
    return load &&
           snapshot_auxv(snapshot, AT_PHDR) - file->bias - load->address + load->offset ==
               file->elf->segment_table_offset &&
           snapshot_auxv(snapshot, AT_PHNUM) == file->elf->segment_count &&
           dynamic_section_matches(search->core, file);
}

// The file that best stands for the program; its `elf` is NULL if it does not fit.
static struct link_map_entry find_program_file(struct link_walk *search)
{
    struct core *core = search->core;
    struct link_map_entry file = {search->options->exe};
    if (file.path) {
        file = open_object(search, NULL, file.path);
        file.elf = fits_as_program(search, &file) ? file.elf : NULL;
        return file;
    }
    const char *names[] = {
        // For a script, the first is the script and the second its interpreter.
        memory_read_string(&core->memory, search->scratch,
                           snapshot_auxv(&core->snapshot, AT_EXECFN), PATH_LIMIT),
        core->snapshot.command.count ? core->snapshot.command.items[0] : NULL,
    };
    for (size_t i = 0; i < COUNT(names); i++) {
        if (!names[i] || !*names[i])
            continue;
        struct link_map_entry candidate = find_file(search, names[i]);
        if (fits_as_program(search, &candidate))
            return candidate;
        file.path = file.path ? file.path : candidate.path;
    }
    return file;
}

static bool add_program(struct link_walk *search)
{
    struct core *core = search->core;
    struct link_map_entry *program = &search->program;
    *program = find_program_file(search);
    program->path = program->path ? program->path : "the program";
    if (!program->elf)
        program->elf =
            headers_around(search, snapshot_auxv(&core->snapshot, AT_PHDR), &program->bias);
    if (program->elf)
        add_object(search, program);
    else if (search->options->exe)
        core_lacks(
            core, MESSAGE(core->arena, "core-of-other-program",
                          "{file} is not the program that made this core, so no names come from it",
                          program->path));
    else
        core_lacks(core, MESSAGE(core->arena, "core-program-missing",
                                 "the core does not list its files, and {file} is missing or has "
                                 "changed: name the program with --exe",
                                 program->path));
    return program->elf != NULL;
}

// The dynamic linker's own name lies in the program's text, which the core may lack.
static const char *read_name(struct link_walk *search, uint64_t address)
{
    const char *name =
        memory_read_string(&search->core->memory, search->scratch, address, PATH_LIMIT);
    return name
               ? name
               : bytes_string(elf_bytes_at(search->program.elf, address - search->program.bias), 0);
}

static void add_library(struct link_walk *search, const char *name, uint64_t dynamic_address)
{
    struct link_map_entry library = find_file(search, name);
    const struct elf *headers = headers_around(search, dynamic_address, &library.bias);
    const struct elf_segment *dynamic =
        library.elf ? elf_find_segment(library.elf, PT_DYNAMIC) : NULL;
    if (headers) {
        library.elf = headers;
        add_object(search, &library);
        return;
    }
    // Not l_addr, which is wrong for a file that has been prelinked since, or no longer is.
    library.bias = dynamic ? dynamic_address - dynamic->address : 0;
    if (dynamic && library.bias % PAGE == 0 && dynamic_section_matches(search->core, &library))
        add_object(search, &library);
    else if (search->missing_count++ < MISSING_LIMIT)
        core_lacks(search->core, MESSAGE(search->core->arena, "core-library-missing",
                                         "{file} is {state:message=missing}: give the crashed "
                                         "machine's files with --sysroot",
                                         library.path,
                                         library.elf ? PHRASE("core-library-changed",
                                                              "not the file that was loaded")
                                                     : NULL));
}

// The address of r_debug, or 0.
static uint64_t find_debug_record(struct link_walk *search, const struct elf_segment *dynamic)
{
    uint64_t address = link_map_find_record(&search->core->memory, search->core->elf->word_size,
                                            dynamic->address + search->program.bias);
    if (address)
        return address;
    // After `ld.so PROGRAM`, the program that auxv describes is the dynamic linker itself.
    struct symbol_table symbols = {.arena = search->scratch, .layout = search->program.elf};
    struct symbol record;
    bool found = symbol_table_add(&symbols, search->program.elf, SHT_DYNSYM) &&
                 symbol_table_find_name(&symbols, "_r_debug", &record);
    return found ? record.address + search->program.bias : 0;
}

// False if the list cannot be followed to its end.
static bool add_libraries(struct link_walk *search, const struct elf_segment *program_dynamic)
{
    struct core *core = search->core;
    link_map_nodes nodes = {0};
    bool is_whole = link_map_read(search->scratch, &core->memory, core->elf->word_size,
                                  find_debug_record(search, program_dynamic), &nodes);
    vector_for_each (node, &nodes) {
        const char *name = read_name(search, node->name);
        if (node->dynamic == program_dynamic->address + search->program.bias)
            continue;
        if (text_equal(name, "") && node == nodes.items && core->snapshot.command.count)
            name = core->snapshot.command.items[0]; // what `ld.so PROGRAM` ran
        if (text_contains(name, "/"))               // the vDSO has a bare name
            add_library(search, name, node->dynamic);
    }
    return is_whole;
}

void core_read_link_map(struct core *core, const struct core_options *options)
{
    SCRATCH_ARENA(scratch);
    struct link_walk search = {.core = core,
                               .options = options,
                               .scratch = &scratch,
                               .page_size = snapshot_auxv(&core->snapshot, AT_PAGESZ)};
    if (search.page_size < PAGE || search.page_size & (search.page_size - 1))
        search.page_size = PAGE;
    if (!add_program(&search))
        return;
    const struct elf_segment *dynamic = elf_find_segment(search.program.elf, PT_DYNAMIC);
    if (dynamic && !add_libraries(&search, dynamic) &&
        elf_find_segment(search.program.elf, PT_INTERP))
        core_lacks(core, PHRASE("core-link-map-damaged",
                                "the dynamic linker's list is missing from the core or damaged, so "
                                "some libraries may have no names"));
}
