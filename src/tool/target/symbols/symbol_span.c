#include "tool/target/symbols/symbol_span.h"

struct symbol_span symbol_span_at(struct module *module, uint64_t address)
{
    struct symbol symbol;
    struct symbol_span span = {.end = UINT64_MAX};
    if (module_symbol_at(module, address, &symbol))
        span = (struct symbol_span){.end = symbol.address + symbol.size,
                                    .address = symbol.address,
                                    .name = symbol.name,
                                    .may_be_shared = module_may_share_code(module, symbol.address)};
    const range_table *symbols = &module->symbols.by_address;
    size_t next = count_keys_up_to(symbols->items, symbols->count, sizeof *symbols->items,
                                   address - module->symbols_bias);
    if (next < symbols->count)
        span.end = min_u64(span.end, symbols->items[next].start + module->symbols_bias);
    if (span.end <= address) // a bias has wrapped it round
        span.end = UINT64_MAX;
    return span;
}
