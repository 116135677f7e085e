#include "engine/dwarf/line.h"

#include "engine/dwarf/line_program.h"

struct line_table {
    VECTOR(struct line_row) rows;
    range_table sequences; // the value is the first row's index << 32 | the number of rows
};

static bool add_row(struct line_table *table, struct arena *arena,
                    const struct line_program *program)
{
    uint64_t first = table->rows.count;
    if (first == UINT32_MAX || !vector_push(arena, &table->rows, program->row))
        return false;
    if (program->begins_sequence)
        return range_table_add(arena, &table->sequences, program->row.address, program->end,
                               first << 32 | 1);
    struct range *sequence = &table->sequences.items[table->sequences.count - 1];
    sequence->end = program->end;
    sequence->value++;
    return true;
}

static struct line_table *table_of(struct dwarf_unit *unit)
{
    unit = dwarf_linked_unit(unit);
    if (unit->lines || !(unit->lines = arena_new(unit->arena, struct line_table)))
        return unit->lines;
    for (struct line_program program = line_program_start(unit); line_program_next(&program);)
        if (!add_row(unit->lines, unit->arena, &program))
            break;
    range_table_seal(&unit->lines->sequences);
    return unit->lines;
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
    *out = (struct source_position){.file = dwarf_file_path(unit, row->file),
                                    .line = row->line,
                                    .column = row->column,
                                    .discriminator = row->discriminator};
    return true;
}

struct source_position dwarf_declared_position(struct die die)
{
    struct attribute file = die_inherited(die, DW_AT_decl_file);
    if (!file.form)
        return (struct source_position){0};
    return (struct source_position){.file = dwarf_file_path(file.unit, file.number),
                                    .line = (unsigned)die_inherited(die, DW_AT_decl_line).number};
}

struct source_position dwarf_call_position(struct die inlined)
{
    struct attribute file = die_attribute(inlined, DW_AT_call_file);
    return (struct source_position){
        .file = file.form ? dwarf_file_path(inlined.unit, file.number) : NULL,
        .line = (unsigned)die_attribute(inlined, DW_AT_call_line).number,
        .column = (unsigned)die_attribute(inlined, DW_AT_call_column).number,
        .discriminator = (unsigned)die_attribute(inlined, DW_AT_GNU_discriminator).number,
    };
}
