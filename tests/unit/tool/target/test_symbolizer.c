#include "unit.h"

#include "engine/base/text.h"
#include "engine/module/names.h"
#include "tool/target/symbols/owners.h"
#include "tool/target/symbols/symbolizer.h"

static uint64_t lowest_claim(const range_table *claims, uint64_t address)
{
    uint64_t lowest = UINT64_MAX;
    vector_for_each (claim, claims)
        if (address >= claim->start && address < claim->end)
            lowest = min_u64(lowest, claim->value);
    return lowest;
}

static void each_address_goes_to_its_lowest_claim(void **state)
{
    enum { LIMIT = 100 };
    for (uint64_t trial = 0; trial < 300; trial++) {
        SCRATCH_ARENA(arena);
        range_table claims = {0};
        uint64_t seed = trial;
        for (uint64_t i = 0; i < trial % 30; i++) {
            uint64_t start = next_random(&seed) % LIMIT, size = next_random(&seed) % 20;
            range_table_add(&arena, &claims, start, start + size, next_random(&seed) % 8);
        }
        range_table_seal(&claims);
        owner_table owners = owners_from_claims(&arena, &claims, LIMIT);
        for (uint64_t address = 0; address < LIMIT + 20; address++) {
            const struct owner *owner = owner_of(owners.items, owners.count, address);
            assert_int_equal(owner ? owner->value : UINT64_MAX,
                             address < LIMIT ? lowest_claim(&claims, address) : UINT64_MAX);
        }
    }
}

static void names_are_demangled_with_their_parameters(void **state)
{
    static const char *const cases[][2] = {
        {"_ZNK2ns4Tree5visitEi", "ns::Tree::visit(int) const"},
        {"_Z1fv.cold", "f() [clone .cold]"},
        {"_ZdlPv@@GLIBCXX_3.4", "operator delete(void*)@@GLIBCXX_3.4"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_RNvCs1234_5crate4main", "crate::main"},
        {"_Znonsense", "_Znonsense"},
        {"main", "main"},
    };
    SCRATCH_ARENA(arena);
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(name_with_parameters(&arena, cases[i][0]), cases[i][1]);
}

static bool same_text(const char *a, const char *b)
{
    return a == b || text_equal(a, b);
}

static void a_batch_agrees_with_a_report(void **state)
{
    enum { SAMPLE = 2000 };
    SCRATCH_ARENA(arena);
    struct symbolizer *symbolizer =
        symbolizer_open(&arena, "/lib/x86_64-linux-gnu/libc.so.6",
                        &(struct symbolizer_options){.no_cache = true, .threads = 3}, NULL);
    assert_non_null(symbolizer);
    struct module *module = symbolizer_module(symbolizer);
    const struct elf_section *text = elf_find_section(module->file, ".text");
    uint64_t addresses[SAMPLE], seed = 1;
    for (size_t i = 0; i < SAMPLE; i++)
        addresses[i] = text->address + next_random(&seed) % text->size;

    const struct named_address *answers =
        symbolizer_name_all(symbolizer, &arena, addresses, SAMPLE);
    assert_non_null(module->dwarf);
    for (size_t i = 0; i < SAMPLE; i++) {
        const struct place *place = module_place(module, addresses[i]);
        assert_int_equal(answers[i].call_count, place->calls.count);
        for (size_t k = 0; k < place->calls.count; k++) {
            const struct source_call *call = &answers[i].calls[k];
            assert_true(same_text(call->function, place->calls.items[k].function));
            assert_true(same_text(call->position.file, place->calls.items[k].position.file));
            assert_int_equal(call->position.line, place->calls.items[k].position.line);
        }
    }
    assert_null(symbolizer_problem(symbolizer));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_address_goes_to_its_lowest_claim),
        cmocka_unit_test(names_are_demangled_with_their_parameters),
        cmocka_unit_test(a_batch_agrees_with_a_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
