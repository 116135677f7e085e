#include "tool/target/managed/mono/runtime.h"

#include "tool/support/must.h"
#include "tool/target/managed/mono/accessor.h"

#include <ctype.h>

enum {
    DOMAIN_LIMIT = 1024,
    CHUNK_LIMIT = 1 << 20,
    CHUNK_CAPACITY = 64,
    SAMPLE_COUNT = 24,
    SAMPLED_CHUNKS = 256,
    TOUCHED_CHUNKS = 16384,
    STATICS_LIMIT = 64 << 20,
    COPY_LIMIT = 1 << 20,
};

struct bytes mono_bytes(const struct mono *mono, uint64_t address, uint64_t size)
{
    uint8_t *copy = size && size <= COPY_LIMIT ? must(arena_alloc(mono->arena, size)) : NULL;
    bool is_whole = copy && memory_read(&mono->space->memory, address, copy, size);
    return is_whole ? (struct bytes){copy, size} : (struct bytes){0};
}

bool mono_image_guid(const struct mono *mono, uint64_t image, char out[GUID_TEXT_SIZE])
{
    static const char shape[GUID_TEXT_SIZE] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    uint64_t text = mono_word(mono, image + mono->layout.image_guid);
    if (!text || !memory_read(&mono->space->memory, text, out, GUID_TEXT_SIZE))
        return false;
    for (size_t i = 0; i < GUID_TEXT_SIZE; i++)
        if (shape[i] == 'x' ? !isxdigit((unsigned char)out[i]) : out[i] != shape[i])
            return false;
    return true;
}

// A MonoJitInfoTable is a domain, a count and its chunks, which are in order of address.
static uint64_t chunk_count(const struct mono *mono, uint64_t table)
{
    return mono_uint(mono, table + mono->word, 4);
}

static uint64_t chunk_at(const struct mono *mono, uint64_t table, uint64_t index)
{
    return mono_word(mono, table + 8 + (1 + index) * mono->word);
}

static uint64_t chunk_length(const struct mono *mono, uint64_t chunk)
{
    return min_u64(mono_uint(mono, chunk + 4, 4), CHUNK_CAPACITY);
}

static uint64_t info_at(const struct mono *mono, uint64_t chunk, uint64_t index)
{
    uint64_t info = mono_word(mono, chunk + 8 + (2 + index) * mono->word);
    return mono_word(mono, info) ? info : 0; // freed code leaves an entry without a method
}

uint64_t mono_table_find(struct mono *mono, uint64_t table, uint64_t address)
{
    uint64_t low = 0, count = chunk_count(mono, table);
    for (uint64_t high = count; low < high;) {
        uint64_t middle = (low + high) / 2;
        uint64_t code_end = mono_word(mono, chunk_at(mono, table, middle) + 8);
        if (code_end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    // While an entry is being added, its neighbour may already be in the next chunk.
    uint64_t found = 0, found_start = 0, found_end = 0;
    for (uint64_t i = low; i < min_u64(count, low + 2); i++) {
        uint64_t chunk = chunk_at(mono, table, i);
        for (uint64_t j = 0, length = chunk_length(mono, chunk); j < length; j++) {
            uint64_t info = info_at(mono, chunk, j);
            uint64_t start = mono_word(mono, info + mono->layout.info_code);
            uint64_t size = mono_uint(mono, info + mono->layout.info_code_size, 4);
            if (start > found_start && start < found_end) // its size is damaged
                found = found_end = 0;
            if (found && start > address)
                return found;
            if (address - start < size) {
                found = info;
                found_start = start;
                found_end = start + size;
            }
        }
    }
    return found;
}

// The flag for this moves between versions, but a MonoTrampInfo always starts with the code.
bool mono_is_trampoline(const struct mono *mono, uint64_t info)
{
    return mono_word(mono, mono_word(mono, info)) == mono_word(mono, info + mono->layout.info_code);
}

static bool is_table_of(const struct mono *mono, uint64_t table, uint64_t domain)
{
    return mono_word(mono, table) == domain && chunk_count(mono, table) - 1 < CHUNK_LIMIT &&
           mono_uint(mono, chunk_at(mono, table, 0), 4) - 1 < CHUNK_LIMIT && // its users
           mono_uint(mono, chunk_at(mono, table, 0) + 4, 4) <= CHUNK_CAPACITY;
}

// Where a domain keeps its table, or 0. That of the AOT images comes next.
static unsigned find_table_offset(const struct mono *mono, uint64_t domain)
{
    for (unsigned offset = mono->word; offset < DOMAIN_WORDS * mono->word; offset += mono->word)
        if (is_table_of(mono, mono_word(mono, domain + offset), domain))
            return offset;
    return 0;
}

// Starts from the offsets of Mono 6, where some accessors do too much to be followed.
static void derive_layout(struct mono *mono)
{
    unsigned word = mono->word;
    struct mono_layout *layout = &mono->layout;
    *layout = (struct mono_layout){
        .domain_table = layout->domain_table,
        .info_code = 2 * word,
        .info_code_size = 3 * word + 4,
        .method_token = 4,
        .method_class = 8,
        .method_name = 8 + 2 * word,
        .class_image = 16 + 5 * word,
        .class_type = word == 8 ? 176 : 108,
        .image_data = 2 * word,
        .image_path = 4 * word + (word == 4 ? 4 : 0),
        .image_guid = word == 8 ? 88 : 48,
    };
    const struct {
        const char *function;
        unsigned *offset;
    } accessors[] = {
        {"mono_jit_info_get_code_start", &layout->info_code},
        {"mono_jit_info_get_code_size", &layout->info_code_size},
        {"mono_method_get_token", &layout->method_token},
        {"mono_method_get_class", &layout->method_class},
        {"mono_method_get_name", &layout->method_name},
        {"mono_class_get_image", &layout->class_image},
        {"mono_class_get_type", &layout->class_type},
        {"mono_image_get_filename", &layout->image_path},
        {"mono_image_get_guid", &layout->image_guid},
    };
    for (size_t i = 0; i < COUNT(accessors); i++)
        accessor_field(mono->space, mono->module, accessors[i].function, accessors[i].offset);

    layout->info_unwind = layout->info_code_size - 4;
    layout->info_flags = layout->info_code_size + 4;
    layout->method_flags = layout->method_name + word;
    layout->method_context = layout->method_flags + 8 + 3 * word;
    layout->class_parent = layout->class_image - 2 * word;
    layout->class_outer = layout->class_image - word;
    layout->class_name = layout->class_image + word;
    layout->class_namespace = layout->class_image + 2 * word;
    layout->class_token = layout->class_image + 3 * word;
}

static void sample_methods(struct mono *mono, uint64_t table)
{
    for (uint64_t i = 0; i < min_u64(chunk_count(mono, table), SAMPLED_CHUNKS); i++) {
        uint64_t chunk = chunk_at(mono, table, i);
        for (uint64_t j = 0; j < chunk_length(mono, chunk) && mono->samples.count < SAMPLE_COUNT;
             j++) {
            uint64_t info = info_at(mono, chunk, j);
            if (info && !mono_is_trampoline(mono, info) &&
                !space_module_at(mono->space, mono_word(mono, info + mono->layout.info_code)))
                must_push(mono->arena, &mono->samples, info);
        }
    }
}

// Damage to a few entries must not cost the rest, while a wrong layout fits none.
static bool methods_fit_layout(const struct mono *mono)
{
    enum { LAST_ELEMENT = 0x1e };
    const struct mono_layout *layout = &mono->layout;
    size_t fitting = 0;
    vector_for_each (info, &mono->samples) {
        char guid[GUID_TEXT_SIZE];
        uint64_t method = mono_word(mono, *info);
        uint64_t class = mono_word(mono, method + layout->method_class);
        fitting +=
            mono_word(mono, method + layout->method_name) &&
            mono_image_guid(mono, mono_word(mono, class + layout->class_image), guid) &&
            mono_uint(mono, class + layout->class_token, 4) >> 24 == 2 &&
            mono_uint(mono, class + layout->class_type + mono->word + 2, 1) - 1 < LAST_ELEMENT;
    }
    return fitting * 2 >= mono->samples.count;
}

// Mono 6 has a pointer to the sequence points where, in the simplest methods, its forerunners have
// the sizes of the frame and the epilogue.
static void find_info_tail(struct mono *mono)
{
    enum { OTHER_PARTS = INFO_CLAUSE_COUNT | INFO_HAS_GENERIC | INFO_HAS_HOLES };
    struct mono_layout *layout = &mono->layout;
    unsigned offset = layout->info_flags + 2 * mono->word;
    size_t pointers = 0, sizes = 0;
    vector_for_each (info, &mono->samples) {
        uint64_t flags = mono_uint(mono, *info + layout->info_flags, 4);
        uint64_t word = mono_word(mono, *info + offset);
        if (word && (flags & (OTHER_PARTS | INFO_HAS_EPILOGUE)) == INFO_HAS_EPILOGUE)
            ++*(snapshot_mapping_at(mono->space->snapshot, word) ? &pointers : &sizes);
    }
    layout->info_points = sizes > pointers ? 0 : offset;
    layout->info_tail = sizes > pointers ? offset : offset + mono->word;
}

uint64_t mono_cached_unwind(const struct mono *mono, struct unwind_programs cache, uint64_t info,
                            uint64_t *size)
{
    uint64_t index = mono_uint(mono, info + mono->layout.info_unwind, 4);
    uint64_t entry = cache.has_lengths ? cache.array + index * 2 * mono->word
                                       : mono_word(mono, cache.array + index * mono->word);
    *size = mono_uint(mono, entry, 4);
    return cache.has_lengths ? mono_word(mono, entry + mono->word) : entry + 4;
}

// Each program starts by defining the CFA.
static bool is_unwind_cache(const struct mono *mono, struct unwind_programs cache)
{
    uint64_t first_rule = mono->word == 8 ? 0x08070c : 0x04050c;
    size_t misses = 0;
    for (size_t i = 0; i < mono->samples.count && misses * 4 <= mono->samples.count; i++) {
        uint64_t size, program = mono_cached_unwind(mono, cache, mono->samples.items[i], &size);
        misses += mono_uint(mono, program, 3) != first_rule;
    }
    return misses * 4 <= mono->samples.count && mono->samples.count;
}

// Outgrown copies of this array stay on the heap, and a pointer to just before one gives each
// method the program of another. So each program's first step must be that of its method's code.
static bool fits_prologues(const struct mono *mono, struct unwind_programs cache)
{
    enum { FIRST_STEP = 5, PUSH_BP = 0x55, SUBTRACT_BYTE = 0xec8348 };
    enum { AFTER_PUSH = 0x100e41, AFTER_SUBTRACTION = 0x0e44 }; // an advance, and the CFA's offset
    size_t checked = 0;
    vector_for_each (info, &mono->samples) {
        uint64_t size, program = mono_cached_unwind(mono, cache, *info, &size);
        uint64_t code = mono_uint(mono, mono_word(mono, *info + mono->layout.info_code), 4);
        uint64_t step = mono_uint(mono, program + FIRST_STEP, 3);
        if ((code & 0xff) == PUSH_BP && step != AFTER_PUSH)
            return false;
        if ((code & 0xffffff) != SUBTRACT_BYTE)
            continue;
        if (step != (AFTER_SUBTRACTION | ((code >> 24) + 8) << 16))
            return false;
        checked++;
    }
    return checked > 0;
}

static void try_unwind_cache(struct mono *mono, uint64_t array)
{
    struct unwind_programs older = {array, false}, newer = {array, true};
    if (is_unwind_cache(mono, older))
        mono->unwind_cache = older;
    else if (mono->word == 8 && is_unwind_cache(mono, newer) && fits_prologues(mono, newer))
        mono->unwind_cache = newer;
}

static void add_domains(struct mono *mono, uint64_t array)
{
    for (size_t i = 1; i < DOMAIN_LIMIT; i++) {
        uint64_t domain = mono_word(mono, array + i * mono->word);
        uint64_t table = mono_word(mono, domain + mono->layout.domain_table);
        if (!domain)
            continue; // it was unloaded
        if (!is_table_of(mono, table, domain) || mono->domains.count == DOMAIN_LIMIT)
            return;
        must_push(mono->arena, &mono->domains, domain);
        must_push(mono->arena, &mono->jit_tables, table);
    }
}

// The list of domains and the cache of unwind programs are static, so only their shapes tell.
static void search_statics(struct mono *mono)
{
    const struct elf *file = mono->module->file;
    struct memory *memory = &mono->space->memory;
    uint64_t start = 0, end = 0;
    for (size_t i = 0; file && i < file->segment_count; i++) {
        const struct elf_segment *segment = &file->segments[i];
        if (segment->type == PT_LOAD && segment->memory_size > segment->file_size) {
            start = align_down(mono->module->bias + segment->address + segment->file_size, 8);
            end = start + min_u64(segment->memory_size - segment->file_size, STATICS_LIMIT) + 8;
        }
    }
    uint8_t page[4096];
    for (uint64_t at = start; at < end; at += sizeof page) {
        size_t size = memory->read(memory, at, page, min_u64(sizeof page, end - at));
        for (struct cursor c = cursor_over((struct bytes){page, size}); cursor_left(&c);) {
            uint64_t array = cursor_uint(&c, mono->word);
            uint64_t first = array % mono->word ? 0 : mono_word(mono, array);
            if (first == mono->domains.items[0])
                add_domains(mono, array);
            else if (first && !mono->unwind_cache.array)
                try_unwind_cache(mono, array);
        }
    }
}

// The runtime keeps their names one after another, for its own stack traces.
static void find_wrapper_kinds(struct mono *mono)
{
    static const char first_two[] = "none\0delegate-invoke";
    const struct elf *file = mono->module->file;
    struct bytes bytes =
        file ? elf_section_bytes(file, elf_find_section(file, ".rodata")) : (struct bytes){0};
    const uint8_t *found =
        bytes.size ? memmem(bytes.data, bytes.size, first_two, sizeof first_two) : NULL;
    struct cursor c = cursor_at(bytes, found ? (size_t)(found - bytes.data) : bytes.size);
    for (size_t i = 0; i < WRAPPER_KINDS && cursor_left(&c) && islower(*c.pos); i++)
        mono->wrapper_kinds[i] = cursor_string(&c);
}

static const struct message *find_tables(struct mono *mono, struct space *space,
                                         struct module *module)
{
    *mono = (struct mono){
        .space = space, .arena = space->arena, .module = module, .word = space->arch->word_size};
    if (space->arch != &arch_x86_64 && space->arch != &arch_i386)
        return PHRASE("mono-architecture", "they can be read on x86-64 and i386 only");
    uint64_t variable = accessor_variable(space, module, "mono_get_root_domain"), root;
    if (!variable)
        return PHRASE("mono-accessor-unknown",
                      "this build's mono_get_root_domain is not understood");
    if (!space_read_word(space, variable, &root))
        return PHRASE("mono-variables-unreadable", "the runtime's variables cannot be read");
    if (!root)
        return PHRASE("mono-not-running", "the runtime had not started, or had shut down");
    unsigned table_offset = mono->layout.domain_table = find_table_offset(mono, root);
    if (!table_offset)
        return PHRASE("mono-code-table-damaged",
                      "its table of compiled code is damaged, or of an unknown version");
    must_push(mono->arena, &mono->domains, root);
    must_push(mono->arena, &mono->jit_tables, mono_word(mono, root + table_offset));
    uint64_t aot_table = mono_word(mono, root + table_offset + mono->word);
    mono->aot_table = is_table_of(mono, aot_table, root) ? aot_table : 0;
    return NULL;
}

void mono_touch_tables(struct space *space, struct module *module)
{
    struct mono mono;
    if (find_tables(&mono, space, module))
        return;
    const uint64_t tables[] = {mono.jit_tables.items[0], mono.aot_table};
    for (size_t i = 0; i < COUNT(tables); i++) {
        uint64_t count = min_u64(chunk_count(&mono, tables[i]), TOUCHED_CHUNKS);
        for (uint64_t j = 0; j < count; j++)
            mono_bytes(&mono, chunk_at(&mono, tables[i], j), 8 + (2 + CHUNK_CAPACITY) * mono.word);
    }
}

const struct message *mono_open(struct mono *mono, struct space *space, struct module *module)
{
    const struct message *problem = find_tables(mono, space, module);
    if (problem)
        return problem;
    derive_layout(mono);
    sample_methods(mono, mono->jit_tables.items[0]);
    if (!methods_fit_layout(mono))
        return PHRASE("mono-methods-damaged", "its methods are damaged, or of an unknown version");
    find_info_tail(mono);
    search_statics(mono);
    find_wrapper_kinds(mono);
    return NULL;
}
