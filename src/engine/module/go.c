#include "engine/module/go.h"

#include "engine/base/text.h"

static const uint32_t magic_1_18 = 0xfffffff0, magic_1_20 = 0xfffffff1;

// The 32-bit fields that begin a function's record.
enum { FIELD_NAME = 1, FIELD_SP = 4, FIELD_FILE, FIELD_LINE, FIELD_TABLE_COUNT, FIELD_UNIT };
enum { FLAG_TOP_FRAME = 1, FLAG_WRITES_SP = 2 };
enum { INLINE_INDEX_TABLE = 2, INLINE_TREE_DATA = 3 };
// The words of moduledata among which gofunc lies. Go moves it without changing the magic.
enum { FIRST_GOFUNC_WORD = 36, LAST_GOFUNC_WORD = 63 };
enum { MIN_PC_WORD = 20 }; // the end of the last function follows it
enum { CHECKED_TREES = 8, TRIED_HEADERS = 8, SEARCHED_FUNCTIONS = 4096 };

struct go_table {
    const struct elf *file;
    bool is_1_20;
    unsigned instruction_size;
    uint64_t function_count, text_start;
    struct bytes names, units, files, values, functions;
    uint64_t function_data; // the address that records' data offsets count from, or 0
};

// The index of the word that holds a record's flags; the tables of values follow it.
static unsigned flags_field(const struct go_table *table)
{
    return table->is_1_20 ? 10 : 9;
}

static struct go_function function_numbered(const struct go_table *table, uint64_t index)
{
    struct bytes record =
        bytes_clip(table->functions, table_u32(table->functions, index * 2 + 1), UINT64_MAX);
    uint32_t flags = table_u32(record, flags_field(table)) >> 8;
    return (struct go_function){
        .table = table,
        .name = bytes_string(table->names, table_u32(record, FIELD_NAME)),
        .start = table->text_start + table_u32(table->functions, index * 2),
        .end = table->text_start + table_u32(table->functions, index * 2 + 2),
        .record = record,
        .is_outermost = flags & FLAG_TOP_FRAME,
        .moves_stack = flags & FLAG_WRITES_SP,
    };
}

// From the function data to the tree of the calls that were inlined. UINT32_MAX if there are none.
static uint32_t inline_tree_offset(const struct go_function *function)
{
    unsigned flags = flags_field(function->table);
    uint64_t table_count = table_u32(function->record, FIELD_TABLE_COUNT);
    unsigned data_count = table_u32(function->record, flags) >> 24;
    return table_count > INLINE_INDEX_TABLE && data_count > INLINE_TREE_DATA
               ? table_u32(function->record, flags + 1 + table_count + INLINE_TREE_DATA)
               : UINT32_MAX;
}

// NULL unless the entry has the start of a name, and a place for its call within the function.
static const char *read_inlined_call(const struct go_function *function, uint64_t function_data,
                                     uint64_t index, uint64_t *call)
{
    const struct go_table *table = function->table;
    struct bytes tree = elf_bytes_at(table->file, function_data + inline_tree_offset(function));
    uint64_t field = table->is_1_20 ? index * 4 + 1 : index * 5 + 3;
    uint32_t name = table_u32(tree, field), offset = table_u32(tree, field + 1);
    // The first name may be that of a function that is inlined, but mere zeroes are no entry.
    if ((field + 2) * 4 > tree.size || name >= table->names.size ||
        (name ? table->names.data[name - 1] : !offset) || offset >= function->end - function->start)
        return NULL;
    *call = function->start + offset;
    return bytes_string(table->names, name);
}

static bool is_function_data(const struct go_table *table, uint64_t address)
{
    unsigned checked = 0;
    for (uint64_t i = 0;
         i < min_u64(table->function_count, SEARCHED_FUNCTIONS) && checked < CHECKED_TREES; i++) {
        struct go_function function = function_numbered(table, i);
        if (inline_tree_offset(&function) == UINT32_MAX)
            continue;
        if (!read_inlined_call(&function, address, 0, &(uint64_t){0}))
            return false;
        checked++;
    }
    return checked > 0;
}

static uint64_t word_of(const struct go_table *table, struct bytes moduledata, unsigned number)
{
    struct cursor c = cursor_at(moduledata, (uint64_t)number * table->file->word_size);
    return cursor_uint(&c, table->file->word_size);
}

static uint64_t find_gofunc(const struct go_table *table, struct bytes moduledata)
{
    for (unsigned i = FIRST_GOFUNC_WORD; i <= LAST_GOFUNC_WORD; i++) {
        uint64_t address = word_of(table, moduledata, i);
        if (address && is_function_data(table, address))
            return address;
    }
    return 0;
}

// The runtime's moduledata begins with the table's address, and holds those that we lack.
static struct bytes find_moduledata(const struct go_table *table, uint64_t table_address)
{
    const struct elf *file = table->file;
    unsigned word = file->word_size;
    uint64_t first_name =
        table_address + (uint64_t)(table->names.data - elf_bytes_at(file, table_address).data);
    for (size_t i = 0; i < file->segment_count; i++) {
        const struct elf_segment *segment = &file->segments[i];
        if (segment->type != PT_LOAD || !(segment->flags & PF_W))
            continue;
        for (struct cursor c = cursor_over(elf_segment_bytes(file, segment)); cursor_left(&c);) {
            struct bytes rest = {c.pos, cursor_left(&c)};
            if (cursor_uint(&c, word) == table_address && word_of(table, rest, 1) == first_name)
                return rest;
        }
    }
    return (struct bytes){0};
}

// The header has none in a PIE, or from Go 1.26 on. Go's code opens .text only if Go linked it, and
// then the program starts in a function of Go's. 0 if it is not known.
static uint64_t find_text_start(const struct go_table *table, struct bytes moduledata)
{
    uint64_t start = word_of(table, moduledata, MIN_PC_WORD) - table_u32(table->functions, 0);
    if (start + table_u32(table->functions, table->function_count * 2) ==
        word_of(table, moduledata, MIN_PC_WORD + 1))
        return start;
    const struct elf_section *text = elf_find_section(table->file, ".text");
    for (uint64_t i = 0; text && i < table->function_count; i++)
        if (text->address + table_u32(table->functions, i * 2) == table->file->entry)
            return text_starts_with(function_numbered(table, i).name, "_rt0_") ? text->address : 0;
    return 0;
}

// Leaves `out` fit for find_moduledata, but without the addresses that come from there.
static bool read_header(const struct elf *file, struct bytes whole, struct go_table *out)
{
    struct cursor c = cursor_over(whole);
    uint32_t magic = cursor_u32(&c);
    if (magic != magic_1_18 && magic != magic_1_20)
        return false;

    struct go_table table = {.file = file, .is_1_20 = magic == magic_1_20};
    cursor_take(&c, 2);
    table.instruction_size = cursor_u8(&c);
    unsigned word = cursor_u8(&c);
    table.function_count = cursor_uint(&c, word);
    cursor_take(&c, word); // the number of files
    table.text_start = cursor_uint(&c, word);
    struct bytes *parts[] = {&table.names, &table.units, &table.files, &table.values,
                             &table.functions};
    for (size_t i = 0; i < COUNT(parts); i++)
        *parts[i] = bytes_clip(whole, cursor_uint(&c, word), UINT64_MAX);
    *out = table;
    return !c.failed && word == file->word_size && table.function_count < table.functions.size / 8;
}

// In a PIE that C's linker made, the table has no section of its own.
static bool find_merged_table(const struct elf *file, struct go_table *out,
                              struct bytes *moduledata)
{
    const struct elf_section *section = elf_find_section(file, ".data.rel.ro");
    if (!section || !elf_find_section(file, ".go.buildinfo"))
        return false;
    struct bytes all = elf_section_bytes(file, section);
    for (uint64_t at = 0, tries = 0; at < all.size && tries < TRIED_HEADERS;
         at += file->word_size) {
        if (!read_header(file, bytes_clip(all, at, UINT64_MAX), out))
            continue;
        if ((*moduledata = find_moduledata(out, section->address + at)).size)
            return true;
        tries++;
    }
    return false;
}

static struct go_table *read_table(struct module *module, const struct elf *file)
{
    const struct elf_section *section = elf_find_section(file, ".gopclntab");
    section = section ? section : elf_find_section(file, ".data.rel.ro.gopclntab");
    struct go_table table;
    struct bytes moduledata;
    if (section && read_header(file, elf_section_bytes(file, section), &table))
        moduledata = find_moduledata(&table, section->address);
    else if (section || !find_merged_table(file, &table, &moduledata))
        return NULL;
    table.text_start = table.text_start ?: find_text_start(&table, moduledata);
    if (!table.text_start)
        return NULL;
    table.text_start += module->bias;
    table.function_data = find_gofunc(&table, moduledata);
    return arena_copy(module->arena, &table, sizeof table);
}

struct go_table *go_table_of(struct module *module)
{
    if (!module->read_go && module_file(module))
        module->go = read_table(module, module->file);
    module->read_go = true;
    return module->go;
}

bool go_function_at(struct module *module, uint64_t address, struct go_function *out)
{
    const struct go_table *table = go_table_of(module);
    if (!table)
        return false;
    uint64_t offset = address - table->text_start, low = 0, high = table->function_count;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        *(table_u32(table->functions, middle * 2) <= offset ? &low : &high) = middle;
    }
    *out = function_numbered(table, low);
    return out->name && address >= out->start && address < out->end;
}

// A table of values is a run of (change of value, length of code) pairs. -1 if it has none there.
static int64_t value_at(const struct go_function *function, unsigned field, uint64_t address)
{
    uint32_t offset = table_u32(function->record, field), value = UINT32_MAX;
    struct cursor c = cursor_at(function->table->values, offset);
    for (uint64_t pc = function->start; offset && cursor_left(&c);) {
        uint32_t change = (uint32_t)cursor_uleb(&c);
        if (change == 0 && pc != function->start)
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        pc += cursor_uleb(&c) * function->table->instruction_size;
        if (address < pc)
            return (int32_t)value;
    }
    return -1;
}

bool go_frame_size(const struct go_function *function, uint64_t address, uint64_t *out)
{
    int64_t size = value_at(function, FIELD_SP, address);
    *out = (uint64_t)size;
    return size >= 0;
}

struct source_position go_position(const struct go_function *function, uint64_t address)
{
    const struct go_table *table = function->table;
    int64_t file = value_at(function, FIELD_FILE, address);
    int64_t line = value_at(function, FIELD_LINE, address);
    if (file < 0 || line < 0)
        return (struct source_position){0};
    uint32_t name =
        table_u32(table->units, table_u32(function->record, FIELD_UNIT) + (uint64_t)file);
    return (struct source_position){.file = bytes_string(table->files, name),
                                    .line = (unsigned)line};
}

bool go_leave_inlined(const struct go_function *function, uint64_t *address, const char **name)
{
    const struct go_table *table = function->table;
    int64_t index = inline_tree_offset(function) == UINT32_MAX
                        ? -1
                        : value_at(function, flags_field(table) + 1 + INLINE_INDEX_TABLE, *address);
    *name = index >= 0 && table->function_data
                ? read_inlined_call(function, table->function_data, (uint64_t)index, address)
                : NULL;
    return index >= 0;
}
