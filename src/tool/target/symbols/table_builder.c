#include "tool/target/symbols/table_builder.h"

#include "engine/base/text.h"
#include "engine/dwarf/lists.h"
#include "engine/module/names.h"
#include "tool/support/must.h"

enum { MAX_INHERITANCE = 16, FEW_CELLS = 32, LONGEST_DEMANGLED_SYMBOL = 1024 };

// A function or an inlined call. Scopes are numbered from 1.
struct builder_scope {
    uint64_t offset; // of its entry
    uint32_t caller;
    uint32_t call; // its number in the table, once it has one
};

struct open_scope {
    size_t depth;
    uint32_t number; // 0 inside a function that covers no cell
};

// Returns the scope's number, or 0 if nothing in it is wanted.
static uint32_t map_scope(struct table_builder *builder, struct die die, uint32_t around)
{
    bool is_inlined = die_tag(die) == DW_TAG_inlined_subroutine;
    if (is_inlined && !around)
        return 0;
    uint32_t number = (uint32_t)builder->scopes.count + 1;
    bool shows = false;
    for (struct range_list list = die_ranges(die); range_list_next(&list);)
        shows |= address_map_fill(&builder->map, LAYER_CALLS, list.start, list.end, number);
    // Compilers let an inlined call reach outside the one around it, so that one must stay.
    if (!shows && !(is_inlined && die.abbreviation->has_children))
        return 0;
    must_push(builder->arena, &builder->scopes,
              (struct builder_scope){die_offset(die), is_inlined ? around : 0});
    return number;
}

// A scan that skims looks into no function but those that cover a cell, and ends once all are
// covered. Returns whether they are.
static bool map_calls(struct table_builder *builder, bool skims)
{
    struct open_scope open[MAX_CALL_DEPTH];
    size_t count = 0;
    bool is_full = false;
    for (struct die_scan scan = {builder->unit, skims}; die_scan_next(&scan);) {
        while (count && open[count - 1].depth >= scan.shallowest)
            count--;
        if (is_full && !count)
            break;
        if (count == MAX_CALL_DEPTH)
            continue;
        uint32_t number = map_scope(builder, scan.at, count ? open[count - 1].number : 0);
        open[count++] = (struct open_scope){scan.depth, number};
        scan.skims = skims && count == 1 && !number;
        if (skims && number && !is_full)
            is_full = address_map_is_full(&builder->map, LAYER_CALLS);
    }
    return is_full;
}

static uint32_t declared_line_of(const struct table_builder *builder, uint32_t scope)
{
    if (!scope)
        return 0;
    struct die die = die_at(builder->unit, builder->scopes.items[scope - 1].offset);
    return (uint32_t)die_inherited(die, DW_AT_decl_line).number;
}

// Merged functions each leave their lines. A cell keeps the one that follows the declaration of its
// own function soonest, or else the last. Returns whether the row has any cell.
static bool map_rival_line(struct table_builder *builder, const struct line_program *program)
{
    struct address_map *map = &builder->map;
    size_t cell = address_map_cells_below(map, program->row.address);
    size_t end = min_u64(address_map_cells_below(map, program->end), cell + map->writes_left);
    uint32_t *rows = map->layers[LAYER_LINES], scope = 0, declared = 0;
    bool has_cell = cell < end;
    for (; cell < end; cell++, map->writes_left--) {
        if (rows[cell] && map->layers[LAYER_CALLS][cell] != scope)
            declared = declared_line_of(builder, scope = map->layers[LAYER_CALLS][cell]);
        if (!rows[cell] || !declared ||
            program->row.line - declared <= builder->rows.items[rows[cell] - 1].line - declared)
            rows[cell] = (uint32_t)builder->rows.count + 1;
    }
    return has_cell;
}

static void map_lines(struct table_builder *builder, bool ends_early)
{
    struct address_map *map = &builder->map;
    struct line_program program = line_program_start(builder->unit);
    program.lowest = map->spans.items[0].start;
    program.highest = map->spans.items[map->spans.count - 1].end - 1;
    for (uint64_t covered_to = 0; line_program_next(&program);) {
        if (program.row.address < covered_to
                ? !map_rival_line(builder, &program)
                : !address_map_fill(map, LAYER_LINES, program.row.address, program.end,
                                    (uint32_t)builder->rows.count + 1))
            continue;
        covered_to = max_u64(covered_to, program.end);
        must_push(builder->arena, &builder->rows, program.row);
        if (ends_early && address_map_is_full(map, LAYER_LINES))
            break;
    }
}

// Of several descriptions of one address the last counts, so a scan may end at the first only
// where there is no other.
struct described_once {
    bool calls, lines;
};

// An assembler describes each alias. Where a linker has merged code, the unit's ranges overlap, or
// a twin's range is discarded and its lines are left. Code at 0 lies under all that was discarded.
static struct described_once judge_few_cells(struct table_builder *builder, struct dwarf_unit *unit)
{
    struct address_map *map = &builder->map;
    if (map->cell_count > FEW_CELLS || builder->code_may_be_merged ||
        die_attribute(die_root(builder->unit), DW_AT_language).number == DW_LANG_Mips_Assembler)
        return (struct described_once){0};
    uint64_t covered = 0;
    struct range_list list = die_ranges(die_root(unit));
    while (range_list_next(&list)) {
        size_t first = address_map_cells_below(map, list.start);
        covered += address_map_cells_below(map, list.end) - first;
    }
    bool is_once =
        covered == map->cell_count && !(list.has_discarded && dwarf_is_live_code(unit->dwarf, 0));
    return (struct described_once){.calls = is_once, .lines = is_once && !list.has_discarded};
}

static uint32_t add_string(struct table_builder *builder, const char *text)
{
    if (!text)
        return 0;
    must_push(builder->arena, &builder->strings, string_hashed(text));
    return (uint32_t)builder->strings.count;
}

static uint32_t recall(const struct map *numbers, const void *key)
{
    return (uint32_t)(uintptr_t)map_get(numbers, (uintptr_t)key);
}

static uint32_t remember(struct table_builder *builder, struct map *numbers, const void *key,
                         uint32_t number)
{
    must(map_put(builder->unit_arena, numbers, (uintptr_t)key, (void *)(uintptr_t)number));
    return number;
}

static uint32_t add_file(struct table_builder *builder, struct dwarf_unit *unit, uint64_t index)
{
    const char *path = dwarf_file_path(unit, index);
    uint32_t number = path ? recall(&builder->file_numbers, path) : 0;
    return number || !path
               ? number
               : remember(builder, &builder->file_numbers, path, add_string(builder, path));
}

// Demangling is slow, so it is left to the lookup wherever the linker's name is all that it takes.
static bool plain_name_follows(struct die function, const char *name)
{
    enum language language = function.unit->language;
    return language == LANGUAGE_C ||
           (language == LANGUAGE_CPP && text_starts_with(name, "_Z") &&
            strnlen(name, LONGEST_DEMANGLED_SYMBOL) < LONGEST_DEMANGLED_SYMBOL);
}

static struct table_function describe_function(struct table_builder *builder, struct die function)
{
    struct attribute linkage_name = {0}, name = {0}, file = {0}, line = {0};
    struct die die = function;
    for (int i = 0; i < MAX_INHERITANCE && die_exists(die); i++, die = die_inherits_from(die)) {
        if (!linkage_name.form && !builder->naming.short_names)
            linkage_name = die_either(die, DW_AT_linkage_name, DW_AT_MIPS_linkage_name);
        name = name.form || linkage_name.form ? name : die_attribute(die, DW_AT_name);
        file = file.form ? file : die_attribute(die, DW_AT_decl_file);
        line = line.form ? line : die_attribute(die, DW_AT_decl_line);
        if (linkage_name.form && file.form && line.form)
            break;
    }
    const char *text = attribute_string(linkage_name.form ? linkage_name : name), *plain = NULL;
    if (builder->naming.plain_names && !plain_name_follows(function, text))
        plain = name_of_die(builder->unit_arena, function);
    return (struct table_function){
        .name = add_string(builder, text),
        .plain_name = add_string(builder, plain),
        .file = file.form ? add_file(builder, file.unit, file.number) : 0,
        .line = (uint32_t)line.number,
    };
}

static uint32_t add_function(struct table_builder *builder, struct die scope)
{
    struct die origin = die_tag(scope) == DW_TAG_subprogram ? scope : die_inherits_from(scope);
    origin = die_exists(origin) ? origin : scope;
    uint32_t number = recall(&builder->function_numbers, origin.start);
    if (number)
        return number;
    must_push(builder->arena, &builder->functions, describe_function(builder, origin));
    return remember(builder, &builder->function_numbers, origin.start,
                    (uint32_t)builder->functions.count);
}

static uint32_t add_call(struct table_builder *builder, uint32_t scope_number)
{
    struct builder_scope *scope = scope_number ? &builder->scopes.items[scope_number - 1] : NULL;
    if (!scope || scope->call)
        return scope ? scope->call : 0;
    struct die die = die_at(builder->unit, scope->offset);
    struct attribute file = die_attribute(die, DW_AT_call_file);
    struct table_call call = {.caller = add_call(builder, scope->caller)};
    call.function = add_function(builder, die);
    call.position = (struct table_position){
        .file = file.form ? add_file(builder, builder->unit, file.number) : 0,
        .line = (uint32_t)die_attribute(die, DW_AT_call_line).number,
        .column = (uint32_t)die_attribute(die, DW_AT_call_column).number,
        .discriminator = (uint32_t)die_attribute(die, DW_AT_GNU_discriminator).number,
    };
    must_push(builder->arena, &builder->calls, call);
    return scope->call = (uint32_t)builder->calls.count;
}

static void add_step(struct table_builder *builder, uint64_t address, uint32_t scope,
                     uint32_t row_number)
{
    struct table_step step = {
        .offset = (uint32_t)(address - builder->map.spans.items[0].start),
        .call = add_call(builder, scope),
    };
    if (row_number) {
        const struct line_row *row = &builder->rows.items[row_number - 1];
        step.position = (struct table_position){.file = add_file(builder, builder->unit, row->file),
                                                .line = row->line,
                                                .column = row->column,
                                                .discriminator = row->discriminator};
    }
    const struct table_step *last =
        builder->steps.count ? &builder->steps.items[builder->steps.count - 1] : NULL;
    if (!last || last->call != step.call ||
        memcmp(&last->position, &step.position, sizeof step.position) != 0)
        must_push(builder->arena, &builder->steps, step);
}

static void add_steps(struct table_builder *builder)
{
    const uint32_t *scopes = builder->map.layers[LAYER_CALLS];
    const uint32_t *rows = builder->map.layers[LAYER_LINES];
    vector_for_each (span, &builder->map.spans) {
        size_t cell = span->first_cell, end = cell + (span->end - span->start);
        while (cell < end) {
            uint32_t scope = scopes[cell], row = rows[cell];
            add_step(builder, span->start + (cell - span->first_cell), scope, row);
            while (cell < end && scopes[cell] == scope && rows[cell] == row)
                cell++;
        }
    }
}

void table_builder_read(struct table_builder *builder, struct dwarf_unit *unit)
{
    builder->unit = dwarf_full_unit(unit);
    builder->unit_arena = unit->arena;
    builder->scopes.count = builder->rows.count = builder->strings.count = 0;
    builder->steps.count = builder->calls.count = builder->functions.count = 0;
    builder->function_numbers = builder->file_numbers = (struct map){0};
    address_map_seal(&builder->map);
    struct described_once once = judge_few_cells(builder, unit);
    if (!map_calls(builder, once.calls) &&
        once.calls) { // a lambda or a nested function lies deeper
        address_map_wipe(&builder->map, LAYER_CALLS);
        map_calls(builder, false);
    }
    map_lines(builder, once.lines);
    if (!builder->map.writes_left)
        dwarf_damaged(unit->dwarf,
                      PHRASE("dwarf-ranges-overlap", "a unit's ranges overlap beyond all reason"));
    add_steps(builder);
    if (builder->unit->dwarf->damage) // a .dwo file's is known to no one else
        dwarf_damaged(unit->dwarf, builder->unit->dwarf->damage);
    builder->unit->skeleton =
        NULL; // a split unit outlives its skeleton, and others may refer to it
}

void table_builder_pool_strings(struct table_builder *builder, struct arena *arena,
                                struct string_pool *pool)
{
    builder->pooled.count = 0;
    must_push(builder->arena, &builder->pooled, 0);
    vector_for_each (string, &builder->strings)
        must_push(builder->arena, &builder->pooled, string_pool_add(arena, pool, *string));
}

const struct address_table *table_builder_finish(struct table_builder *builder)
{
    struct address_table head = {.base = builder->map.spans.items[0].start,
                                 .step_count = (uint32_t)builder->steps.count,
                                 .call_count = (uint32_t)builder->calls.count,
                                 .function_count = (uint32_t)builder->functions.count};
    if (address_table_size(&head) > builder->table_capacity) {
        builder->table = must(arena_grow(builder->arena, builder->table, builder->table_capacity,
                                         address_table_size(&head) * 2));
        builder->table_capacity = address_table_size(&head) * 2;
    }
    *builder->table = head;

    const uint32_t *pooled = builder->pooled.items;
    struct table_step *step = table_steps(builder->table);
    vector_for_each (built, &builder->steps) {
        *step = *built;
        step++->position.file = pooled[built->position.file];
    }
    struct table_call *call = table_calls(builder->table);
    vector_for_each (built, &builder->calls) {
        *call = *built;
        call++->position.file = pooled[built->position.file];
    }
    struct table_function *function = table_functions(builder->table);
    vector_for_each (built, &builder->functions)
        *function++ = (struct table_function){.name = pooled[built->name],
                                              .plain_name = pooled[built->plain_name],
                                              .file = pooled[built->file],
                                              .line = built->line};
    return builder->table;
}
