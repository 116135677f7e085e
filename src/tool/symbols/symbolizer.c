#include "tool/symbols/symbolizer.h"

#include "engine/module/place.h"
#include "tool/support/must.h"

struct symbolizer {
    struct symbolizer_options options;
    struct module *module;
};

struct symbolizer *symbolizer_open(struct arena *arena, const char *path,
                                   const struct symbolizer_options *options, struct error *err)
{
    struct symbolizer *symbolizer = must(arena_new(arena, struct symbolizer));
    symbolizer->options = *options;
    symbolizer->module = module_open(arena, &symbolizer->options.search, path, err);
    return symbolizer->module ? symbolizer : NULL;
}

struct module *symbolizer_module(struct symbolizer *symbolizer)
{
    return symbolizer->module;
}

const struct named_address *symbolizer_name_all(struct symbolizer *symbolizer, struct arena *arena,
                                                const uint64_t *addresses, size_t count)
{
    struct named_address *answers = must(arena_array(arena, struct named_address, count));
    for (size_t i = 0; i < count; i++) {
        const struct place *place = must(module_place(symbolizer->module, addresses[i]));
        struct named_call *calls = must(arena_array(arena, struct named_call, place->calls.count));
        for (size_t k = 0; k < place->calls.count; k++)
            calls[k] = (struct named_call){place->calls.items[k].function,
                                           place->calls.items[k].position};
        struct symbol symbol = {0};
        module_symbol_at(symbolizer->module, addresses[i], &symbol);
        answers[i] = (struct named_address){calls, place->calls.count, symbol.name, symbol.address};
    }
    return answers;
}

const char *symbolizer_problem(struct symbolizer *symbolizer)
{
    return symbolizer->module->dwarf ? symbolizer->module->dwarf->damage : NULL;
}
