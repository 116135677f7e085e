#include "tool/target/symbols/index.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/symbols/cache.h"
#include "tool/target/symbols/unit_scan.h"

// The payload is the magic, the tables, the owners, the symbols, the strings, each section's
// checkpoints, and the directory.
static const char magic[16] = "inquest-index 4";
static const char suffix[] = ".index";

struct index_array {
    uint64_t offset, count;
};

struct index_directory {
    uint64_t debug_file, other_sources; // hashes of what it was made from
    struct index_array owners;          // a value is the offset of a table
    struct index_array symbols;
    uint64_t strings;
    uint64_t fingerprint;
    struct index_array checkpoints[DEBUG_SECTION_COUNT]; // counted in bytes
};

// Holds from `start` to the next one's. The first starts at 0.
struct index_symbol {
    uint64_t start, address;
    uint32_t name, may_be_shared;
};

static uint64_t hash_number(uint64_t hash, uint64_t number)
{
    return hash_bytes(hash, &number, sizeof number);
}

static uint64_t hash_debug_file(const struct module *module)
{
    const struct file_stamp *stamp = &module->debug_file->stamp;
    return hash_number(hash_number(HASH_START, stamp->size), stamp->modified);
}

// Changes with anything else that the answers come from, this program included.
static uint64_t hash_other_sources(struct module *module)
{
    uint64_t hash = hash_text(HASH_START, INQUEST_VERSION);
    size_t symbols = elf_symbols_of(module->file, SHT_SYMTAB).count;
    symbols = symbols ? symbols : elf_symbols_of(module->debug_file, SHT_SYMTAB).count;
    hash = hash_number(hash, symbols ? symbols : ~module->file->bytes.size);
    hash = hash_number(hash, module->debug_bias);
    const struct dwarf *others[] = {dwarf_supplement(module->dwarf), dwarf_package(module->dwarf)};
    for (size_t i = 0; i < COUNT(others); i++)
        hash = hash_number(hash, others[i] ? others[i]->elf->bytes.size : 0);
    return hash;
}

static bool array_fits(struct bytes payload, struct index_array array, size_t record_size)
{
    return array.offset % 8 == 0 && array.offset <= payload.size &&
           array.count <= (payload.size - array.offset) / record_size;
}

// The module may be a process's, and may lack its own file.
static struct index *open_for_debug_file(struct module *module)
{
    struct index index = {.path = cache_path(module->arena, module->build_id, suffix)};
    struct checked_file *file = &index.file;
    if (!module_dwarf(module) ||
        !checked_file_open(module->arena, cache_map(module->arena, index.path), file))
        return NULL;
    struct bytes payload = file->payload;
    if (payload.size < sizeof magic + sizeof *index.directory || payload.size % 8)
        return NULL;
    index.directory = (const struct index_directory *)(payload.data + payload.size) - 1;
    bool usable = checked_file_check(file, payload.data, sizeof magic) &&
                  memcmp(payload.data, magic, sizeof magic) == 0 &&
                  checked_file_check(file, index.directory, sizeof *index.directory) &&
                  index.directory->debug_file == hash_debug_file(module) &&
                  array_fits(payload, index.directory->owners, sizeof(struct owner)) &&
                  array_fits(payload, index.directory->symbols, sizeof(struct index_symbol));
    return usable ? arena_copy(module->arena, &index, sizeof index) : NULL;
}

struct index *index_open(struct module *module)
{
    struct index *index = open_for_debug_file(module);
    return index && index->directory->other_sources == hash_other_sources(module) ? index : NULL;
}

struct saved_checkpoints {
    struct checkpoint_store store;
    struct checked_file *file;
    struct bytes states;
};

static const void *find_checkpoint(struct checkpoint_store *store, size_t index, size_t size)
{
    struct saved_checkpoints *saved = CONTAINER_OF(store, struct saved_checkpoints, store);
    struct bytes state = bytes_clip(saved->states, index * size, size);
    return state.size == size && checked_file_check(saved->file, state.data, size) ? state.data
                                                                                   : NULL;
}

void index_lend_checkpoints(struct module *module)
{
    struct content *sections = module->dwarf->sections;
    struct index *index =
        sections[DEBUG_INFO].stream && !cache_is_off() ? open_for_debug_file(module) : NULL;
    if (!index || index->directory->fingerprint != content_fingerprint(&sections[DEBUG_INFO]))
        return;
    struct saved_checkpoints *saved =
        must(arena_array(module->arena, struct saved_checkpoints, DEBUG_SECTION_COUNT));
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        struct index_array array = index->directory->checkpoints[i];
        saved[i] = (struct saved_checkpoints){
            .store = {find_checkpoint},
            .file = &index->file,
            .states = bytes_clip(index->file.payload, array.offset, array.count)};
        content_use_checkpoints(&sections[i], &saved[i].store);
    }
}

bool index_is_sound(struct index *index)
{
    return checked_file_check(&index->file, index->file.payload.data, index->file.payload.size);
}

// The last record that starts at or before the address, or NULL. A search ends between two
// neighbours, so only those need to be sound.
static const void *find_record(struct index *index, struct index_array array, size_t record_size,
                               uint64_t address)
{
    const uint8_t *records = index->file.payload.data + array.offset;
    size_t before = count_keys_up_to(records, array.count, record_size, address);
    size_t first = before ? before - 1 : 0, end = min_u64(before + 1, array.count);
    const uint8_t *record = records + first * record_size;
    return checked_file_check(&index->file, record, (end - first) * record_size) && before ? record
                                                                                           : NULL;
}

const struct address_table *index_table_at(struct index *index, uint64_t address)
{
    const struct owner *owner =
        find_record(index, index->directory->owners, sizeof *owner, address);
    if (!owner || address >= owner->end || owner->value % 8)
        return NULL;
    return (const struct address_table *)bytes_clip(index->file.payload, owner->value, 1).data;
}

struct symbol_span index_symbol_at(struct index *index, uint64_t address)
{
    struct index_array array = index->directory->symbols;
    const struct index_symbol *first = (const void *)(index->file.payload.data + array.offset);
    const struct index_symbol *symbol = find_record(index, array, sizeof *symbol, address);
    if (!symbol)
        return (struct symbol_span){0};
    return (struct symbol_span){
        .end = symbol + 1 < first + array.count ? symbol[1].start : UINT64_MAX,
        .address = symbol->address,
        .name = index_string(index, symbol->name),
        .may_be_shared = symbol->may_be_shared,
    };
}

const char *index_string(struct index *index, uint32_t number)
{
    return number ? checked_file_string(&index->file, index->directory->strings + number) : NULL;
}

static struct index_array write_owners(const struct unit_scan *scan)
{
    struct index_array array = {scan->index->size};
    vector_for_each (owner, &scan->owners) {
        struct owner saved = {
            .start = owner->start, .end = owner->end, .value = unit_scan_table_offset(scan, owner)};
        if (saved.value) {
            checked_writer_add(scan->index, &saved, sizeof saved);
            array.count++;
        }
    }
    return array;
}

static struct index_array write_symbols(struct unit_scan *scan)
{
    struct index_array array = {scan->index->size};
    for (uint64_t start = 0; start < UINT64_MAX; array.count++) {
        struct symbol_span span = symbol_span_at(scan->module, start);
        struct index_symbol symbol = {
            .start = start, .address = span.address, .may_be_shared = span.may_be_shared};
        if (span.name)
            symbol.name =
                string_pool_add(scan->module->arena, &scan->strings, string_hashed(span.name));
        checked_writer_add(scan->index, &symbol, sizeof symbol);
        start = span.end;
    }
    return array;
}

static void write_checkpoints(struct module *module, struct checked_writer *writer,
                              struct index_directory *directory)
{
    struct content unread = content_of_section(module->arena, module->debug_file, ".debug_info");
    directory->fingerprint = content_fingerprint(&unread);
    for (size_t i = 0, size; i < DEBUG_SECTION_COUNT; i++) {
        struct bytes states = content_checkpoints(&module->dwarf->sections[i], &size);
        if (states.size > size) // the first is only the start
            directory->checkpoints[i] = (struct index_array){
                checked_writer_add(writer, states.data, states.size), states.size};
    }
}

static void write_payload(struct module *module, size_t threads, struct checked_writer *writer)
{
    struct unit_scan scan = {.module = module,
                             .naming.plain_names = true,
                             .sorts_symbols = true,
                             .threads = threads,
                             .index = writer};
    struct index_directory directory = {.debug_file = hash_debug_file(module),
                                        .other_sources = hash_other_sources(module)};
    checked_writer_add(writer, magic, sizeof magic);
    unit_scan_everything(&scan);
    directory.owners = write_owners(&scan);
    directory.symbols = write_symbols(&scan);
    directory.strings = writer->size;
    for (size_t i = 0; i < scan.strings.blocks.count; i++) {
        struct bytes block = string_pool_block(&scan.strings, i);
        checked_writer_add(writer, block.data, block.size);
    }
    checked_writer_align(writer);
    write_checkpoints(module, writer, &directory);
    checked_writer_align(writer);
    checked_writer_add(writer, &directory, sizeof directory);
}

// An index would hide that its answers are partial, so none is kept.
static bool check_whole(const struct dwarf *dwarf, struct error *err)
{
    if (dwarf->missing_file)
        return FAIL(err, "index-needs-file",
                    "its debug info needs {file}; name that file's folder with --debug-dir",
                    dwarf->missing_file);
    return !dwarf->damage || FAIL(err, "index-debug-info-damaged",
                                  "its debug info is damaged: {damage:message}", dwarf->damage);
}

bool index_build(struct module *module, size_t threads, struct error *err)
{
    const char *path = cache_path(module->arena, module->build_id, suffix);
    if (!module_dwarf(module))
        return FAIL(err, "index-no-debug-info", "it has no debug info");
    if (!module->build_id.size)
        return FAIL(err, "index-no-build-id", "it has no build ID; link it with -Wl,--build-id");
    if (!path)
        return FAIL(err, "no-cache-folder",
                    "there is no folder for the cache; set XDG_CACHE_HOME or HOME");
    struct cache_entry entry;
    if (!cache_begin(module->arena, path, &entry, err))
        return false;
    struct checked_writer writer = checked_writer_start(module->arena, entry.fd);
    write_payload(module, threads, &writer);
    if (check_whole(module->dwarf, err) &&
        (checked_writer_finish(&writer) ||
         FAIL_ERRNO(err, writer.error, "cache-folder-not-written", "cannot write in {folder:text}",
                    entry.folder)))
        return cache_commit(&entry, err);
    cache_abandon(&entry);
    return false;
}
