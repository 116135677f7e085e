#include "tool/target/symbols/draft.h"

#include "engine/base/text.h"
#include "engine/dwarf/lists.h"
#include "engine/module/names.h"
#include "tool/support/must.h"

enum { MAX_INHERITANCE = 16, LONGEST_DEMANGLED_SYMBOL = 1024 };

// A function or an inlined call. Scopes are numbered from 1.
struct draft_scope {
    uint64_t offset; // of its entry
    uint32_t caller;
    uint32_t call; // its number in the chart, once it has one
};

struct open_scope {
    size_t depth;
    uint32_t number; // 0 inside a function that covers no cell
};

// Returns the scope's number, or 0 if nothing in it is wanted.
static uint32_t paint_scope(struct draft *draft, struct die die, uint32_t around)
{
    bool is_inlined = die_tag(die) == DW_TAG_inlined_subroutine;
    if (is_inlined && !around)
        return 0;
    uint32_t number = (uint32_t)draft->scopes.count + 1;
    bool shows = false;
    for (struct range_list list = die_ranges(die); range_list_next(&list);)
        shows |= canvas_paint(&draft->canvas, LAYER_CALLS, list.start, list.end, number);
    // Compilers let an inlined call reach outside the one around it, so that one must stay.
    if (!shows && !(is_inlined && die.abbreviation->has_children))
        return 0;
    must_push(draft->arena, &draft->scopes,
              (struct draft_scope){die_offset(die), is_inlined ? around : 0});
    return number;
}

static void paint_calls(struct draft *draft)
{
    struct open_scope open[MAX_CALL_DEPTH];
    size_t count = 0;
    for (struct die_scan scan = {draft->unit}; die_scan_next(&scan);) {
        while (count && open[count - 1].depth >= scan.shallowest)
            count--;
        if (count == MAX_CALL_DEPTH)
            continue;
        uint32_t number = paint_scope(draft, scan.at, count ? open[count - 1].number : 0);
        open[count++] = (struct open_scope){scan.depth, number};
    }
}

static void paint_lines(struct draft *draft)
{
    for (struct line_program program = line_program_start(draft->unit);
         line_program_next(&program);)
        if (canvas_paint(&draft->canvas, LAYER_LINES, program.row.address, program.end,
                         (uint32_t)draft->rows.count + 1))
            must_push(draft->arena, &draft->rows, program.row);
}

static uint32_t add_string(struct draft *draft, const char *text)
{
    if (!text)
        return 0;
    must_push(draft->arena, &draft->strings, string_hashed(text));
    return (uint32_t)draft->strings.count;
}

static uint32_t recall(const struct map *numbers, const void *key)
{
    return (uint32_t)(uintptr_t)map_get(numbers, (uintptr_t)key);
}

static uint32_t remember(struct draft *draft, struct map *numbers, const void *key, uint32_t number)
{
    must(map_put(draft->unit_arena, numbers, (uintptr_t)key, (void *)(uintptr_t)number));
    return number;
}

static uint32_t add_file(struct draft *draft, struct dwarf_unit *unit, uint64_t index)
{
    const char *path = dwarf_file_path(unit, index);
    uint32_t number = path ? recall(&draft->file_numbers, path) : 0;
    return number || !path ? number
                           : remember(draft, &draft->file_numbers, path, add_string(draft, path));
}

// Demangling is slow, so it is left to the lookup wherever the linker's name is all that it takes.
static bool plain_name_follows(struct die function, const char *name)
{
    enum language language = function.unit->language;
    return language == LANGUAGE_C ||
           (language == LANGUAGE_CPP && text_starts_with(name, "_Z") &&
            strnlen(name, LONGEST_DEMANGLED_SYMBOL) < LONGEST_DEMANGLED_SYMBOL);
}

static struct chart_function describe_function(struct draft *draft, struct die function)
{
    struct attribute linkage_name = {0}, name = {0}, file = {0}, line = {0};
    struct die die = function;
    for (int i = 0; i < MAX_INHERITANCE && die_exists(die); i++, die = die_inherits_from(die)) {
        if (!linkage_name.form && !draft->naming.short_names)
            linkage_name = die_either(die, DW_AT_linkage_name, DW_AT_MIPS_linkage_name);
        name = name.form || linkage_name.form ? name : die_attribute(die, DW_AT_name);
        file = file.form ? file : die_attribute(die, DW_AT_decl_file);
        line = line.form ? line : die_attribute(die, DW_AT_decl_line);
        if (linkage_name.form && file.form && line.form)
            break;
    }
    const char *text = attribute_string(linkage_name.form ? linkage_name : name), *plain = NULL;
    if (draft->naming.plain_names && !plain_name_follows(function, text))
        plain = name_of_die(draft->unit_arena, function);
    return (struct chart_function){
        .name = add_string(draft, text),
        .plain_name = add_string(draft, plain),
        .file = file.form ? add_file(draft, file.unit, file.number) : 0,
        .line = (uint32_t)line.number,
    };
}

static uint32_t add_function(struct draft *draft, struct die scope)
{
    struct die origin = die_tag(scope) == DW_TAG_subprogram ? scope : die_inherits_from(scope);
    origin = die_exists(origin) ? origin : scope;
    uint32_t number = recall(&draft->function_numbers, origin.start);
    if (number)
        return number;
    must_push(draft->arena, &draft->functions, describe_function(draft, origin));
    return remember(draft, &draft->function_numbers, origin.start,
                    (uint32_t)draft->functions.count);
}

static uint32_t add_call(struct draft *draft, uint32_t scope_number)
{
    struct draft_scope *scope = scope_number ? &draft->scopes.items[scope_number - 1] : NULL;
    if (!scope || scope->call)
        return scope ? scope->call : 0;
    struct die die = die_at(draft->unit, scope->offset);
    struct attribute file = die_attribute(die, DW_AT_call_file);
    struct chart_call call = {.caller = add_call(draft, scope->caller)};
    call.function = add_function(draft, die);
    call.position = (struct chart_position){
        .file = file.form ? add_file(draft, draft->unit, file.number) : 0,
        .line = (uint32_t)die_attribute(die, DW_AT_call_line).number,
        .column = (uint32_t)die_attribute(die, DW_AT_call_column).number,
        .discriminator = (uint32_t)die_attribute(die, DW_AT_GNU_discriminator).number,
    };
    must_push(draft->arena, &draft->calls, call);
    return scope->call = (uint32_t)draft->calls.count;
}

static void add_step(struct draft *draft, uint64_t address, uint32_t scope, uint32_t row_number)
{
    struct chart_step step = {
        .offset = (uint32_t)(address - draft->canvas.spans.items[0].start),
        .call = add_call(draft, scope),
    };
    if (row_number) {
        const struct line_row *row = &draft->rows.items[row_number - 1];
        step.position = (struct chart_position){add_file(draft, draft->unit, row->file), row->line,
                                                row->column, row->discriminator};
    }
    const struct chart_step *last =
        draft->steps.count ? &draft->steps.items[draft->steps.count - 1] : NULL;
    if (!last || last->call != step.call ||
        memcmp(&last->position, &step.position, sizeof step.position) != 0)
        must_push(draft->arena, &draft->steps, step);
}

static void add_steps(struct draft *draft)
{
    const uint32_t *scopes = draft->canvas.layers[LAYER_CALLS];
    const uint32_t *rows = draft->canvas.layers[LAYER_LINES];
    vector_for_each (span, &draft->canvas.spans) {
        size_t cell = span->first_cell, end = cell + (span->end - span->start);
        while (cell < end) {
            uint32_t scope = scopes[cell], row = rows[cell];
            add_step(draft, span->start + (cell - span->first_cell), scope, row);
            while (cell < end && scopes[cell] == scope && rows[cell] == row)
                cell++;
        }
    }
}

void draft_draw(struct draft *draft, struct dwarf_unit *unit)
{
    draft->unit = dwarf_full_unit(unit);
    draft->unit_arena = unit->arena;
    draft->scopes.count = draft->rows.count = draft->strings.count = 0;
    draft->steps.count = draft->calls.count = draft->functions.count = 0;
    draft->function_numbers = draft->file_numbers = (struct map){0};
    canvas_prime(&draft->canvas);
    paint_calls(draft);
    paint_lines(draft);
    if (!draft->canvas.paint)
        dwarf_damaged(unit->dwarf,
                      PHRASE("dwarf-ranges-overlap", "a unit's ranges overlap beyond all reason"));
    add_steps(draft);
    draft->unit->skeleton = NULL; // a split unit outlives its skeleton, and others may refer to it
}

void draft_pool_strings(struct draft *draft, struct arena *arena, struct string_pool *pool)
{
    draft->pooled.count = 0;
    must_push(draft->arena, &draft->pooled, 0);
    vector_for_each (string, &draft->strings)
        must_push(draft->arena, &draft->pooled, string_pool_add(arena, pool, *string));
}

const struct chart *draft_chart(struct draft *draft)
{
    struct chart head = {draft->canvas.spans.items[0].start, (uint32_t)draft->steps.count,
                         (uint32_t)draft->calls.count, (uint32_t)draft->functions.count};
    if (chart_size(&head) > draft->chart_capacity) {
        draft->chart = must(
            arena_grow(draft->arena, draft->chart, draft->chart_capacity, chart_size(&head) * 2));
        draft->chart_capacity = chart_size(&head) * 2;
    }
    *draft->chart = head;

    const uint32_t *pooled = draft->pooled.items;
    struct chart_step *step = chart_steps(draft->chart);
    vector_for_each (drafted, &draft->steps) {
        *step = *drafted;
        step++->position.file = pooled[drafted->position.file];
    }
    struct chart_call *call = chart_calls(draft->chart);
    vector_for_each (drafted, &draft->calls) {
        *call = *drafted;
        call++->position.file = pooled[drafted->position.file];
    }
    struct chart_function *function = chart_functions(draft->chart);
    vector_for_each (drafted, &draft->functions)
        *function++ = (struct chart_function){pooled[drafted->name], pooled[drafted->plain_name],
                                              pooled[drafted->file], drafted->line};
    return draft->chart;
}
