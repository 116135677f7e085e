#include "engine/dwarf/line.h"

#include "engine/base/writer.h"

enum { MAX_ENTRY_FORMATS = 16, DW_LNCT_path = 1, DW_LNCT_directory_index = 2 };

enum {
    DW_LNS_extended,
    DW_LNS_copy,
    DW_LNS_advance_pc,
    DW_LNS_advance_line,
    DW_LNS_set_file,
    DW_LNS_set_column,
    DW_LNS_const_add_pc = 8,
    DW_LNS_fixed_advance_pc,
};
enum { DW_LNE_end_sequence = 1, DW_LNE_set_address, DW_LNE_set_discriminator = 4 };

struct line_row {
    uint64_t address;
    uint32_t line, file, column, discriminator;
};

// A folder or a file. Its name stays unread until a row needs it.
struct path_entry {
    struct attribute name;
    uint64_t folder;
    const char *joined;
};
typedef VECTOR(struct path_entry) path_entries;

struct line_table {
    struct dwarf_unit *unit;
    path_entries folders, files;
    VECTOR(struct line_row) rows;
    range_table sequences; // the value is the first row's index << 32 | the number of rows
};

struct line_program {
    struct encoding encoding;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts;
    struct cursor code;
};

static void read_entries(struct line_table *table, struct cursor *c, struct encoding encoding,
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
            value.unit = table->unit;
            if (formats[i].content == DW_LNCT_path)
                entry.name = value;
            else if (formats[i].content == DW_LNCT_directory_index)
                entry.folder = value.number;
        }
        if (!vector_push(table->unit->dwarf->arena, out, entry))
            cursor_fail(c);
    }
}

// Before DWARF 5, entry 0 is implied by the unit and an empty name ends the list.
static void read_old_entries(struct line_table *table, struct cursor *c, bool are_files,
                             path_entries *out)
{
    struct path_entry entry = {
        .name = die_attribute(die_root(table->unit), are_files ? DW_AT_name : DW_AT_comp_dir),
    };
    while (vector_push(table->unit->dwarf->arena, out, entry)) {
        entry.name = form_read(c, DW_FORM_string, table->unit->encoding);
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

static bool read_header(struct line_table *table, uint64_t offset, struct line_program *out)
{
    struct content *section = &table->unit->dwarf->sections[DEBUG_LINE];
    struct cursor c = content_cursor(section, offset, 12);
    *out = (struct line_program){.encoding = table->unit->encoding};
    uint64_t length = dwarf_read_length(&c, &out->encoding.offset_size);
    c = content_cursor(section, offset + (out->encoding.offset_size == 8 ? 12 : 4), length);

    uint16_t version = cursor_u16(&c);
    if (version >= 5)
        cursor_take(&c, 2); // the sizes of an address and of a segment selector
    struct cursor header = cursor_slice(&c, cursor_uint(&c, out->encoding.offset_size));
    out->code = c;
    out->instruction_size = cursor_u8(&header);
    cursor_take(&header, version >= 4 ? 2 : 1); // operations per instruction; default_is_stmt
    out->line_base = (int8_t)cursor_int(&header, 1);
    out->line_range = cursor_u8(&header);
    out->opcode_base = cursor_u8(&header);
    out->operand_counts = cursor_take(&header, out->opcode_base - UINT64_C(1));
    if (header.failed || version < 2 || version > 5 || out->line_range == 0)
        return false;
    if (version >= 5) {
        read_entries(table, &header, out->encoding, &table->folders);
        read_entries(table, &header, out->encoding, &table->files);
    } else {
        read_old_entries(table, &header, false, &table->folders);
        read_old_entries(table, &header, true, &table->files);
    }
    return !header.failed;
}

struct line_machine {
    struct line_table *table;
    struct line_row row;
    size_t sequence_start;
};

static bool emit_row(struct line_machine *machine)
{
    struct line_table *table = machine->table;
    if (table->rows.count > machine->sequence_start &&
        table->rows.items[table->rows.count - 1].address == machine->row.address)
        table->rows.count--;
    bool kept = vector_push(table->unit->dwarf->arena, &table->rows, machine->row);
    machine->row.discriminator = 0;
    return kept && table->rows.count < UINT32_MAX;
}

static void end_sequence(struct line_machine *machine)
{
    struct line_table *table = machine->table;
    struct dwarf *dwarf = table->unit->dwarf;
    size_t first = machine->sequence_start, count = table->rows.count - first;
    if (count && dwarf_is_live_code(dwarf, table->rows.items[first].address))
        range_table_add(dwarf->arena, &table->sequences, table->rows.items[first].address,
                        machine->row.address, (uint64_t)first << 32 | count);
    else
        table->rows.count = first;
    machine->sequence_start = table->rows.count;
    machine->row = (struct line_row){.line = 1, .file = 1};
}

static void run_extended(struct line_machine *machine, struct cursor operation)
{
    switch (cursor_u8(&operation)) {
    case DW_LNE_end_sequence:
        end_sequence(machine);
        break;
    case DW_LNE_set_address:
        machine->row.address = cursor_uint(&operation, (unsigned)cursor_left(&operation));
        break;
    case DW_LNE_set_discriminator:
        machine->row.discriminator = (uint32_t)cursor_uleb(&operation);
        break;
    default:
        break;
    }
}

static bool run_program(struct line_table *table, const struct line_program *program)
{
    struct line_machine machine = {.table = table, .row = {.line = 1, .file = 1}};
    struct line_row *row = &machine.row;
    struct cursor c = program->code;
    uint64_t step = program->instruction_size;
    while (cursor_left(&c)) {
        unsigned opcode = cursor_u8(&c);
        if (opcode >= program->opcode_base) {
            unsigned special = opcode - program->opcode_base;
            row->address += step * (special / program->line_range);
            row->line += (uint32_t)(program->line_base + (int)(special % program->line_range));
            opcode = DW_LNS_copy;
        }
        switch (opcode) {
        case DW_LNS_extended:
            run_extended(&machine, cursor_slice(&c, cursor_uleb(&c)));
            break;
        case DW_LNS_copy:
            if (!emit_row(&machine))
                return false;
            break;
        case DW_LNS_advance_pc:
            row->address += step * cursor_uleb(&c);
            break;
        case DW_LNS_advance_line:
            row->line += (uint32_t)cursor_sleb(&c);
            break;
        case DW_LNS_set_file:
            row->file = (uint32_t)cursor_uleb(&c);
            break;
        case DW_LNS_set_column:
            row->column = (uint32_t)cursor_uleb(&c);
            break;
        case DW_LNS_const_add_pc:
            row->address += step * ((255U - program->opcode_base) / program->line_range);
            break;
        case DW_LNS_fixed_advance_pc:
            row->address += cursor_u16(&c);
            break;
        default:
            for (unsigned i = 0; i < program->operand_counts[opcode - 1]; i++)
                cursor_uleb(&c);
        }
    }
    return !c.failed;
}

static struct line_table *table_of(struct dwarf_unit *unit)
{
    unit = dwarf_linked_unit(unit);
    if (unit->lines || !(unit->lines = arena_new(unit->dwarf->arena, struct line_table)))
        return unit->lines;
    unit->lines->unit = unit;
    struct attribute offset = die_attribute(die_root(unit), DW_AT_stmt_list);
    struct line_program program;
    if (offset.form &&
        !(read_header(unit->lines, offset.number, &program) && run_program(unit->lines, &program)))
        dwarf_damaged(unit->dwarf, "a line table cannot be read");
    range_table_seal(&unit->lines->sequences);
    return unit->lines;
}

static const char *join(struct arena *arena, const char *folder, const char *name)
{
    if (!folder || !*folder || name[0] == '/')
        return name;
    return arena_printf(arena, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                        name);
}

static const char *folder_name(const struct line_table *table, uint64_t index)
{
    return index < table->folders.count ? attribute_string(table->folders.items[index].name) : NULL;
}

static const char *file_path(struct line_table *table, uint64_t index)
{
    if (!table || index >= table->files.count)
        return NULL;
    struct path_entry *file = &table->files.items[index];
    const char *name = file->joined ? NULL : attribute_string(file->name);
    if (name) { // folder 0 is the compiler's own, to which the others are relative
        struct arena *arena = table->unit->dwarf->arena;
        name = file->folder ? join(arena, folder_name(table, file->folder), name) : name;
        file->joined = join(arena, folder_name(table, 0), name);
    }
    return file->joined;
}

// Of merged functions' sequences, the one that begins soonest after the function's declaration.
static const struct range *sequence_for(const struct line_table *table, uint64_t address,
                                        struct die function)
{
    const struct range *best = range_table_find(&table->sequences, address, NULL);
    for (const struct range *other = best;
         other && (other = range_table_find(&table->sequences, address, other));) {
        uint32_t declared = (uint32_t)die_inherited(function, DW_AT_decl_line).number;
        if (table->rows.items[other->value >> 32].line - declared <=
            table->rows.items[best->value >> 32].line - declared)
            best = other;
    }
    return best;
}

bool dwarf_position_of(struct dwarf_unit *unit, uint64_t address, struct die function,
                       struct source_position *out)
{
    struct line_table *table = table_of(unit);
    const struct range *sequence = table ? sequence_for(table, address, function) : NULL;
    if (!sequence)
        return false;
    const struct line_row *rows = table->rows.items + (sequence->value >> 32);
    size_t before = count_keys_up_to(rows, (uint32_t)sequence->value, sizeof *rows, address);
    if (before == 0)
        return false;
    const struct line_row *row = &rows[before - 1];
    *out = (struct source_position){file_path(table, row->file), row->line, row->column,
                                    row->discriminator};
    return true;
}

struct source_position dwarf_call_position(struct die inlined)
{
    struct attribute file = die_attribute(inlined, DW_AT_call_file);
    return (struct source_position){
        .file = file.form ? file_path(table_of(inlined.unit), file.number) : NULL,
        .line = (unsigned)die_attribute(inlined, DW_AT_call_line).number,
        .column = (unsigned)die_attribute(inlined, DW_AT_call_column).number,
    };
}
