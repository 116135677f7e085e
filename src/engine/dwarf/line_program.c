#include "engine/dwarf/line_program.h"

enum { MAX_ENTRY_FORMATS = 16, DW_LNCT_path = 1, DW_LNCT_directory_index = 2 };

enum {
    DW_LNS_extended,
    DW_LNS_copy,
    DW_LNS_advance_pc,
    DW_LNS_advance_line,
    DW_LNS_set_file,
    DW_LNS_set_column,
    DW_LNS_negate_stmt,
    DW_LNS_const_add_pc = 8,
    DW_LNS_fixed_advance_pc,
};
enum { DW_LNE_end_sequence = 1, DW_LNE_set_address, DW_LNE_set_discriminator = 4 };

// A folder or a file. Its name stays unread until a row needs it.
struct path_entry {
    struct attribute name;
    uint64_t folder;
    const char *joined;
};
typedef VECTOR(struct path_entry) path_entries;

struct line_header {
    struct dwarf_unit *unit;
    path_entries folders, files;
    struct encoding encoding;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    uint32_t range_reciprocal; // times 65,536: exact for a byte, and faster than dividing
    const uint8_t *operand_counts;
    struct cursor code;
};

static void read_entries(struct line_header *header, struct cursor *c, struct encoding encoding,
                         path_entries *out)
{
    struct {
        uint64_t content, form;
    } formats[MAX_ENTRY_FORMATS];
    unsigned format_count = cursor_u8(c);
    if (format_count > MAX_ENTRY_FORMATS) {
        cursor_fail(c);
        return;
    }
    for (unsigned i = 0; i < format_count; i++) {
        formats[i].content = cursor_uleb(c);
        formats[i].form = cursor_uleb(c);
    }
    uint64_t count = cursor_uleb(c);
    if (count > cursor_left(c))
        cursor_fail(c);
    for (; count > 0 && !c->failed; count--) {
        struct path_entry entry = {0};
        for (unsigned i = 0; i < format_count; i++) {
            struct attribute value = form_read(c, (unsigned)formats[i].form, encoding);
            value.unit = header->unit;
            if (formats[i].content == DW_LNCT_path)
                entry.name = value;
            else if (formats[i].content == DW_LNCT_directory_index)
                entry.folder = value.number;
        }
        if (!vector_push(header->unit->arena, out, entry))
            cursor_fail(c);
    }
}

// Before DWARF 5, entry 0 is implied by the unit and an empty name ends the list.
static void read_old_entries(struct line_header *header, struct cursor *c, bool are_files,
                             path_entries *out)
{
    struct path_entry entry = {
        .name = die_attribute(die_root(header->unit), are_files ? DW_AT_name : DW_AT_comp_dir),
    };
    while (vector_push(header->unit->arena, out, entry)) {
        entry.name = form_read(c, DW_FORM_string, header->unit->encoding);
        if (entry.name.block.size == 1)
            return;
        if (are_files) {
            entry.folder = cursor_uleb(c);
            cursor_uleb(c); // its time and size
            cursor_uleb(c);
        }
    }
    cursor_fail(c);
}

static bool read_header(struct line_header *header, uint64_t offset)
{
    struct content *section = &header->unit->dwarf->sections[DEBUG_LINE];
    struct cursor c = content_cursor(section, offset, 12);
    header->encoding = header->unit->encoding;
    uint64_t length = dwarf_read_length(&c, &header->encoding.offset_size);
    c = content_cursor(section, offset + (header->encoding.offset_size == 8 ? 12 : 4), length);

    uint16_t version = cursor_u16(&c);
    if (version >= 5)
        cursor_take(&c, 2); // the sizes of an address and of a segment selector
    struct cursor fields = cursor_slice(&c, cursor_uint(&c, header->encoding.offset_size));
    header->instruction_size = cursor_u8(&fields);
    cursor_take(&fields, version >= 4 ? 2 : 1); // operations per instruction; default_is_stmt
    header->line_base = (int8_t)cursor_int(&fields, 1);
    header->line_range = cursor_u8(&fields);
    header->opcode_base = cursor_u8(&fields);
    header->operand_counts = cursor_take(&fields, header->opcode_base - UINT64_C(1));
    if (fields.failed || version < 2 || version > 5 || header->line_range == 0)
        return false;
    header->range_reciprocal = 65536U / header->line_range + 1;
    if (version >= 5) {
        read_entries(header, &fields, header->encoding, &header->folders);
        read_entries(header, &fields, header->encoding, &header->files);
    } else {
        read_old_entries(header, &fields, false, &header->folders);
        read_old_entries(header, &fields, true, &header->files);
    }
    if (!fields.failed)
        header->code = c;
    return !fields.failed;
}

static struct line_header *header_of(struct dwarf_unit *unit)
{
    unit = dwarf_linked_unit(unit);
    if (unit->line_header || !(unit->line_header = arena_new(unit->arena, struct line_header)))
        return unit->line_header;
    unit->line_header->unit = unit;
    struct attribute offset = die_attribute(die_root(unit), DW_AT_stmt_list);
    if (offset.form && !read_header(unit->line_header, offset.number))
        dwarf_damaged(unit->dwarf, PHRASE("dwarf-bad-line-table", "a line table cannot be read"));
    return unit->line_header;
}

static const char *join(struct arena *arena, const char *folder, const char *name)
{
    if (!folder || !*folder || name[0] == '/')
        return name;
    size_t length = strlen(folder), name_size = strlen(name) + 1;
    length -= folder[length - 1] == '/';
    char *path = arena_alloc(arena, length + 1 + name_size);
    if (!path)
        return name;
    char *slash = mempcpy(path, folder, length);
    *slash = '/';
    memcpy(slash + 1, name, name_size);
    return path;
}

static const char *folder_name(const struct line_header *header, uint64_t index)
{
    return index < header->folders.count ? attribute_string(header->folders.items[index].name)
                                         : NULL;
}

const char *dwarf_file_path(struct dwarf_unit *unit, uint64_t index)
{
    struct line_header *header = header_of(unit);
    if (!header || index >= header->files.count)
        return NULL;
    struct path_entry *file = &header->files.items[index];
    const char *name = file->joined ? NULL : attribute_string(file->name);
    if (name) { // folder 0 is the compiler's own, to which the others are relative
        struct arena *arena = header->unit->arena;
        name = file->folder ? join(arena, folder_name(header, file->folder), name) : name;
        file->joined = join(arena, folder_name(header, 0), name);
    }
    return file->joined;
}

static const struct line_row first_row = {.line = 1, .file = 1};

struct line_program line_program_start(struct dwarf_unit *unit)
{
    const struct line_header *header = header_of(unit);
    return (struct line_program){
        .header = header,
        .code = header ? header->code : (struct cursor){0},
        .next = first_row,
        .highest = UINT64_MAX,
    };
}

enum effect { NO_ROW, ROW, LAST_ROW };

static enum effect run_extended(struct line_row *row, struct cursor operation)
{
    switch (cursor_u8(&operation)) {
    case DW_LNE_end_sequence:
        return LAST_ROW;
    case DW_LNE_set_address:
        row->address = cursor_uint(&operation, (unsigned)cursor_left(&operation));
        return NO_ROW;
    case DW_LNE_set_discriminator:
        row->discriminator = (uint32_t)cursor_uleb(&operation);
        return NO_ROW;
    default:
        return NO_ROW;
    }
}

static enum effect run_instruction(const struct line_header *header, struct cursor *c,
                                   struct line_row *row)
{
    uint64_t step = header->instruction_size;
    unsigned opcode = cursor_u8(c);
    if (opcode >= header->opcode_base) {
        unsigned special = opcode - header->opcode_base;
        unsigned instructions = special * header->range_reciprocal >> 16;
        row->address += step * instructions;
        row->line += (uint32_t)header->line_base + special - instructions * header->line_range;
        return ROW;
    }
    switch (opcode) {
    case DW_LNS_extended:
        return run_extended(row, cursor_slice(c, cursor_uleb(c)));
    case DW_LNS_copy:
        return ROW;
    case DW_LNS_advance_pc:
        row->address += step * cursor_uleb(c);
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)cursor_sleb(c);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)cursor_uleb(c);
        break;
    case DW_LNS_set_column:
        row->column = (uint32_t)cursor_uleb(c);
        break;
    case DW_LNS_const_add_pc:
        row->address += step * ((255U - header->opcode_base) / header->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_u16(c);
        break;
    default:
        for (unsigned i = 0; i < header->operand_counts[opcode - 1]; i++)
            cursor_uleb(c);
    }
    return NO_ROW;
}

// Most rows begin with a column, a flag, both or neither. No processor can predict which, so these
// are taken without a branch.
static void run_preamble(const struct line_header *header, struct cursor *c, struct line_row *row)
{
    if (cursor_left(c) < 8 || header->opcode_base <= DW_LNS_negate_stmt)
        return;
    uint64_t code;
    memcpy(&code, c->pos, sizeof code);
    uint32_t has_column = (code & 0x80ff) == DW_LNS_set_column;
    row->column ^= (row->column ^ (uint8_t)(code >> 8)) & -has_column;
    uint32_t has_flag = (uint8_t)(code >> has_column * 16) == DW_LNS_negate_stmt;
    c->pos += has_column * 2 + has_flag;
}

// A row's extent is known only at the next row, so the program runs one row ahead.
bool line_program_next(struct line_program *program)
{
    struct cursor c = program->code;
    struct line_row next = program->next, ahead = program->ahead;
    bool found = false;
    while (!found && cursor_left(&c)) {
        run_preamble(program->header, &c, &next);
        enum effect effect = run_instruction(program->header, &c, &next);
        if (effect == NO_ROW)
            continue;
        if (program->state == BETWEEN_SEQUENCES) {
            bool is_live = dwarf_is_live_code(program->header->unit->dwarf, next.address);
            program->state = is_live ? BEGINNING_SEQUENCE : IN_DISCARDED_SEQUENCE;
        } else if (next.address > program->lowest && ahead.address <= program->highest &&
                   program->state != IN_DISCARDED_SEQUENCE && next.address > ahead.address) {
            found = true;
            program->row = ahead;
            program->end = next.address;
            program->begins_sequence = program->state == BEGINNING_SEQUENCE;
            program->state = IN_SEQUENCE;
        }
        ahead = next;
        next.discriminator = 0;
        if (effect == LAST_ROW) {
            next = first_row;
            program->state = BETWEEN_SEQUENCES;
        }
    }
    if (c.failed)
        dwarf_damaged(program->header->unit->dwarf,
                      PHRASE("dwarf-bad-line-table", "a line table cannot be read"));
    program->code = c;
    program->next = next;
    program->ahead = ahead;
    return found;
}
