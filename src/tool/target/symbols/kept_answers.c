#include "tool/target/symbols/kept_answers.h"

#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/target/symbols/address_table.h"

enum { SMALLEST_INFO = 1 << 20 }; // less is read as fast as it is kept

struct memo *kept_answers_open(struct module *module, const struct symbolizer_options *options)
{
    struct dwarf *dwarf = module->dwarf;
    if (dwarf->sections[DEBUG_INFO].whole.size < SMALLEST_INFO)
        return NULL;
    const struct dwarf *supplement = dwarf_supplement(dwarf), *package = dwarf_package(dwarf);
    const struct elf *files[] = {module->file, module->debug_file,
                                 supplement ? supplement->elf : NULL,
                                 package ? package->elf : NULL};
    const char *kind = arena_printf(module->arena, "names%d%d%d", options->names,
                                    options->prefers_symbols, options->spares_symbols);
    return memo_open(module, kind, files, COUNT(files));
}

// An answer is its symbol's address and its count of calls. A call is four numbers and three
// strings, each after a byte that says whether it is there.
static const char *take_string(struct cursor *c)
{
    return cursor_u8(c) ? cursor_string(c) : NULL;
}

static void put_string(struct writer *out, const char *text)
{
    writer_put(out, text ? "\1" : "\0", 1);
    if (text)
        writer_put(out, text, strlen(text) + 1);
}

bool kept_answers_find(struct memo *memo, struct arena *arena, uint64_t address,
                       struct named_address *out)
{
    struct cursor c = cursor_over(memo_find(memo, address));
    uint64_t symbol_address = cursor_u64(&c), count = cursor_u64(&c);
    if (count == 0 || count > MAX_CALL_DEPTH)
        return false;
    struct source_call *calls = must(arena_array(arena, struct source_call, count));
    for (struct source_call *call = calls; call < calls + count; call++) {
        call->position.line = cursor_u32(&c);
        call->position.column = cursor_u32(&c);
        call->position.discriminator = cursor_u32(&c);
        call->declared_line = cursor_u32(&c);
        call->function = take_string(&c);
        call->position.file = take_string(&c);
        call->declared_file = take_string(&c);
    }
    *out = (struct named_address){
        .calls = calls, .call_count = count, .symbol_address = symbol_address};
    return !c.failed;
}

void kept_answers_add(struct memo *memo, uint64_t address, const struct named_address *answer)
{
    if (answer->shared || memo->added.count >= MAX_KEPT_ANSWERS)
        return; // its caller may ask more of a shared place
    struct writer out = writer_to_arena(memo->arena);
    uint64_t head[] = {answer->symbol_address, answer->call_count};
    writer_put(&out, (const char *)head, sizeof head);
    for (size_t i = 0; i < answer->call_count; i++) {
        const struct source_call *call = &answer->calls[i];
        uint32_t numbers[] = {call->position.line, call->position.column,
                              call->position.discriminator, call->declared_line};
        writer_put(&out, (const char *)numbers, sizeof numbers);
        put_string(&out, call->function);
        put_string(&out, call->position.file);
        put_string(&out, call->declared_file);
    }
    if (!out.error)
        memo_add(memo, address, (struct bytes){(const uint8_t *)out.data, out.length});
}
