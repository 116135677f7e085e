#include "engine/jit/announced.h"

#include "engine/base/text.h"
#include "engine/jit/object.h"
#include "engine/jit/rules.h"

enum { GDB_VERSION = 1, MAX_GDB_OBJECTS = 1 << 20, MAX_GDB_RANGES = 1 << 22 };

struct gdb_descriptor {
    uint32_t version, action;
    uint64_t relevant_entry, first_entry;
};

struct gdb_entry {
    uint64_t next, previous;
    struct registry_span object;
};

struct bytes announced_bytes(struct space *space, struct registry_span span,
                             const struct message *what)
{
    if (span.size == 0)
        return (struct bytes){0};
    uint8_t *copy = span.size <= OBJECT_SIZE_LIMIT ? arena_alloc(space->arena, span.size) : NULL;
    if (copy && memory_read(&space->memory, span.address, copy, span.size))
        return (struct bytes){copy, span.size};
    SPACE_NOTE(space, "jit-unreadable", "cannot read {what:message} at {address}", what,
               span.address);
    return (struct bytes){0};
}

static uint64_t defined_at(struct module *module, const char *name)
{
    return module_own_symbol(module, SHT_DYNSYM, name)
               ?: module_own_symbol(module, SHT_SYMTAB, name);
}

// There are several if the library was linked in more than once.
static void seek_registries(struct announcements *all)
{
    struct space *space = all->space;
    all->sought_registries = true;
    vector_for_each (module, &space->modules) {
        uint64_t address = defined_at(*module, REGISTRY_SYMBOL), version;
        if (!address)
            continue;
        if (space_read_word(space, address, &version) && version == REGISTRY_VERSION)
            vector_push(space->arena, &all->registries, address);
        else
            SPACE_NOTE(space, "jit-registry-damaged",
                       "the registry of generated code in {file} is damaged or was not saved",
                       path_base_name((*module)->path));
    }
}

// The address of a registry, or 0 past the last. One that is known beforehand comes first.
static uint64_t registry_at(struct announcements *all, size_t index)
{
    if (index >= all->registries.count && !all->sought_registries &&
        all->space->arch->word_size == 8)
        seek_registries(all);
    return index < all->registries.count ? all->registries.items[index] : 0;
}

static void add_gdb_objects(struct announcements *all, uint64_t descriptor_address)
{
    struct space *space = all->space;
    struct gdb_descriptor descriptor;
    struct gdb_entry entry;
    if (!memory_read(&space->memory, descriptor_address, &descriptor, sizeof descriptor) ||
        descriptor.version != GDB_VERSION)
        return;
    uint64_t at = descriptor.first_entry, landmark = 0; // a loop comes back to the landmark
    for (size_t count = 1; at; at = entry.next, count++) {
        if (at == landmark || count > MAX_GDB_OBJECTS || all->gdb_objects.count > MAX_GDB_RANGES ||
            !memory_read(&space->memory, at, &entry, sizeof entry)) {
            SPACE_NOTE(space, "jit-list-damaged",
                       "the list of generated code at {address} is damaged", descriptor_address);
            return;
        }
        landmark = count & (count - 1) ? landmark : at;
        if (!object_add_code(space->arena, &space->memory, entry.object.address, at,
                             &all->gdb_objects))
            space_note(space,
                       PHRASE("jit-form-unknown",
                              "some generated code was announced in a form that cannot be read"));
    }
}

static void seek_gdb_objects(struct announcements *all)
{
    all->sought_gdb_objects = true;
    vector_for_each (module, &all->space->modules) {
        uint64_t address = defined_at(*module, "__jit_debug_descriptor");
        if (address)
            add_gdb_objects(all, address);
    }
    range_table_seal(&all->gdb_objects);
}

static void read_stack_maps(struct space *space, struct bytes section, struct announced_code *code)
{
    if (!stack_maps_read(space->arena, section, 0, &code->stack_maps))
        space_note(space, PHRASE("jit-stack-map-damaged",
                                 "a stack map of generated code is damaged, or not of version 3"));
}

static bool read_object(struct space *space, struct registry_span span, struct announced_code *code)
{
    struct bytes bytes =
        announced_bytes(space, span, PHRASE("jit-object", "an object of generated code"));
    struct elf *elf = object_link(space->arena, (uint8_t *)bytes.data, bytes.size);
    struct module *module = elf ? arena_new(space->arena, struct module) : NULL;
    if (!module)
        return false;
    *module =
        (struct module){.arena = space->arena, .search = &space->options.search, .path = elf->path};
    elf_code_extent(elf, &module->start, &module->end);
    code->object = module;
    read_stack_maps(space, elf_section_bytes(elf, elf_find_section(elf, ".llvm_stackmaps")), code);
    bool is_taken = module_offer_file(module, elf, NULL);
    module->lacks_proof = false; // it came from the process's own memory
    return is_taken;
}

static const char *read_text(struct space *space, struct registry_span span)
{
    return span.size ? memory_read_string(&space->memory, space->arena, span.address, span.size)
                     : NULL;
}

static bool read_node(struct space *space, uint64_t address, struct announced_code *code)
{
    struct registry_node node;
    struct registry_details details = {0};
    if (!memory_read(&space->memory, address, &node, sizeof node) ||
        (node.details && !memory_read(&space->memory, node.details, &details, sizeof details)))
        return false;
    code->cookie = node.cookie;
    if (details.object.size)
        return read_object(space, details.object, code);
    uint64_t name = address + sizeof node + node.height * sizeof(uint64_t);
    code->start = node.start;
    code->end = node.start + node.length;
    code->name = read_text(space, (struct registry_span){name, node.name_length});
    code->file = read_text(space, details.file);
    code->lines =
        announced_bytes(space, details.lines, PHRASE("jit-lines", "the lines of generated code"));
    code->rules = rules_table(
        space->arena,
        announced_bytes(space, details.eh_frame, PHRASE("jit-unwind-rules", "unwind rules")),
        details.eh_frame_origin);
    read_stack_maps(
        space, announced_bytes(space, details.stack_map, PHRASE("stack-map", "a stack map")), code);
    return true;
}

static bool read_gdb_entry(struct space *space, uint64_t address, struct announced_code *code)
{
    struct gdb_entry entry;
    return memory_read(&space->memory, address, &entry, sizeof entry) &&
           read_object(space, entry.object, code);
}

static struct announced_code *code_of(struct announcements *all, uint64_t record,
                                      bool (*read)(struct space *, uint64_t,
                                                   struct announced_code *))
{
    struct arena *arena = all->space->arena;
    struct announced_code *code = map_get(&all->by_record, record);
    if (!code && (code = arena_new(arena, struct announced_code))) {
        if (!read(all->space, record, code))
            *code = (struct announced_code){0};
        map_put(arena, &all->by_record, record, code);
    }
    return code && (code->object || code->end) ? code : NULL;
}

struct announced_code *announced_code_at(struct announcements *all, uint64_t address)
{
    uint64_t registry, node;
    for (size_t i = 0; (registry = registry_at(all, i)); i++)
        if ((node = registry_find(&all->space->memory, registry, address)))
            return code_of(all, node, read_node);
    if (!all->sought_gdb_objects && all->space->arch->word_size == 8)
        seek_gdb_objects(all);
    const struct range *range = range_table_find(&all->gdb_objects, address, NULL);
    return range ? code_of(all, range->value, read_gdb_entry) : NULL;
}

const struct registry_runtime *announced_runtime(struct announcements *all)
{
    struct space *space = all->space;
    uint64_t registry, address;
    for (size_t i = 0; !all->sought_runtime && (registry = registry_at(all, i)); i++)
        if (space_read_word(space, registry + offsetof(struct registry, runtime), &address) &&
            address && memory_read(&space->memory, address, &all->runtime, sizeof all->runtime))
            break;
    all->sought_runtime = true;
    all->runtime.name[sizeof all->runtime.name - 1] = '\0';
    return &all->runtime;
}
