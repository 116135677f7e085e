#include "engine/unwind/space.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/module/debug_file.h"
#include "engine/unwind/parked.h"

#include <unistd.h>

enum { MAX_NOTES = 64, MAX_ADVICE = 16 };

struct snapshot_module {
    struct module module;
    struct space *space;
    const struct mapping *first;
    bool has_code;
    uint64_t gap_start, gap_end; // another's code between its segments; or both 0
};

static const struct elf *open_mapped_file(struct snapshot_module *mapped)
{
    const struct snapshot *snapshot = mapped->space->snapshot;
    struct module *module = &mapped->module;
    int fd = snapshot->open_mapping ? snapshot->open_mapping(snapshot, mapped->first) : -1;
    if (fd < 0)
        return NULL;
    struct bytes bytes;
    bool is_mapped = file_map_fd(module->arena, fd, module->path, &bytes, NULL);
    close(fd);
    return is_mapped ? elf_parse(module->arena, bytes, module->path, NULL) : NULL;
}

static bool offer_exe(struct snapshot_module *mapped)
{
    struct module *module = &mapped->module;
    const char *exe = mapped->space->options.exe;
    if (!exe || module != mapped->space->program)
        return false;
    struct error err;
    const struct elf *file = elf_open(module->arena, NULL, exe, &err);
    if (!file)
        module->file_problem = message_copy(module->arena, err.cause);
    return module_offer_file(module, file, NULL);
}

static bool offer_path(struct module *module, const char *root)
{
    struct error err;
    const struct elf *file = elf_open(module->arena, root, module->path, &err);
    if (file && module->replaced && !module->build_id.size) {
        FAIL(&err, "replaced-without-build-id",
             "{file} was replaced, and has no build ID to check the new one by", module->path);
        file = NULL;
    }
    if (!file && !module->file_problem)
        module->file_problem = message_copy(module->arena, err.cause);
    return module_offer_file(module, file, root);
}

// Whether loading the file would have made the module's mappings.
static bool fits_mappings(const struct snapshot_module *mapped, const struct elf *file)
{
    const struct snapshot *snapshot = mapped->space->snapshot;
    const struct elf_segment *first = elf_find_segment(file, PT_LOAD);
    if (!first || file->machine != snapshot->arch->elf_machine)
        return false;
    uint64_t bias = mapped->first->start - (first->address - first->offset);
    for (size_t i = 0; i < file->segment_count; i++) {
        const struct elf_segment *segment = &file->segments[i];
        if (segment->type != PT_LOAD || !segment->file_size)
            continue;
        uint64_t last = segment->address + bias + segment->file_size - 1;
        const struct mapping *mapping = snapshot_mapping_at(snapshot, last);
        if (!mapping || !text_equal(mapping->path, mapped->module.path) ||
            mapping->start - mapping->file_offset != segment->address - segment->offset + bias ||
            (!(mapping->access & ACCESS_UNKNOWN) && segment->flags & PF_X &&
             !(mapping->access & MAY_EXECUTE)))
            return false;
    }
    return true;
}

// Where a core has no headers, a file's name and its layout are all that there is to go by.
static bool offer_from_elsewhere(struct snapshot_module *mapped)
{
    struct module *module = &mapped->module;
    const struct elf *file = debug_file_find_program(module);
    if (file && !module->headers && !fits_mappings(mapped, file)) {
        module->file_state = FILE_DIFFERS;
        module->file_problem =
            MESSAGE(module->arena, "layout-differs",
                    "{file} is another build: it would not have been mapped as the process has it",
                    file->path);
        return false;
    }
    return module_offer_file(module, file, NULL);
}

static void find_file(struct module *module)
{
    struct snapshot_module *mapped = CONTAINER_OF(module, struct snapshot_module, module);
    const char *root = module->search->root;
    if (module->path[0] != '[' &&
        (offer_exe(mapped) || module_offer_file(module, open_mapped_file(mapped), root) ||
         offer_path(module, root) || (root && module->build_id.size && offer_path(module, NULL)) ||
         offer_from_elsewhere(mapped)))
        return;
    if (!module->headers)
        return;
    struct memory *memory = mapped->space->snapshot->memory;
    if (module->path[0] == '[') { // the vDSO is mapped whole, section headers and all
        size_t size = min_u64(mapped->first->end - mapped->first->start, 1 << 20);
        uint8_t *image = arena_alloc(module->arena, size);
        if (image && memory_read(memory, module->start, image, size))
            module->file =
                elf_parse(module->arena, (struct bytes){image, size}, module->path, NULL);
    } else {
        module->file = elf_image_from_memory(module->arena, memory, module->headers, module->bias);
    }
    module->met_other_build = module->file_state == FILE_DIFFERS;
    if (module->file)
        module->file_state = FILE_IN_MEMORY;
}

static const struct elf *layout_of(const struct module *module)
{
    return module->headers ? module->headers : module->file;
}

// Whether the loader would have made this mapping for the module. A file that was also mapped as
// data, or loaded twice, gives mappings of the same path that it would not.
static bool belongs_to(const struct snapshot_module *mapped, const struct mapping *mapping)
{
    const struct module *module = &mapped->module;
    const struct elf *layout = layout_of(module);
    if (!text_equal(mapping->path, module->path))
        return false;
    if (!layout || mapping->file_offset != 0)
        return !layout || mapping->start < module->end;
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct elf_segment *segment = &layout->segments[i];
        if (segment->type == PT_LOAD &&
            segment->address - segment->offset + module->bias == mapping->start)
            return true;
    }
    return mapping->access == 0 && mapping->start < module->end;
}

static void place_module(struct module *module, const struct elf *layout)
{
    const struct elf_segment *first = elf_find_segment(layout, PT_LOAD);
    uint64_t start, end;
    elf_load_extent(layout, &start, &end);
    module->bias = module->start - (first ? first->address - first->offset : 0);
    module->end = max_u64(module->end, align_up(end + module->bias, PAGE));
}

static bool holds(const struct mapping *mapping, uint64_t address)
{
    return address >= mapping->start && address < mapping->end;
}

static struct snapshot_module *start_module(struct space *space, const struct mapping *mapping,
                                            const char *path)
{
    struct memory *memory = space->snapshot->memory;
    const struct elf *headers = elf_headers_from_memory(space->arena, memory, mapping->start, path);
    if (!headers && memory_read(memory, mapping->start, &(uint8_t){0}, 1))
        return NULL; // a data file
    struct snapshot_module *mapped = arena_new(space->arena, struct snapshot_module);
    if (!mapped)
        return NULL;
    struct module *module = &mapped->module;
    *mapped = (struct snapshot_module){.space = space, .first = mapping};
    *module = (struct module){
        .arena = space->arena,
        .search = &space->options.search,
        .path = path,
        .start = mapping->start,
        .end = mapping->end,
        .bias = mapping->start,
        .headers = headers,
        .build_id = headers ? elf_build_id(headers) : (struct bytes){0},
        .replaced = mapping->deleted,
        .find_file = find_file,
    };
    if (holds(mapping, snapshot_auxv(space->snapshot, AT_PHDR)))
        space->program = module;
    if (headers || module_file(module))
        place_module(module, layout_of(module));
    return mapped;
}

static bool finish_module(struct space *space, struct snapshot_module *mapped, uint64_t limit)
{
    if (!mapped || !mapped->has_code)
        return true;
    struct module *module = &mapped->module;
    module->end = min_u64(module->end, limit);
    bool has_gap = mapped->gap_end && mapped->gap_end < module->end;
    size_t index = space->modules.count;
    return range_table_add(space->arena, &space->module_ranges, module->start,
                           has_gap ? mapped->gap_start : module->end, index) &&
           (!has_gap || range_table_add(space->arena, &space->module_ranges, mapped->gap_end,
                                        module->end, index)) &&
           vector_push(space->arena, &space->modules, module);
}

static bool segment_lies_within(struct module *module, uint64_t start, uint64_t end)
{
    const struct elf *layout = layout_of(module);
    for (size_t i = 0; layout && i < layout->segment_count; i++) {
        const struct elf_segment *segment = &layout->segments[i];
        uint64_t address = segment->address + module->bias;
        if (segment->type == PT_LOAD && address < end && start < address + segment->memory_size)
            return true;
    }
    return !layout; // there is no telling
}

// It is the module's own, moved to huge pages, or else a JIT's: the kernel leaves the gaps between
// the loader's segments free, and on AArch64 they are up to 64 KiB wide.
static void add_anonymous_code(struct snapshot_module *mapped, const struct mapping *mapping)
{
    uint64_t start = mapped->gap_start ?: mapping->start;
    if (segment_lies_within(&mapped->module, start, mapping->end)) {
        mapped->has_code = true;
    } else {
        mapped->gap_start = start;
        mapped->gap_end = mapping->end;
    }
}

static bool find_modules(struct space *space)
{
    uint64_t vdso = snapshot_auxv(space->snapshot, AT_SYSINFO_EHDR);
    struct snapshot_module *current = NULL;
    vector_for_each (mapping, &space->snapshot->mappings) {
        bool is_vdso = mapping->start == vdso && vdso;
        if (current && !mapping->path && mapping->start < current->module.end &&
            mapping->access & MAY_EXECUTE)
            add_anonymous_code(current, mapping);
        if (!is_vdso && (!mapping->path || mapping->path[0] == '['))
            continue;
        if (!current || !belongs_to(current, mapping)) {
            if (!is_vdso && mapping->file_offset != 0)
                continue;
            if (!finish_module(space, current, mapping->start))
                return false;
            current = start_module(space, mapping, is_vdso ? "[vdso]" : mapping->path);
        }
        if (current) {
            bool may_execute = mapping->access & ACCESS_UNKNOWN
                                   ? layout_of(&current->module) != NULL
                                   : mapping->access & MAY_EXECUTE;
            current->has_code |= may_execute;
            current->module.end = max_u64(current->module.end, mapping->end);
        }
    }
    return finish_module(space, current, UINT64_MAX) && range_table_seal(&space->module_ranges);
}

// Started as "ld.so PROGRAM", the kernel takes the loader for the program.
static void find_program(struct space *space)
{
    const struct elf *layout = space->program ? layout_of(space->program) : NULL;
    uint64_t soname;
    if (layout && (elf_find_segment(layout, PT_INTERP) || !module_file(space->program) ||
                   !elf_dynamic_value(space->program->file, DT_SONAME, &soname)))
        return;
    for (size_t i = 0; i < space->modules.count && (layout || !space->program); i++) {
        struct module *module = space->modules.items[i];
        if (layout_of(module) && elf_find_segment(layout_of(module), PT_INTERP) &&
            !text_contains(path_base_name(module->path), ".so")) {
            space->program = module;
            return;
        }
    }
}

static size_t read_from_file(struct space *space, uint64_t address, void *out, size_t size)
{
    struct module *module = space_module_at(space, address);
    const struct elf *file = module ? module_file(module) : NULL;
    const struct elf_segment *segment =
        file ? elf_load_segment_at(file, address - module->bias) : NULL;
    if (!segment || segment->flags & PF_W)
        return 0;
    struct bytes bytes = bytes_clip(elf_bytes_at(file, address - module->bias), 0, size);
    if (bytes.size)
        memcpy(out, bytes.data, bytes.size);
    return bytes.size;
}

static size_t read_whole(struct memory *self, uint64_t address, void *out, size_t size)
{
    struct space *space = CONTAINER_OF(self, struct space, memory);
    const struct snapshot *snapshot = space->snapshot;
    size_t done = 0;
    for (size_t part = 1; done < size && part; done += part) {
        uint8_t *rest = (uint8_t *)out + done;
        part = space->cache.memory.read(&space->cache.memory, address + done, rest, size - done);
        if (part && snapshot->may_be_stale &&
            (snapshot->may_be_stale(snapshot, address + done) ||
             snapshot->may_be_stale(snapshot, address + done + part - 1))) {
            const struct mapping *mapping = snapshot_mapping_at(snapshot, address + done);
            space->read_stale |= !mapping || mapping->access & MAY_WRITE;
        }
        if (!part)
            part = read_from_file(space, address + done, rest, size - done);
    }
    return done;
}

// AArch64 kernels have addresses of 39 to 52 bits, and put the main stack at the top of them.
static uint64_t find_code_address_mask(const struct snapshot *snapshot)
{
    enum { FEWEST_BITS = 39, MOST_BITS = 52 };
    if (!snapshot->arch->signs_unused_bits)
        return snapshot->arch->code_address_mask;
    uint64_t highest = snapshot_auxv(snapshot, AT_RANDOM);
    if (!highest)
        return snapshot->arch->code_address_mask;
    vector_for_each (mapping, &snapshot->mappings)
        highest = max_u64(highest, mapping->end - 1);
    unsigned bits = 64 - (unsigned)__builtin_clzll(highest);
    return (UINT64_C(1) << min_u64(max_u64(bits, FEWEST_BITS), MOST_BITS)) - 1;
}

struct space *space_open(struct arena *arena, const struct snapshot *snapshot,
                         const struct space_options *options)
{
    struct space *space = arena_new(arena, struct space);
    if (!space)
        return NULL;
    *space = (struct space){
        .memory.read = read_whole,
        .arena = arena,
        .snapshot = snapshot,
        .arch = snapshot->arch,
        .code_address_mask = find_code_address_mask(snapshot),
        .options = *options,
    };
    if (!space->options.search.root)
        space->options.search.root = snapshot->root;
    if (!page_cache_init(&space->cache, arena, snapshot->memory) || !find_modules(space))
        return NULL;
    find_program(space);
    vector_for_each (thread, &snapshot->threads)
        parked_thread_restore(space->arch, &space->memory, thread);
    return space;
}

int space_module_index(const struct space *space, uint64_t address)
{
    const struct range *range = range_table_find(&space->module_ranges, address, NULL);
    return range ? (int)range->value : -1;
}

struct module *space_module_at(const struct space *space, uint64_t address)
{
    int index = space_module_index(space, address);
    return index < 0 ? NULL : space->modules.items[index];
}

const struct place *space_place(struct space *space, uint64_t address)
{
    struct module *module = space_module_at(space, address);
    return module ? module_place(module, address) : NULL;
}

void space_note(struct space *space, const struct message *gap)
{
    vector_for_each (note, &space->notes)
        if (message_equal(*note, gap))
            return;
    if (space->notes.count < MAX_NOTES)
        vector_push(space->arena, &space->notes, gap);
}

void space_advise(struct space *space, const struct message *problem, const struct message *remedy)
{
    vector_for_each (advice, &space->advice)
        if (message_equal(advice->problem, problem))
            return;
    if (space->advice.count < MAX_ADVICE)
        vector_push(space->arena, &space->advice, (struct space_advice){problem, remedy});
}

bool space_is_executable(struct space *space, uint64_t address)
{
    const struct mapping *mapping = snapshot_mapping_at(space->snapshot, address);
    if (mapping && !(mapping->access & ACCESS_UNKNOWN) && mapping->access & MAY_EXECUTE)
        return true;
    if (mapping && !(mapping->access & ACCESS_UNKNOWN))
        return false;
    const struct module *module = space_module_at(space, address);
    const struct elf *layout = module ? layout_of(module) : NULL;
    const struct elf_segment *segment =
        layout ? elf_load_segment_at(layout, address - module->bias) : NULL;
    return segment && segment->flags & PF_X;
}
