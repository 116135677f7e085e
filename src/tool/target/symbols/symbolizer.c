#include "tool/target/symbols/symbolizer.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/symbols/cache.h"
#include "tool/target/symbols/index.h"
#include "tool/target/symbols/kept_answers.h"
#include "tool/target/symbols/spelling.h"
#include "tool/target/symbols/unit_scan.h"

struct symbolizer {
    struct symbolizer_options options;
    struct module *module;
    struct index *index; // NULL when the scan answers
    struct memo *kept;   // or NULL
    bool sought_cache;
    struct unit_scan scan;
    size_t table_hint;
    struct symbol_span symbol; // of the last address in a rising run
    struct spellings spellings;
};

struct lookup {
    uint64_t address, number;
};

struct symbolizer *symbolizer_open(struct arena *arena, const char *path,
                                   const struct symbolizer_options *options, struct error *err)
{
    struct symbolizer *symbolizer = must(arena_new(arena, struct symbolizer));
    symbolizer->options = *options;
    struct module *module = module_open(arena, &symbolizer->options.search, path, err);
    if (module && module->file->type == ET_REL) {
        FAIL(err, "object-not-linked",
             "{file} is an object file, whose addresses are not settled; link it first", path);
        return NULL;
    }
    enum name_style style = options->names;
    symbolizer->module = module;
    symbolizer->scan = (struct unit_scan){
        .module = module,
        .naming = {.short_names = style == NAMES_SHORT, .plain_names = style == NAMES_PLAIN},
        .sorts_symbols = !options->spares_symbols,
        .threads = options->threads};
    symbolizer->spellings = (struct spellings){
        .arena = arena, .style = style, .threads = unit_scan_thread_count(options->threads)};
    return module ? symbolizer : NULL;
}

struct module *symbolizer_module(struct symbolizer *symbolizer)
{
    return symbolizer->module;
}

static const char *string_of(struct symbolizer *symbolizer, uint32_t number)
{
    return symbolizer->index ? index_string(symbolizer->index, number)
                             : string_pool_text(&symbolizer->scan.strings, number);
}

static bool has_plain_name(const struct symbolizer *symbolizer, const struct table_frame *frame)
{
    return symbolizer->options.names == NAMES_PLAIN && frame->function.plain_name;
}

static struct source_call call_of(struct symbolizer *symbolizer, const struct table_frame *frame)
{
    const struct table_function *function = &frame->function;
    return (struct source_call){
        .function = string_of(symbolizer, has_plain_name(symbolizer, frame) ? function->plain_name
                                                                            : function->name),
        .position = {.file = string_of(symbolizer, frame->position.file),
                     .line = frame->position.line,
                     .column = frame->position.column,
                     .discriminator = frame->position.discriminator},
        .declared_file = string_of(symbolizer, function->file),
        .declared_line = function->line,
    };
}

static size_t frames_at(struct symbolizer *symbolizer, uint64_t address,
                        struct table_frame out[MAX_CALL_DEPTH])
{
    struct index *index = symbolizer->index;
    address -= symbolizer->module->debug_bias;
    const struct address_table *table =
        index ? index_table_at(index, address) : unit_scan_table_at(&symbolizer->scan, address);
    struct checked_file *file = index ? &index->file : NULL;
    size_t count =
        table ? address_table_frames_at(table, file, address, &symbolizer->table_hint, out) : 0;
    if (count == 0)
        out[count++] = (struct table_frame){0};
    return count;
}

// The drop-ins follow their originals where there is DWARF, and else a report's rules.
static bool symbol_is_better(struct symbolizer *symbolizer, struct arena *arena, uint64_t address,
                             const char *symbol, source_calls *calls)
{
    if (symbolizer->options.names == NAMES_PLAIN || !symbolizer->module->dwarf)
        return place_apply_naming_rules(symbolizer->module, arena, address, symbol, calls);
    return symbol &&
           (symbolizer->options.prefers_symbols || !calls->items[calls->count - 1].function);
}

static const struct symbol_span *symbol_at(struct symbolizer *symbolizer, uint64_t address)
{
    if (address >= symbolizer->symbol.end)
        symbolizer->symbol = symbolizer->index ? index_symbol_at(symbolizer->index, address)
                                               : symbol_span_at(symbolizer->module, address);
    return &symbolizer->symbol;
}

// Of merged functions, the one that DWARF names is the one whose lines these are.
static bool is_twins_symbol(struct symbolizer *symbolizer, const struct symbol_span *symbol,
                            const struct table_frame *frame)
{
    const char *name = symbol->may_be_shared ? string_of(symbolizer, frame->function.name) : NULL;
    return name && !text_equal(name, symbol->name) &&
           module_symbol_at(symbolizer->module, symbol->address, &(struct symbol){0}) &&
           module_has_alias(symbolizer->module, symbol->address, name);
}

static struct named_address name_address(struct symbolizer *symbolizer, struct arena *arena,
                                         uint64_t address)
{
    static const struct symbol_span unread;
    struct table_frame frames[MAX_CALL_DEPTH];
    size_t count = frames_at(symbolizer, address, frames);
    bool needs_symbol = !symbolizer->options.spares_symbols || !frames[count - 1].function.name;
    const struct symbol_span *symbol = needs_symbol ? symbol_at(symbolizer, address) : &unread;
    // A table has one function and one line for an address, and of merged ones they may not match.
    if (symbol->may_be_shared && symbolizer->options.names == NAMES_PLAIN)
        return named_by_shared_place(must(module_place(symbolizer->module, address)));
    source_calls calls = {.items = must(arena_array(arena, struct source_call, count)),
                          .count = count,
                          .capacity = count};
    for (size_t i = 0; i < count; i++)
        calls.items[i] = call_of(symbolizer, &frames[i]);
    bool takes_symbol = symbol_is_better(symbolizer, arena, address, symbol->name, &calls) &&
                        !is_twins_symbol(symbolizer, symbol, &frames[count - 1]);
    if (takes_symbol) {
        calls.items[--count].function = symbol->name;
        spellings_request(&symbolizer->spellings, &calls.items[count].function);
    }
    for (size_t i = 0; i < count; i++)
        if (frames[i].function.name && calls.items[i].function &&
            !has_plain_name(symbolizer, &frames[i]))
            spellings_request(&symbolizer->spellings, &calls.items[i].function);
    return (struct named_address){
        .calls = calls.items, .call_count = calls.count, .symbol_address = symbol->address};
}

static void scan_for_lookups(struct symbolizer *symbolizer, struct arena *scratch,
                             const struct lookup *lookups, size_t count)
{
    uint64_t *addresses = must(arena_array(scratch, uint64_t, count));
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || lookups[i].address != lookups[i - 1].address)
            addresses[distinct++] = lookups[i].address - symbolizer->module->debug_bias;
    must(sort_by_key(addresses, distinct, sizeof *addresses)); // the bias may wrap some round
    unit_scan_addresses(&symbolizer->scan, addresses, distinct);
}

// The lookups are in order, so that neighbours share their pages and their symbol.
static void answer_lookups(struct symbolizer *symbolizer, struct arena *arena,
                           const struct lookup *lookups, size_t count,
                           struct named_address *answers)
{
    symbolizer->symbol = (struct symbol_span){0};
    for (size_t i = 0; i < count; i++) {
        enum { AHEAD = 16 }; // the answers are written all over their array
        __builtin_prefetch(&answers[lookups[min_u64(i + AHEAD, count - 1)].number], true);
        uint64_t address = lookups[i].address;
        if (i == 0 || address != lookups[i - 1].address)
            answers[lookups[i].number] = name_address(symbolizer, arena, address);
        else
            answers[lookups[i].number] = answers[lookups[i - 1].number];
    }
    spellings_settle(&symbolizer->spellings);
}

static void seek_cache(struct symbolizer *symbolizer)
{
    const struct symbolizer_options *options = &symbolizer->options;
    struct module *module = symbolizer->module;
    if (symbolizer->sought_cache || !module_dwarf(module))
        return;
    symbolizer->sought_cache = true;
    if (options->no_cache || cache_is_off())
        return;
    symbolizer->index = options->names == NAMES_SHORT ? NULL : index_open(module);
    if (!symbolizer->index)
        symbolizer->kept = kept_answers_open(module, options);
    else if (options->names == NAMES_PLAIN && module_code_merging(module) != MERGING_NONE)
        index_lend_checkpoints(module); // merged functions are read from the DWARF
}

// Answers the lookups that it can, and returns how many are left.
static size_t recall_answers(struct memo *kept, struct arena *arena, struct lookup *lookups,
                             size_t count, struct named_address *answers)
{
    size_t left = 0;
    for (size_t i = 0; i < count; i++)
        if (!kept_answers_find(kept, arena, lookups[i].address, &answers[lookups[i].number]))
            lookups[left++] = lookups[i];
    return left;
}

const struct named_address *symbolizer_name_all(struct symbolizer *symbolizer, struct arena *arena,
                                                const uint64_t *addresses, size_t count)
{
    struct named_address *answers = must(arena_array(arena, struct named_address, count));
    struct lookup *lookups = must(arena_array(arena, struct lookup, count));
    for (size_t i = 0; i < count; i++)
        lookups[i] = (struct lookup){addresses[i], i};
    must(sort_by_key(lookups, count, sizeof *lookups));

    seek_cache(symbolizer);
    if (symbolizer->index) {
        answer_lookups(symbolizer, arena, lookups, count, answers);
        if (!symbolizer->index->file.damaged)
            return answers;
        symbolizer->index = NULL;
    }
    struct memo *kept = count <= MAX_KEPT_ANSWERS ? symbolizer->kept : NULL;
    if (kept)
        count = recall_answers(kept, arena, lookups, count, answers);
    if (count && module_dwarf(symbolizer->module))
        scan_for_lookups(symbolizer, arena, lookups, count);
    answer_lookups(symbolizer, arena, lookups, count, answers);
    for (size_t i = 0; kept && i < count; i++)
        kept_answers_add(kept, lookups[i].address, &answers[lookups[i].number]);
    return answers;
}

// A kept answer would hide that it is partial, or that a .dwo file has changed.
void symbolizer_keep_answers(struct symbolizer *symbolizer)
{
    if (symbolizer && symbolizer->kept && !symbolizer_problem(symbolizer) &&
        !symbolizer->scan.has_read_dwo_files)
        memo_save(symbolizer->kept);
}

const struct message *symbolizer_problem(struct symbolizer *symbolizer)
{
    struct module *module = symbolizer->module;
    const struct dwarf *dwarf = module->dwarf;
    if (dwarf && dwarf->missing_file)
        return MESSAGE(module->arena, "symbolizer-needs-file",
                       "the debug info of {file} needs {needed:file}, which was not found",
                       module->path, dwarf->missing_file);
    if (dwarf && dwarf->damage)
        return MESSAGE(module->arena, "symbolizer-debug-info-damaged",
                       "the debug info of {file} is damaged: {damage:message}", module->path,
                       dwarf->damage);
    return module->debug_file_problem;
}
