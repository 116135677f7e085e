#include "tool/target/managed/mono/metadata.h"

#include "engine/base/text.h"

// What a column holds. Below these, it is a row of the table with that number.
enum {
    U16 = TABLE_COUNT,
    U32,
    STRING,
    GUID,
    BLOB,
    ANY_TYPE,
    HAS_CONSTANT,
    HAS_ATTRIBUTE,
    HAS_MARSHAL,
    HAS_SECURITY,
    MEMBER_PARENT,
    HAS_SEMANTICS,
    ANY_METHOD,
    FORWARDED,
    IMPLEMENTATION,
    CONSTRUCTOR,
    SCOPE,
    GENERIC_OWNER,
    COLUMN_KINDS,
};

// A column that may refer to several tables is as wide as the longest needs.
static const struct {
    uint8_t tag_bits, count, tables[22];
} coded_columns[COLUMN_KINDS] = {
    [ANY_TYPE] = {2, 3, {2, 1, 27}},
    [HAS_CONSTANT] = {2, 3, {4, 8, 23}},
    [HAS_ATTRIBUTE] = {5, 22, {6,  4,  1,  2,  8,  9,  10, 0,  14, 23, 20,
                               17, 26, 27, 32, 35, 38, 39, 40, 42, 44, 43}},
    [HAS_MARSHAL] = {1, 2, {4, 8}},
    [HAS_SECURITY] = {2, 3, {2, 6, 32}},
    [MEMBER_PARENT] = {3, 5, {2, 1, 26, 6, 27}},
    [HAS_SEMANTICS] = {1, 2, {20, 23}},
    [ANY_METHOD] = {1, 2, {6, 10}},
    [FORWARDED] = {1, 2, {4, 6}},
    [IMPLEMENTATION] = {2, 3, {38, 35, 39}},
    [CONSTRUCTOR] = {3, 2, {6, 10}},
    [SCOPE] = {2, 4, {0, 26, 35, 1}},
    [GENERIC_OWNER] = {1, 2, {2, 6}},
};

// Finding a table takes the row sizes of all those before it. See ECMA-335, II.22.
static const uint8_t schemas[TABLE_METHOD_DEBUG + 1][MAX_COLUMNS] = {
    [TABLE_MODULE] = {U16, STRING, GUID, GUID, GUID},
    [TABLE_TYPE_REF] = {SCOPE, STRING, STRING},
    [TABLE_TYPE_DEF] = {U32, STRING, STRING, ANY_TYPE, TABLE_FIELD, TABLE_METHOD},
    [TABLE_FIELD] = {U16, STRING, BLOB},
    [TABLE_METHOD] = {U32, U16, U16, STRING, BLOB, TABLE_PARAM},
    [TABLE_PARAM] = {U16, U16, STRING},
    [0x09] = {TABLE_TYPE_DEF, ANY_TYPE},
    [TABLE_MEMBER_REF] = {MEMBER_PARENT, STRING, BLOB},
    [TABLE_CONSTANT] = {U16, HAS_CONSTANT, BLOB},
    [0x0c] = {HAS_ATTRIBUTE, CONSTRUCTOR, BLOB},
    [0x0d] = {HAS_MARSHAL, BLOB},
    [0x0e] = {U16, HAS_SECURITY, BLOB},
    [TABLE_CLASS_LAYOUT] = {U16, U32, TABLE_TYPE_DEF},
    [0x10] = {U32, TABLE_FIELD},
    [0x11] = {BLOB},
    [0x12] = {TABLE_TYPE_DEF, TABLE_EVENT},
    [TABLE_EVENT] = {U16, STRING, ANY_TYPE},
    [0x15] = {TABLE_TYPE_DEF, TABLE_PROPERTY},
    [TABLE_PROPERTY] = {U16, STRING, BLOB},
    [0x18] = {U16, TABLE_METHOD, HAS_SEMANTICS},
    [0x19] = {TABLE_TYPE_DEF, ANY_METHOD, ANY_METHOD},
    [TABLE_MODULE_REF] = {STRING},
    [TABLE_TYPE_SPEC] = {BLOB},
    [0x1c] = {U16, FORWARDED, STRING, TABLE_MODULE_REF},
    [0x1d] = {U32, TABLE_FIELD},
    [0x1e] = {U32, U32},
    [0x1f] = {U32},
    [0x20] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},
    [0x21] = {U32},
    [0x22] = {U32, U32, U32},
    [TABLE_ASSEMBLY_REF] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB},
    [0x24] = {U32, TABLE_ASSEMBLY_REF},
    [0x25] = {U32, U32, U32, TABLE_ASSEMBLY_REF},
    [0x26] = {U32, STRING, BLOB},
    [0x27] = {U32, U32, STRING, STRING, IMPLEMENTATION},
    [0x28] = {U32, U32, STRING, IMPLEMENTATION},
    [TABLE_NESTED_CLASS] = {TABLE_TYPE_DEF, TABLE_TYPE_DEF},
    [TABLE_GENERIC_PARAM] = {U16, U16, GENERIC_OWNER, STRING},
    [TABLE_METHOD_SPEC] = {ANY_METHOD, BLOB},
    [0x2c] = {TABLE_GENERIC_PARAM, ANY_TYPE},
    [TABLE_DOCUMENT] = {BLOB, GUID, BLOB, GUID},
    [TABLE_METHOD_DEBUG] = {TABLE_DOCUMENT, BLOB},
};

static unsigned column_width(const struct metadata *md, unsigned wide_heaps, unsigned kind)
{
    if (kind == U16 || kind == U32)
        return kind == U16 ? 2 : 4;
    if (kind >= STRING && kind <= BLOB)
        return wide_heaps >> (kind - STRING) & 1 ? 4 : 2;
    uint64_t longest = kind < TABLE_COUNT ? md->tables[kind].count : 0;
    for (unsigned i = 0; i < coded_columns[kind].count; i++)
        longest = max_u64(longest, md->tables[coded_columns[kind].tables[i]].count);
    return longest >> (16 - coded_columns[kind].tag_bits) ? 4 : 2;
}

static bool parse_tables(struct bytes stream, struct metadata *md)
{
    enum { HAS_EXTRA_WORD = 0x40 };
    struct cursor c = cursor_at(stream, 6);
    unsigned wide_heaps = cursor_u16(&c);
    uint64_t present = cursor_u64(&c);
    cursor_u64(&c); // which are sorted
    for (unsigned i = 0; i < TABLE_COUNT; i++)
        md->tables[i].count = present >> i & 1 ? cursor_u32(&c) : 0;
    cursor_take(&c, wide_heaps & HAS_EXTRA_WORD ? 4 : 0);
    for (unsigned i = 0; i < COUNT(schemas); i++) {
        struct metadata_rows *rows = &md->tables[i];
        for (unsigned column = 0; column < MAX_COLUMNS && schemas[i][column]; column++) {
            rows->size += column_width(md, wide_heaps, schemas[i][column]);
            rows->offsets[column + 1] = rows->size;
        }
        if (rows->count && !rows->size)
            return false; // left by edit-and-continue, which reorders the other tables
        rows->data = cursor_take(&c, (uint64_t)rows->count * rows->size);
    }
    return !c.failed;
}

static bool parse_root(struct bytes root, struct metadata *md)
{
    enum { MAGIC = 0x424a5342 };
    struct bytes tables = {0};
    struct cursor c = cursor_at(root, 18 + (uint64_t)bytes_u32(root, 12));
    for (unsigned left = cursor_u16(&c); left && !c.failed; left--) {
        uint32_t offset = cursor_u32(&c);
        struct bytes stream = bytes_clip(root, offset, cursor_u32(&c));
        const char *name = cursor_string(&c);
        cursor_take(&c, 3 - strlen(name) % 4);
        if (text_equal(name, "#~") || text_equal(name, "#-"))
            tables = stream;
        else if (text_equal(name, "#Strings"))
            md->strings = stream;
        else if (text_equal(name, "#Blob"))
            md->blobs = stream;
        else if (text_equal(name, "#GUID"))
            md->guids = stream;
        else if (text_equal(name, "#Pdb"))
            md->pdb_id = bytes_clip(stream, 0, GUID_SIZE);
    }
    return bytes_u32(root, 0) == MAGIC && !c.failed && parse_tables(tables, md);
}

struct pe_file {
    struct bytes bytes, directories, sections;
};

static struct pe_file parse_pe(struct bytes file)
{
    enum { PE32_MAGIC = 0x10b, SECTION_SIZE = 40 };
    uint64_t header = bytes_u32(file, 60), optional = header + 24;
    uint16_t section_count = bytes_u32(file, header + 6),
             optional_size = bytes_u32(file, header + 20);
    bool is_pe32 = (uint16_t)bytes_u32(file, optional) == PE32_MAGIC;
    return (struct pe_file){
        .bytes = file,
        .directories = bytes_clip(file, optional + (is_pe32 ? 96 : 112), 128),
        .sections = bytes_clip(file, optional + optional_size, section_count * SECTION_SIZE),
    };
}

// What the pair of a relative address and a size at `offset` in `holder` stands for.
static struct bytes pe_span(const struct pe_file *pe, struct bytes holder, uint64_t offset)
{
    uint32_t address = bytes_u32(holder, offset), size = bytes_u32(holder, offset + 4);
    for (struct cursor c = cursor_over(pe->sections); cursor_left(&c);) {
        struct bytes section = cursor_bytes(&c, 40);
        uint64_t into = (uint64_t)address - bytes_u32(section, 12);
        if (into < bytes_u32(section, 16))
            return bytes_clip(pe->bytes, bytes_u32(section, 20) + into, size);
    }
    return (struct bytes){0};
}

static void parse_debug_directory(const struct pe_file *pe, struct metadata *md)
{
    enum { DEBUG_DIRECTORY = 6 * 8, ENTRY_SIZE = 28, CODE_VIEW = 2, EMBEDDED_PDB = 17 };
    struct cursor c = cursor_over(pe_span(pe, pe->directories, DEBUG_DIRECTORY));
    while (cursor_left(&c)) {
        struct bytes entry = cursor_bytes(&c, ENTRY_SIZE);
        struct bytes data = bytes_clip(pe->bytes, bytes_u32(entry, 24), bytes_u32(entry, 16));
        if (bytes_u32(entry, 12) == CODE_VIEW)
            md->pdb_id = bytes_clip(data, 4, GUID_SIZE);
        else if (bytes_u32(entry, 12) == EMBEDDED_PDB)
            md->packed_pdb = data;
    }
}

bool metadata_parse(struct bytes file, struct metadata *out)
{
    enum { CLI_DIRECTORY = 14 * 8 };
    *out = (struct metadata){0};
    if (bytes_match(file, 0, "MZ")) {
        struct pe_file pe = parse_pe(file);
        parse_debug_directory(&pe, out);
        file = pe_span(&pe, pe_span(&pe, pe.directories, CLI_DIRECTORY), 8);
    }
    if (parse_root(file, out))
        return true;
    *out = (struct metadata){0};
    return false;
}

uint32_t metadata_cell(const struct metadata *md, enum metadata_column column, uint32_t row)
{
    const struct metadata_rows *rows = &md->tables[column / 16];
    const uint8_t *offsets = &rows->offsets[column % 16];
    uint32_t value = 0;
    if (row - 1 < rows->count)
        memcpy(&value, rows->data + (size_t)(row - 1) * rows->size + offsets[0],
               offsets[1] - offsets[0]);
    return value;
}

const char *metadata_string(const struct metadata *md, enum metadata_column column, uint32_t row)
{
    const char *text = bytes_string(md->strings, metadata_cell(md, column, row));
    return text ? text : "";
}

struct cursor metadata_blob_at(const struct metadata *md, uint32_t offset)
{
    struct cursor c = cursor_at(md->blobs, offset);
    return cursor_slice(&c, cursor_packed(&c));
}

struct cursor metadata_blob(const struct metadata *md, enum metadata_column column, uint32_t row)
{
    return metadata_blob_at(md, metadata_cell(md, column, row));
}

uint32_t metadata_row_up_to(const struct metadata *md, enum metadata_column column, uint32_t value)
{
    uint64_t low = 0, high = (uint64_t)md->tables[column / 16].count + 1;
    while (high - low > 1) {
        uint64_t middle = (low + high) / 2;
        *(metadata_cell(md, column, middle) <= value ? &low : &high) = middle;
    }
    return low;
}

uint32_t metadata_row_with(const struct metadata *md, enum metadata_column column, uint32_t value)
{
    uint32_t row = metadata_row_up_to(md, column, value);
    return metadata_cell(md, column, row) == value ? row : 0;
}

struct row_range metadata_owned(const struct metadata *md, enum metadata_column column,
                                uint32_t row, enum metadata_table owned)
{
    uint32_t first = metadata_cell(md, column, row), next = metadata_cell(md, column, row + 1);
    uint32_t limit = md->tables[owned].count + 1;
    return (struct row_range){first ? first : limit, next && next < limit ? next : limit};
}

struct bytes metadata_mvid(const struct metadata *md)
{
    uint32_t index = metadata_cell(md, MODULE_MVID, 1) - 1;
    return bytes_clip(md->guids, (uint64_t)index * GUID_SIZE, GUID_SIZE);
}

uint32_t cursor_packed(struct cursor *c)
{
    uint32_t first = cursor_u8(c);
    unsigned more = first < 0x80 ? 0 : first < 0xc0 ? 1 : first < 0xff ? 3 : 4;
    uint32_t value = more == 0 ? first : more == 1 ? first & 0x3f : first & 0x1f;
    while (more--)
        value = value << 8 | cursor_u8(c);
    return value;
}
