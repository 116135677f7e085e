#include "engine/module/debug_file.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/elf/inflate.h"

static const char system_folder[] = "/usr/lib/debug";

// One search for one file.
struct debug_lookup {
    struct module *module;
    struct bytes build_id; // empty to go by the checksum, or to take any file
    bool has_checksum;
    uint32_t checksum;
    bool (*is_useful)(const struct elf *elf); // or NULL

    const struct elf *found;
    const char *found_root;
    const char *rejected; // a file of the right name from another build
};

PRINTF_LIKE(3, 4)
static void try_path(struct debug_lookup *lookup, const char *root, const char *format, ...)
{
    if (lookup->found)
        return;
    char path[PATH_LIMIT];
    struct writer w = writer_to_buffer(path, sizeof path);
    va_list values;
    va_start(values, format);
    writer_vprintf(&w, format, values);
    va_end(values);
    const struct elf *elf =
        w.error ? NULL : elf_open(lookup->module->arena, root, writer_text(&w), NULL);
    if (!elf || (lookup->is_useful && !lookup->is_useful(elf)))
        return;
    if (lookup->build_id.size
            ? bytes_equal(elf_build_id(elf), lookup->build_id)
            : !lookup->has_checksum || checksum_crc32(elf->bytes) == lookup->checksum) {
        lookup->found = elf;
        lookup->found_root = root;
    } else if (!lookup->rejected) {
        lookup->rejected = elf->path;
    }
}

static void try_build_id(struct debug_lookup *lookup, const char *root, const char *folder,
                         const char *suffix)
{
    char buffer[160];
    struct writer w = writer_to_buffer(buffer, sizeof buffer);
    writer_hex(&w, lookup->build_id);
    const char *id = writer_text(&w);
    if (lookup->build_id.size >= 2)
        try_path(lookup, root, "%s/.build-id/%.2s/%s%s", folder, id, id + 2, suffix);
}

static void try_debug_dirs(struct debug_lookup *lookup, const char *path, const char *suffix)
{
    const struct file_search *search = lookup->module->search;
    for (size_t i = 0; i < search->debug_dir_count; i++) {
        try_path(lookup, NULL, "%s/%s%s", search->debug_dirs[i], path_base_name(path), suffix);
        if (path[0] == '/')
            try_path(lookup, search->debug_dirs[i], "%s%s", path, suffix);
    }
}

static void try_all_by_build_id(struct debug_lookup *lookup, const char *suffix)
{
    const struct file_search *search = lookup->module->search;
    for (size_t i = 0; i < search->debug_dir_count; i++) {
        try_build_id(lookup, NULL, search->debug_dirs[i], suffix);
        try_build_id(lookup, search->debug_dirs[i], system_folder, suffix); // an unpacked package
    }
    try_build_id(lookup, search->root, system_folder, suffix);
    if (search->root)
        try_build_id(lookup, NULL, system_folder, suffix);
}

static void try_fetching(struct debug_lookup *lookup, bool debug_info)
{
    struct module *module = lookup->module;
    if (lookup->found || !lookup->build_id.size || !module->search->fetch)
        return;
    const char *path =
        module->search->fetch(module->arena, debug_info, lookup->build_id, module->path);
    if (path)
        try_path(lookup, NULL, "%s", path);
}

static bool has_dwarf(const struct elf *elf)
{
    const struct elf_section *info = elf_find_section(elf, ".debug_info");
    return (info && info->type != SHT_NOBITS) || elf_find_section(elf, ".zdebug_info");
}

static bool has_symbols(const struct elf *elf)
{
    return has_dwarf(elf) || elf_symbols_of(elf, SHT_SYMTAB).count > 1;
}

static bool has_code(const struct elf *elf)
{
    const struct elf_section *text = elf_find_section(elf, ".text");
    return !text || text->type != SHT_NOBITS;
}

static void try_debuglink(struct debug_lookup *lookup, const char *name)
{
    struct module *module = lookup->module;
    const char *path = module->file->path, *root = module->file_root;
    int folder = path_folder_length(path);
    try_debug_dirs(lookup, name, "");
    try_path(lookup, root, "%.*s%s", folder, path, name);
    try_path(lookup, root, "%.*s.debug/%s", folder, path, name);
    if (root)
        try_path(lookup, NULL, "%.*s%s", folder, path, name);
    try_path(lookup, module->search->root, "%s/%.*s%s", system_folder,
             path_folder_length(module->path), module->path, name);
}

void debug_file_find(struct module *module)
{
    const struct elf *file = module->file;
    if (file && has_dwarf(file)) {
        module->debug_file = file;
        module->debug_file_root = module->file_root;
        return;
    }
    struct debug_lookup lookup = {.module = module, .build_id = module->build_id};
    lookup.is_useful = file && has_symbols(file) ? has_dwarf : has_symbols;
    struct cursor link =
        cursor_over(file ? elf_section_bytes(file, elf_find_section(file, ".gnu_debuglink"))
                         : (struct bytes){0});
    const char *link_name = cursor_string(&link);
    cursor_take(&link, 3 - strlen(link_name) % 4);
    lookup.checksum = cursor_u32(&link);
    lookup.has_checksum = !link.failed;
    if (!lookup.build_id.size && !lookup.has_checksum)
        return;

    try_all_by_build_id(&lookup, ".debug");
    if (file && lookup.has_checksum)
        try_debuglink(&lookup, path_base_name(link_name));
    try_debug_dirs(&lookup, module->path, ".debug");
    try_debug_dirs(&lookup, module->path, ""); // a copy that was not stripped
    try_fetching(&lookup, true);
    module->debug_file = lookup.found;
    module->debug_file_root = lookup.found_root;
    if (!lookup.found && lookup.rejected)
        module->debug_file_problem =
            MESSAGE(module->arena, "debug-file-other-build",
                    "{file} is the debug info of another build", lookup.rejected);
}

const struct elf *debug_file_find_program(struct module *module)
{
    // Without a build ID, only a file of the module's name is found.
    struct debug_lookup lookup = {
        .module = module, .build_id = module->build_id, .is_useful = has_code};
    try_all_by_build_id(&lookup, "");
    try_debug_dirs(&lookup, module->path, "");
    try_fetching(&lookup, false);
    return lookup.found;
}

static void try_beside(struct debug_lookup *lookup, const char *root, const struct elf *neighbour,
                       const char *name)
{
    if (neighbour)
        try_path(lookup, root, "%.*s%s", path_folder_length(neighbour->path), neighbour->path,
                 name);
}

static const struct elf *open_supplement(struct dwarf_files *self, const char *path,
                                         struct bytes build_id)
{
    struct module *module = CONTAINER_OF(self, struct module, dwarf_files);
    struct debug_lookup lookup = {.module = module, .build_id = build_id};
    if (path[0] == '/') {
        try_path(&lookup, module->debug_file_root, "%s", path);
        try_path(&lookup, module->search->root, "%s", path);
    } else {
        try_beside(&lookup, module->debug_file_root, module->debug_file, path);
    }
    try_beside(&lookup, module->debug_file_root, module->debug_file, path_base_name(path));
    try_all_by_build_id(&lookup, ".debug");
    try_debug_dirs(&lookup, path, "");
    if (text_starts_with(path, system_folder))
        try_debug_dirs(&lookup, path + strlen(system_folder), "");
    try_fetching(&lookup, true);
    return lookup.found;
}

static const struct elf *open_package(struct dwarf_files *self)
{
    struct module *module = CONTAINER_OF(self, struct module, dwarf_files);
    struct debug_lookup lookup = {.module = module};
    if (module->file)
        try_path(&lookup, module->file_root, "%s.dwp", module->file->path);
    try_path(&lookup, module->debug_file_root, "%s.dwp", module->debug_file->path);
    try_path(&lookup, NULL, "%s.dwp", module->path);
    try_debug_dirs(&lookup, module->path, ".dwp");
    return lookup.found;
}

static const struct elf *open_split(struct dwarf_files *self, const char *folder, const char *name)
{
    struct module *module = CONTAINER_OF(self, struct module, dwarf_files);
    struct debug_lookup lookup = {.module = module};
    try_debug_dirs(&lookup, name, "");
    // A cross-compiled program lies outside the root that holds its libraries.
    const char *roots[] = {module->search->root, NULL};
    bool is_relative = folder && name[0] != '/';
    for (size_t i = 0; i < COUNT(roots); i++)
        try_path(&lookup, roots[i], "%s%s%s", is_relative ? folder : "", is_relative ? "/" : "",
                 name);
    try_beside(&lookup, module->file_root, module->file, name);
    try_beside(&lookup, module->file_root, module->file, path_base_name(name));
    return lookup.found;
}

const struct dwarf_files debug_file_companions = {
    .open_supplement = open_supplement, .open_package = open_package, .open_split = open_split};
