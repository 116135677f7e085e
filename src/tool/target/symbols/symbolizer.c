#include "tool/target/symbols/symbolizer.h"

#include "engine/base/writer.h"
#include "engine/module/go.h"
#include "engine/module/place.h"
#include "tool/support/must.h"
#include "tool/target/symbols/cache.h"
#include "tool/target/symbols/index.h"
#include "tool/target/symbols/spelling.h"
#include "tool/target/symbols/survey.h"

struct symbolizer {
    struct symbolizer_options options;
    struct module *module;
    struct index *index; // NULL when the survey answers
    bool sought_index;
    struct survey survey;
    size_t chart_hint;
    struct spellings spellings;
};

struct question {
    uint64_t address, number;
};

struct symbolizer *symbolizer_open(struct arena *arena, const char *path,
                                   const struct symbolizer_options *options, struct error *err)
{
    struct symbolizer *symbolizer = must(arena_new(arena, struct symbolizer));
    symbolizer->options = *options;
    struct module *module = module_open(arena, &symbolizer->options.search, path, err);
    if (module && module->file->type == ET_REL) {
        error_set(err, "%s is an object file, whose addresses are not settled; link it first",
                  path);
        return NULL;
    }
    enum name_style style = options->names;
    symbolizer->module = module;
    symbolizer->survey =
        (struct survey){module, {style == NAMES_SHORT, style == NAMES_PLAIN}, options->threads};
    symbolizer->spellings = (struct spellings){arena, style, survey_thread_count(options->threads)};
    return module ? symbolizer : NULL;
}

struct module *symbolizer_module(struct symbolizer *symbolizer)
{
    return symbolizer->module;
}

static const char *string_of(struct symbolizer *symbolizer, uint32_t number)
{
    return symbolizer->index ? index_string(symbolizer->index, number)
                             : string_pool_text(&symbolizer->survey.strings, number);
}

// Returns whether the name is still as the linker has it.
static bool name_frame(struct symbolizer *symbolizer, const struct chart_frame *frame,
                       struct named_call *out)
{
    const struct chart_function *function = &frame->function;
    bool is_plain = symbolizer->options.names == NAMES_PLAIN && function->plain_name;
    *out = (struct named_call){
        .function = string_of(symbolizer, is_plain ? function->plain_name : function->name),
        .position = {string_of(symbolizer, frame->position.file), frame->position.line,
                     frame->position.column, frame->position.discriminator},
        .declared_file = string_of(symbolizer, function->file),
        .declared_line = function->line,
    };
    return !is_plain;
}

static size_t frames_at(struct symbolizer *symbolizer, uint64_t address,
                        struct chart_frame out[MAX_CALL_DEPTH])
{
    struct index *index = symbolizer->index;
    address -= symbolizer->module->debug_bias;
    const struct chart *chart =
        index ? index_chart_at(index, address) : survey_chart_at(&symbolizer->survey, address);
    struct checked_file *file = index ? &index->file : NULL;
    size_t count = chart ? chart_frames_at(chart, file, address, &symbolizer->chart_hint, out) : 0;
    if (count == 0)
        out[count++] = (struct chart_frame){0};
    return count;
}

// Go's own table outlasts stripping.
static bool name_by_go_table(struct module *module, struct arena *arena, uint64_t address,
                             struct named_address *out)
{
    const struct place *place =
        !module->dwarf && go_table_of(module) ? must(module_place(module, address)) : NULL;
    if (!place)
        return false;
    struct named_call *calls = must(arena_array(arena, struct named_call, place->calls.count));
    for (size_t i = 0; i < place->calls.count; i++)
        calls[i] =
            (struct named_call){place->calls.items[i].function, place->calls.items[i].position};
    out->calls = calls;
    out->call_count = place->calls.count;
    return true;
}

// Crystal's debug info has the bare method, and only its symbol has the type.
static bool symbol_is_better(const struct symbolizer_options *options, const char *symbol,
                             const char *name)
{
    return symbol && (options->prefers_symbols || !name ||
                      (options->names == NAMES_PLAIN && symbol[0] == '*'));
}

static void name_address(struct symbolizer *symbolizer, struct arena *arena, uint64_t address,
                         const struct symbol_span *symbol, struct named_address *out)
{
    *out = (struct named_address){.symbol = symbol->name, .symbol_address = symbol->address};
    if (name_by_go_table(symbolizer->module, arena, address, out))
        return;
    struct chart_frame frames[MAX_CALL_DEPTH];
    size_t count = out->call_count = frames_at(symbolizer, address, frames);
    struct named_call *calls = must(arena_array(arena, struct named_call, count));
    for (size_t i = 0; i < count; i++) {
        bool needs_spelling = name_frame(symbolizer, &frames[i], &calls[i]);
        if (i + 1 == count &&
            symbol_is_better(&symbolizer->options, symbol->name, calls[i].function)) {
            calls[i].function = symbol->name;
            needs_spelling = true;
        }
        if (needs_spelling && calls[i].function)
            spellings_request(&symbolizer->spellings, &calls[i].function);
    }
    out->calls = calls;
}

static void survey_questions(struct symbolizer *symbolizer, struct arena *scratch,
                             const struct question *questions, size_t count)
{
    uint64_t *addresses = must(arena_array(scratch, uint64_t, count));
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || questions[i].address != questions[i - 1].address)
            addresses[distinct++] = questions[i].address - symbolizer->module->debug_bias;
    must(sort_by_key(addresses, distinct, sizeof *addresses)); // the bias may wrap some round
    survey_addresses(&symbolizer->survey, addresses, distinct);
}

// The questions are in order, so that neighbours share their pages and their symbol.
static void answer_questions(struct symbolizer *symbolizer, struct arena *arena,
                             const struct question *questions, size_t count,
                             struct named_address *answers)
{
    struct symbol_span symbol = {0};
    for (size_t i = 0; i < count; i++) {
        enum { AHEAD = 16 }; // the answers are written all over their array
        __builtin_prefetch(&answers[questions[min_u64(i + AHEAD, count - 1)].number], true);
        uint64_t address = questions[i].address;
        if (address >= symbol.end)
            symbol = symbolizer->index ? index_symbol_at(symbolizer->index, address)
                                       : symbol_span_at(symbolizer->module, address);
        if (i == 0 || address != questions[i - 1].address)
            name_address(symbolizer, arena, address, &symbol, &answers[questions[i].number]);
        else
            answers[questions[i].number] = answers[questions[i - 1].number];
    }
    spellings_settle(&symbolizer->spellings);
}

static void seek_index(struct symbolizer *symbolizer)
{
    const struct symbolizer_options *options = &symbolizer->options;
    if (!symbolizer->sought_index && !options->no_cache && !cache_is_off() &&
        options->names != NAMES_SHORT)
        symbolizer->index = index_open(symbolizer->module);
    symbolizer->sought_index = true;
}

const struct named_address *symbolizer_name_all(struct symbolizer *symbolizer, struct arena *arena,
                                                const uint64_t *addresses, size_t count)
{
    struct named_address *answers = must(arena_array(arena, struct named_address, count));
    struct question *questions = must(arena_array(arena, struct question, count));
    for (size_t i = 0; i < count; i++)
        questions[i] = (struct question){addresses[i], i};
    must(sort_by_key(questions, count, sizeof *questions));

    seek_index(symbolizer);
    if (symbolizer->index) {
        answer_questions(symbolizer, arena, questions, count, answers);
        if (!symbolizer->index->file.damaged)
            return answers;
        symbolizer->index = NULL;
    }
    if (module_dwarf(symbolizer->module))
        survey_questions(symbolizer, arena, questions, count);
    answer_questions(symbolizer, arena, questions, count, answers);
    return answers;
}

const char *symbolizer_problem(struct symbolizer *symbolizer)
{
    struct module *module = symbolizer->module;
    const struct dwarf *dwarf = module->dwarf;
    if (dwarf && dwarf->missing_file)
        return arena_printf(module->arena, "the debug info of %s needs %s, which was not found",
                            module->path, dwarf->missing_file);
    if (dwarf && dwarf->damage)
        return arena_printf(module->arena, "the debug info of %s is damaged: %s", module->path,
                            OLD_WORDS(dwarf->damage));
    return OLD_WORDS(module->debug_file_problem);
}
