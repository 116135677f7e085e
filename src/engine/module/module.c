#include "engine/module/module.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/elf/inflate.h"
#include "engine/module/debug_file.h"
#include "engine/module/go.h"

enum { MINI_DEBUG_INFO_LIMIT = 256 << 20 };

struct module *module_open(struct arena *arena, const struct file_search *search, const char *path,
                           struct error *err)
{
    const struct elf *file = elf_open(arena, search->root, path, err);
    struct module *module = file ? arena_new(arena, struct module) : NULL;
    if (file && !module)
        error_out_of_memory(err);
    if (!module)
        return NULL;
    *module = (struct module){.arena = arena, .search = search, .path = file->path};
    elf_load_extent(file, &module->start, &module->end);
    module_offer_file(module, file, search->root);
    return module;
}

// Without build IDs, the first page must do. Stripping changes only the ELF header in it.
static bool same_first_page(const struct elf *loaded, const struct elf *file)
{
    const struct elf_segment *first = elf_find_segment(loaded, PT_LOAD);
    uint64_t end = first->flags & PF_W ? loaded->segment_table_offset : first->file_size;
    uint64_t start = loaded->segment_table_offset;
    struct bytes page = bytes_clip(loaded->bytes, start, end > start ? end - start : 0);
    return loaded->machine == file->machine && loaded->entry == file->entry &&
           bytes_equal(page, bytes_clip(file->bytes, start, page.size));
}

static const struct message *how_it_differs(struct module *module, const struct elf *file)
{
    struct arena *arena = module->arena;
    struct bytes build_id = elf_build_id(file);
    if (module->build_id.size && !bytes_equal(build_id, module->build_id))
        return MESSAGE(arena, "build-id-differs",
                       "{file} is another build: its build ID is {found:text=none}, and the "
                       "process ran {loaded:text}",
                       file->path, arena_hex(arena, build_id), arena_hex(arena, module->build_id));
    if (!module->build_id.size && module->headers && !same_first_page(module->headers, file))
        return MESSAGE(arena, "headers-differ",
                       "{file} is another build: it has no build ID to go by, and its headers are "
                       "not those that the process had",
                       file->path);
    return NULL;
}

bool module_offer_file(struct module *module, const struct elf *file, const char *root)
{
    const struct message *difference = file ? how_it_differs(module, file) : NULL;
    if (difference && module->file_state != FILE_DIFFERS) {
        module->file_state = FILE_DIFFERS;
        module->file_problem = difference;
    }
    if (!file || difference)
        return false;
    module->file_state = FILE_FOUND;
    module->file = file;
    module->file_root = root;
    // Go's own build ID lies in the first page, which has been compared.
    module->lacks_proof =
        !module->build_id.size && !(module->headers && elf_find_section(file, ".note.go.buildid"));
    module->build_id = elf_build_id(file);
    return true;
}

const struct elf *module_file(struct module *module)
{
    if (module->file_state == FILE_UNSOUGHT) {
        module->file_state = FILE_MISSING;
        module->find_file(module);
    }
    return module->file;
}

struct dwarf *module_dwarf(struct module *module)
{
    if (module->sought_debug_file)
        return module->dwarf;
    module->sought_debug_file = true;
    const struct elf *file = module_file(module), *loaded = file ? file : module->headers;
    module->debug_bias = module->bias;
    debug_file_find(module);
    if (!module->debug_file)
        return NULL;
    uint64_t loaded_start, debug_start, end;
    elf_load_extent(module->debug_file, &debug_start, &end);
    if (loaded && end) {
        elf_load_extent(loaded, &loaded_start, &end);
        module->debug_bias += loaded_start - debug_start;
    }
    module->dwarf_files = debug_file_companions;
    module->dwarf = dwarf_open(module->arena, module->debug_file, &module->dwarf_files);
    if (module->dwarf && module->search->opened)
        module->search->opened(module);
    return module->dwarf;
}

// MiniDebugInfo: the symbols that stripping removed, as a small ELF file inside a section.
static const struct elf *mini_debug_info(struct module *module)
{
    const struct elf *file = module->file;
    struct bytes packed = elf_section_bytes(file, elf_find_section(file, ".gnu_debugdata"));
    if (!packed.size)
        return NULL;
    struct bytes plain = inflate_xz(module->arena, packed, MINI_DEBUG_INFO_LIMIT);
    return elf_parse(module->arena, plain, file->path, NULL);
}

static struct symbol_table *symbols_of(struct module *module)
{
    struct symbol_table *table = &module->symbols;
    if (module->read_symbols)
        return table;
    module->read_symbols = true;
    table->arena = module->arena;
    module->symbols_bias = module->bias;
    const struct elf *file = module_file(module);
    if ((module->has_symtab = file && symbol_table_add(table, file, SHT_SYMTAB)))
        return table;

    module_dwarf(module);
    if (module->debug_file && symbol_table_add(table, module->debug_file, SHT_SYMTAB)) {
        module->has_symtab = true;
        module->symbols_bias = module->debug_bias;
    } else if (file) {
        const struct elf *mini = mini_debug_info(module);
        module->has_dynsym = symbol_table_add(table, file, SHT_DYNSYM);
        module->has_symtab = mini && symbol_table_add(table, mini, SHT_SYMTAB);
    }
    return table;
}

bool module_symbol_at(struct module *module, uint64_t address, struct symbol *out)
{
    struct symbol_table *table = symbols_of(module);
    if (!symbol_table_find(table, address - module->symbols_bias, out))
        return false;
    out->address += module->symbols_bias;
    return true;
}

bool module_symbol_named(struct module *module, const char *name, struct symbol *out)
{
    if (!symbol_table_find_name(symbols_of(module), name, out))
        return false;
    out->address += out->type == STT_TLS ? 0 : module->symbols_bias;
    return true;
}

uint64_t module_own_symbol(struct module *module, uint32_t table_type, const char *name)
{
    const struct elf *file = module_file(module);
    struct elf_symbols table = file ? elf_symbols_of(file, table_type) : (struct elf_symbols){0};
    if (!table.names.size || !memmem(table.names.data, table.names.size, name, strlen(name) + 1))
        return 0;
    for (size_t i = 0; i < table.count; i++) {
        struct symbol symbol = elf_symbol_at(&table, i);
        if (symbol.section != SHN_UNDEF && text_equal(symbol.name, name))
            return symbol.address + module->bias;
    }
    return 0;
}

bool module_cfi_row(struct module *module, uint64_t address, struct cfi_row *out, uint64_t *bias)
{
    const struct elf *file = module_file(module);
    if (file && !module->read_eh_frame)
        module->eh_frame = cfi_eh_frame(module->arena, file);
    module->read_eh_frame = true;
    *bias = module->bias;
    if (cfi_find_row(&module->eh_frame, address - *bias, out))
        return true;

    if (!module->read_debug_frame) {
        module->read_debug_frame = true;
        module_dwarf(module);
        if (module->debug_file || file)
            module->debug_frame =
                cfi_debug_frame(module->arena, module->debug_file ? module->debug_file : file);
    }
    *bias = module->debug_bias;
    return cfi_find_row(&module->debug_frame, address - *bias, out);
}

const char *module_symbols_kind(struct module *module)
{
    if (module_dwarf(module))
        return "dwarf";
    symbols_of(module);
    return module->has_symtab || go_table_of(module) ? "symtab"
           : module->has_dynsym                      ? "dynsym"
                                                     : "none";
}

static bool comes_before(const struct elf *file, const char *first, const char *second)
{
    const struct elf_section *a = elf_find_section(file, first),
                             *b = elf_find_section(file, second);
    return a && b && a->address < b->address;
}

// For a file that has lost its linker's mark. GNU ld, which merges nothing, has the other order in
// each of these pairs.
static enum code_merging merging_by_layout(const struct elf *file)
{
    bool index_is_last = comes_before(file, ".eh_frame", ".eh_frame_hdr"); // gold and mold
    if (comes_before(file, ".eh_frame", ".text"))                          // lld and mold
        return index_is_last ? MERGING_DROPS_SYMBOLS : MERGING_KEEPS_SYMBOLS;
    return index_is_last || comes_before(file, ".fini_array", ".init_array") ? MERGING_KEEPS_SYMBOLS
                                                                             : MERGING_NONE;
}

enum code_merging module_code_merging(struct module *module)
{
    if (module->merging != MERGING_UNSOUGHT)
        return module->merging;
    module_dwarf(module);
    module->merging = MERGING_NONE;
    const struct elf *files[] = {module_file(module), module->debug_file};
    for (size_t i = 0; i < COUNT(files); i++) {
        if (!files[i])
            continue;
        struct bytes comment = elf_section_bytes(files[i], elf_find_section(files[i], ".comment"));
        if (bytes_contain(comment, "mold"))
            module->merging = MERGING_DROPS_SYMBOLS;
        else if (elf_find_section(files[i], ".note.gnu.gold-version") ||
                 bytes_contain(comment, "LLD"))
            module->merging = MERGING_KEEPS_SYMBOLS;
        else if (module->merging == MERGING_NONE)
            module->merging = merging_by_layout(files[i]);
    }
    return module->merging;
}
