#include "tool/target/managed/mono/lines.h"

#include "engine/base/file.h"
#include "engine/base/writer.h"
#include "engine/elf/inflate.h"

enum { METHOD_EXIT = 0xffffff }; // and the entry is -1

struct point {
    uint32_t il, native;
};

// Each point is stored as its difference from the one before.
static bool next_point(struct cursor *c, bool has_successors, struct point *point)
{
    point->il += cursor_zigzag(c);
    point->native += cursor_zigzag(c);
    if (has_successors) {
        cursor_uleb(c); // flags
        for (uint64_t left = cursor_uleb(c); left && !c->failed; left--)
            cursor_uleb(c);
    }
    return !c->failed;
}

bool sequence_points_find(struct sequence_points points, uint64_t code_offset, uint32_t *il_offset)
{
    struct cursor c = cursor_over(points.bytes);
    struct point point = {0};
    bool found = false;
    while (next_point(&c, points.have_successors, &point) && point.native <= code_offset) {
        if (point.il < METHOD_EXIT) {
            *il_offset = point.il;
            found = true;
        }
    }
    return found;
}

uint32_t sequence_points_last_covered(struct sequence_points points, uint32_t il_offset)
{
    uint32_t next = METHOD_EXIT;
    struct point point = {0};
    for (struct cursor c = cursor_over(points.bytes);
         next_point(&c, points.have_successors, &point);)
        if (point.il > il_offset && point.il < next)
            next = point.il;
    return next - 1;
}

bool sequence_points_fit(struct sequence_points points, uint64_t code_size)
{
    struct point point = {0};
    for (struct cursor c = cursor_over(points.bytes); cursor_left(&c);)
        if (!next_point(&c, points.have_successors, &point) || point.native > code_size)
            return false;
    return point.native > 0;
}

// Offsets in the header of an .mdb.
enum {
    MDB_MVID = 16,
    MDB_SOURCE_COUNT = 56,
    MDB_SOURCES = 60,
    MDB_METHOD_COUNT = 68,
    MDB_METHODS = 72,
    MDB_LINE_BASE = 96,
};

struct bytes mdb_mvid(struct bytes mdb)
{
    struct cursor c = cursor_over(mdb);
    bool is_known = cursor_u64(&c) == 0x45e82623fd7fa614 && cursor_u32(&c) == 50;
    return bytes_clip(mdb, MDB_MVID, is_known ? GUID_SIZE : 0);
}

// The methods are sorted by token.
static struct cursor mdb_line_program(struct bytes mdb, uint32_t method_row)
{
    enum { ENTRY_SIZE = 12 };
    uint32_t token = TABLE_METHOD << 24 | method_row;
    uint64_t table = bytes_u32(mdb, MDB_METHODS), low = 0, high = bytes_u32(mdb, MDB_METHOD_COUNT);
    while (low < high) {
        uint64_t middle = (low + high) / 2, entry = table + middle * ENTRY_SIZE;
        if (bytes_u32(mdb, entry) == token)
            return cursor_at(mdb, bytes_u32(mdb, entry + 8));
        if (bytes_u32(mdb, entry) < token)
            low = middle + 1;
        else
            high = middle;
    }
    return cursor_over((struct bytes){0});
}

static const char *mdb_source(struct arena *arena, struct bytes mdb, uint32_t number)
{
    if (number - 1 >= bytes_u32(mdb, MDB_SOURCE_COUNT))
        return NULL;
    uint64_t entry = bytes_u32(mdb, MDB_SOURCES) + (uint64_t)(number - 1) * 8;
    struct cursor c = cursor_at(mdb, bytes_u32(mdb, entry + 4));
    struct bytes path = cursor_bytes(&c, min_u64(cursor_uleb(&c), PATH_LIMIT));
    return path.size ? arena_strndup(arena, (const char *)path.data, path.size) : NULL;
}

// The program is DWARF's, cut down, with IL offsets for addresses.
struct source_line mdb_find_line(struct arena *arena, struct bytes mdb, uint32_t method_row,
                                 uint32_t il_offset)
{
    enum { EXTENDED, COPY, ADVANCE, ADVANCE_LINE, SET_FILE, ADVANCE_FAR = 8 };
    enum { END = 1, TOGGLE_HIDDEN = 0x40 };
    struct cursor header = cursor_at(mdb, MDB_LINE_BASE), c = mdb_line_program(mdb, method_row);
    uint32_t base = cursor_u32(&header), range = cursor_u32(&header), special = cursor_u32(&header);
    uint32_t il = 0, line = 1, file = 1, found_line = 0, found_file = 0;
    for (bool hidden = false; range && cursor_left(&c) && il <= il_offset;) {
        unsigned opcode = cursor_u8(&c);
        if (opcode == EXTENDED) {
            struct cursor operands = cursor_slice(&c, cursor_u8(&c));
            unsigned extended = cursor_u8(&operands);
            if (extended == END)
                break;
            hidden ^= extended == TOGGLE_HIDDEN;
        } else if (opcode >= special) {
            il += (opcode - special) / range;
            line += base + (opcode - special) % range;
        } else if (opcode == ADVANCE || opcode == ADVANCE_FAR) {
            il += opcode == ADVANCE ? cursor_uleb(&c) : (255 - special) / range;
        } else if (opcode == ADVANCE_LINE) {
            line += cursor_uleb(&c);
        } else if (opcode == SET_FILE) {
            file = cursor_uleb(&c);
        }
        if ((opcode == COPY || opcode >= special) && !hidden && il <= il_offset) {
            found_line = line;
            found_file = file;
        }
    }
    const char *path = c.failed ? NULL : mdb_source(arena, mdb, found_file);
    return (struct source_line){path, path ? found_line : 0};
}

// After a magic number and its size, it is a deflate stream, which lacks only zlib's header.
struct bytes pdb_unpack(struct arena *arena, struct bytes packed)
{
    enum { SIZE_LIMIT = 256 << 20, ZLIB_HEADER_AT = 6 };
    struct cursor c = cursor_at(packed, 4);
    uint32_t size = cursor_u32(&c);
    if (!size || size > SIZE_LIMIT)
        return (struct bytes){0};
    uint8_t *copy = arena_copy(arena, packed.data, packed.size), *plain = arena_alloc(arena, size);
    if (!copy || !plain)
        return (struct bytes){0};
    copy[ZLIB_HEADER_AT] = 0x78;
    copy[ZLIB_HEADER_AT + 1] = 0x9c;
    struct inflater inflater;
    struct bytes stream = {copy + ZLIB_HEADER_AT, packed.size - ZLIB_HEADER_AT};
    bool is_whole = inflater_start(&inflater, arena, PACKED_ZLIB, stream) &&
                    inflater.produce(&inflater, plain, size);
    return is_whole ? (struct bytes){plain, size} : (struct bytes){0};
}

static const char *pdb_document(struct arena *arena, const struct metadata *pdb, uint32_t row)
{
    struct cursor c = metadata_blob(pdb, DOCUMENT_NAME, row);
    char separator = (char)cursor_u8(&c), path[PATH_LIMIT];
    struct writer w = writer_to_buffer(path, sizeof path);
    while (cursor_left(&c) && !w.error) {
        struct cursor part = metadata_blob_at(pdb, cursor_packed(&c));
        writer_put(&w, (const char *)part.pos, cursor_left(&part));
        writer_put(&w, &separator, separator && cursor_left(&c));
    }
    return w.length && !w.error ? arena_strdup(arena, writer_text(&w)) : NULL;
}

// The sign is rotated into the lowest bit of however many the encoding has.
static uint32_t read_signed_packed(struct cursor *c)
{
    const uint8_t *start = c->pos;
    uint32_t value = cursor_packed(c);
    unsigned bits = c->pos - start == 1 ? 6 : c->pos - start == 2 ? 13 : 28;
    return (value >> 1) - ((value & 1) << bits);
}

struct source_line pdb_find_line(struct arena *arena, const struct metadata *pdb,
                                 uint32_t method_row, uint32_t il_offset)
{
    struct cursor c = metadata_blob(pdb, METHOD_DEBUG_POINTS, method_row);
    uint32_t document = metadata_cell(pdb, METHOD_DEBUG_DOCUMENT, method_row);
    uint32_t il = 0, line = 0, column = 0, found_document = 0;
    cursor_packed(&c); // the signature of its locals
    document = document ? document : cursor_packed(&c);
    for (bool is_first = true; cursor_left(&c); is_first = false) {
        uint32_t advance = cursor_packed(&c);
        if (!advance && !is_first) {
            document = cursor_packed(&c);
            continue;
        }
        if ((il += advance) > il_offset)
            break;
        uint32_t lines_spanned = cursor_packed(&c), columns_spanned = cursor_packed(&c);
        if (!lines_spanned && !columns_spanned)
            continue; // hidden
        line += found_document ? read_signed_packed(&c) : cursor_packed(&c);
        column += found_document ? read_signed_packed(&c) : cursor_packed(&c);
        found_document = document;
    }
    const char *path =
        found_document && !c.failed ? pdb_document(arena, pdb, found_document) : NULL;
    return path ? (struct source_line){.file = path, .line = line, .column = column}
                : (struct source_line){0};
}
