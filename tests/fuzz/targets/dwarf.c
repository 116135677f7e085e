// DWARF's units, lines, ranges and scopes, through both of their readers: a report's, which takes
// one address at a time, and the symbolizer's. And what the cache saves of them.
#include "engine/dwarf/expression.h"
#include "engine/dwarf/scope.h"
#include "engine/elf/inflate.h"
#include "engine/module/place.h"
#include "fuzz/files.h"
#include "fuzz/target.h"
#include "tool/support/must.h"
#include "tool/target/symbols/index.h"
#include "tool/target/symbols/kept_answers.h"
#include "tool/target/symbols/symbolizer.h"

// Each returns whether any address has a line.
static bool name_in_batch(struct arena *arena, struct symbolizer *symbolizer)
{
    uint64_t addresses[SAMPLE_COUNT];
    sample_addresses(symbolizer_module(symbolizer)->file, addresses);
    const struct named_address *named =
        symbolizer_name_all(symbolizer, arena, addresses, SAMPLE_COUNT);
    bool has_line = false;
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        use_text(named[i].shared ? named[i].shared->merged_with : NULL);
        for (size_t j = 0; j < named[i].call_count; j++) {
            const struct source_call *call = &named[i].calls[j];
            use_text(call->function);
            use_text(call->position.file);
            use_text(call->scope_count ? NULL : call->declared_file);
            has_line |= call->position.line;
        }
    }
    use_text(message_text(arena, symbolizer_problem(symbolizer)));
    return has_line;
}

static bool name_one_by_one(struct module *module)
{
    uint64_t addresses[SAMPLE_COUNT];
    sample_addresses(module->file, addresses);
    bool has_line = false;
    for (size_t i = 0; i < SAMPLE_COUNT; i += 3) {
        const struct place *place = must(module_place(module, addresses[i]));
        vector_for_each (call, &place->calls) {
            use_text(call->function);
            use_text(call->position.file);
            has_line |= call->position.line;
        }
    }
    if (module->dwarf)
        dwarf_find_definition(module->dwarf, "absent");
    return has_line;
}

static bool fetch_anything(struct expression_context *self, enum expression_input input,
                           uint64_t argument, uint64_t *out)
{
    *out = argument * 8;
    return argument != 3;
}

static size_t read_ones(struct memory *self, uint64_t address, void *out, size_t size)
{
    memset(out, 0xff, size);
    return address ? size : 0;
}

// Compilers use few of the operations, so a mutated unit would seldom come upon the rest.
static bool run_expression(struct module *module, struct bytes expression)
{
    struct dwarf *dwarf = module_dwarf(module);
    struct expression_context context = {fetch_anything, &(struct memory){read_ones},
                                         dwarf ? dwarf_next_unit(dwarf, NULL) : NULL, 0, 8};
    struct location location;
    expression_locate(&context, expression, &location);
    for (size_t i = 0; i < location.count; i++)
        use_bytes(location.pieces[i].bytes);
    context.unit = NULL;
    context.address_size = 4;
    expression_evaluate(&context, expression, &(uint64_t){1}, &(uint64_t){0});
    return location.count;
}

bool fuzz_dwarf(const struct input *input, const char *subject)
{
    struct symbolizer_options options = {
        .names = input_choice(input, 0, NAMES_SHORT + 1), .no_cache = true, .threads = 1};
    struct symbolizer *symbolizer = symbolizer_open(input->arena, subject, &options, NULL);
    if (!symbolizer)
        return false;
    if (files_bytes("expression").size)
        return run_expression(symbolizer_module(symbolizer), files_bytes("expression"));
    return input_choice(input, 1, 2) ? name_in_batch(input->arena, symbolizer)
                                     : name_one_by_one(symbolizer_module(symbolizer));
}

// Gives a payload the checksums that let it be believed.
static struct bytes with_checksums(struct arena *arena, struct bytes payload)
{
    uint64_t size = payload.size, pages = align_up(size, CHECKED_PAGE) / CHECKED_PAGE;
    size_t whole = pages * (CHECKED_PAGE + sizeof(uint32_t)) + sizeof size;
    uint8_t *file = memcpy(must(arena_alloc(arena, whole)), payload.data, size);
    uint32_t *checksums = (uint32_t *)(file + pages * CHECKED_PAGE);
    for (size_t i = 0; i < pages; i++)
        checksums[i] = checksum_crc32((struct bytes){file + i * CHECKED_PAGE, CHECKED_PAGE});
    memcpy(checksums + pages, &size, sizeof size);
    return (struct bytes){file, whole};
}

bool fuzz_index(const struct input *input, const char *subject)
{
    vector_for_each (part, &input->parts)
        if (part_detail(part, "payload"))
            files_add(part_detail(part, "payload"), with_checksums(input->arena, part->bytes));
    struct symbolizer_options options = {.names = input_choice(input, 0, NAMES_SHORT),
                                         .threads = 1};
    struct symbolizer *symbolizer = symbolizer_open(input->arena, subject, &options, NULL);
    struct index *index = symbolizer ? index_open(symbolizer_module(symbolizer)) : NULL;
    if (!index)
        return false;
    index_lend_checkpoints(symbolizer_module(symbolizer));
    return name_in_batch(input->arena, symbolizer) && index_is_sound(index);
}

bool fuzz_memo(const struct input *input, const char *subject)
{
    enum { KEYS = 8, TRAILER_SIZE = 16 };
    struct module module = {.arena = input->arena, .build_id = {(const uint8_t *)"\xab", 1}};
    struct bytes payload = input_bytes(input, "payload");
    if (payload.size < TRAILER_SIZE)
        return false;
    // Its trailer begins with a hash of this very program.
    uint8_t *mended = must(arena_copy(input->arena, payload.data, payload.size));
    struct memo *memo = must(memo_open(&module, "any", NULL, 0));
    memcpy(mended + payload.size - TRAILER_SIZE, &memo->sources, sizeof memo->sources);
    files_add("ab-any.memo", with_checksums(input->arena, (struct bytes){mended, payload.size}));

    memo = must(memo_open(&module, "any", NULL, 0));
    size_t found = 0;
    for (uint64_t key = 0; key < KEYS; key++) {
        use_bytes(memo_find(memo, key));
        struct named_address answer;
        if (!kept_answers_find(memo, input->arena, key, &answer))
            continue;
        found++;
        for (size_t i = 0; i < answer.call_count; i++) {
            use_text(answer.calls[i].function);
            use_text(answer.calls[i].position.file);
            use_text(answer.calls[i].declared_file);
        }
        kept_answers_add(memo, key, &answer);
        require(!memo->added.count, "SUMMARY: a memo would be written again for what it has");
    }
    return found == KEYS;
}
