// This program's own file is the specimen, so the tests hold on every host architecture.
#include "engine/base/text.h"
#include "engine/module/names.h"
#include "engine/module/place.h"
#include "unit.h"

#include <zlib.h>

static const struct file_search nowhere_else;

static void symbols_get_their_plain_names(void **state)
{
    static const char *const cases[][2] = {
        {"check.cold", "check"},
        {"parse.constprop.0.isra.0", "parse"},
        {"main.part", "main.part"}, // a Go function, not a split-off part
        {"__GI_raise", "raise"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"_ZN4bank6Ledger8withdrawEi.cold", "bank::Ledger::withdraw"},
        {"_Z3maxIiET_S0_S0_", "max<int>"},
        {"_ZN5crash6engine5prime17h0123456789abcdefE", "crash::engine::prime"},
        {"_RNvNtCs1234_5crash6engine5start.llvm.42", "crash::engine::start"},
        {"__solver_MOD_step", "solver::step"},
        {"*Account#credit<Int32, String>:Int32", "Account#credit"},
        {"*Array(Int32)@Indexable(T)#size:Int32", "Indexable(T)#size"},
        {"*IO#<<<String>:IO", "IO#<<"},
        {"*Crystal::main<Int32, Pointer(Pointer(UInt8))>:Int32", "Crystal::main"},
        {"_Znonsense", "_Znonsense"},
    };
    SCRATCH_ARENA(arena);
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(name_of_symbol(&arena, cases[i][0]), cases[i][1]);
}

static __attribute__((noinline)) uint64_t caller_address(void)
{
    __asm__ volatile("");
    return (uint64_t)__builtin_return_address(0);
}

static inline __attribute__((always_inline)) uint64_t inlined_call(unsigned *line)
{
    return (*line = __LINE__), caller_address() - 1;
}

static uint64_t own_bias(struct module *module)
{
    struct symbol known;
    assert_true(module_symbol_named(module, "module_open", &known));
    return (uint64_t)module_open - known.address;
}

static void an_address_has_its_inlined_calls_and_rules(void **state)
{
    SCRATCH_ARENA(arena);
    struct module *module = module_open(&arena, &nowhere_else, "/proc/self/exe", NULL);
    assert_non_null(module);
    unsigned inner_line, outer_line = __LINE__ + 1;
    uint64_t address = inlined_call(&inner_line) - own_bias(module), bias;

    const struct place *place = module_place(module, address);
    assert_int_equal(place->calls.count, 2);
    assert_string_equal(place->calls.items[0].function, "inlined_call");
    assert_int_equal(place->calls.items[0].position.line, inner_line);
    assert_string_equal(place->calls.items[1].function, __func__);
    assert_int_equal(place->calls.items[1].position.line, outer_line);
    assert_true(text_ends_with(place->calls.items[1].position.file, "/test_module.c"));

    struct cfi_row row;
    assert_true(module_cfi_row(module, address, &row, &bias));
    assert_int_equal(row.function_start, place->entry);
    assert_int_equal(row.registers[row.return_register].kind, RULE_AT_OFFSET);
}

// Under the sanitizers, any read outside the file fails this test.
static void damage_is_noticed_and_survived(void **state)
{
    static const char *const victims[] = {".debug_info",    ".debug_abbrev",   ".debug_line",
                                          ".debug_aranges", ".debug_rnglists", ".eh_frame",
                                          ".eh_frame_hdr"};
    SCRATCH_ARENA(arena);
    struct module *sound = module_open(&arena, &nowhere_else, "/proc/self/exe", NULL);
    assert_non_null(sound);
    unsigned line, noticed = 0;
    uint64_t address = inlined_call(&line) - own_bias(sound), seed = 5, bias;
    struct bytes original = sound->file->bytes;
    uint8_t *copy = arena_copy(&arena, original.data, original.size);
    for (int trial = 0; trial < 350; trial++) {
        const struct elf_section *victim =
            elf_find_section(sound->file, victims[trial % COUNT(victims)]);
        size_t span = victim ? min_u64(victim->size, 4096) : 0;
        for (int i = 0; span && i < 24; i++)
            copy[victim->offset + next_random(&seed) % span] = (uint8_t)next_random(&seed);

        SCRATCH_ARENA(scratch);
        struct module module = {.arena = &scratch, .search = &nowhere_else, .path = "damaged"};
        struct elf *file =
            elf_parse(&scratch, (struct bytes){copy, original.size}, "damaged", NULL);
        assert_true(module_offer_file(&module, file, NULL));
        assert_non_null(module_place(&module, address));
        module_cfi_row(&module, address, &(struct cfi_row){0}, &bias);
        noticed += module.dwarf->damage != NULL;
        if (span)
            memcpy(copy + victim->offset, original.data + victim->offset, span);
    }
    assert_in_range(noticed, 20, 350);
}

static void a_compressed_section_reads_the_same_in_any_order(void **state)
{
    enum { SIZE = 3 << 20 };
    SCRATCH_ARENA(arena);
    uint64_t seed = 6;
    uint8_t *plain = arena_alloc(&arena, SIZE), *stored = arena_alloc(&arena, SIZE);
    for (size_t i = 0; i < SIZE; i++)
        plain[i] = i % 61 && i > 30000 ? plain[i - 30000] : (uint8_t)next_random(&seed);
    Elf64_Chdr header = {.ch_type = ELFCOMPRESS_ZLIB, .ch_size = SIZE};
    uLongf size = SIZE - sizeof header;
    memcpy(stored, &header, sizeof header);
    assert_int_equal(compress2(stored + sizeof header, &size, plain, SIZE, 1), Z_OK);
    struct elf_section section = {".debug_info", SHT_PROGBITS, .flags = SHF_COMPRESSED,
                                  .size = sizeof header + size};
    struct elf elf = {{stored, SIZE}, .word_size = 8, .sections = &section, .section_count = 1};

    struct content content = content_of_section(&arena, &elf, ".debug_info");
    for (int i = 0; i < 60; i++) {
        uint64_t offset = i ? next_random(&seed) % SIZE : SIZE - 10,
                 wanted = next_random(&seed) % 70000;
        assert_true(bytes_equal(content_load(&content, offset, wanted),
                                bytes_clip((struct bytes){plain, SIZE}, offset, wanted)));
    }

    section.size /= 2;
    content = content_of_section(&arena, &elf, ".debug_info");
    assert_int_equal(content_load(&content, SIZE - 100, 100).size, 0);
    assert_true(content.damaged);
    assert_true(bytes_equal(content_load(&content, 0, 100), (struct bytes){plain, 100}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_get_their_plain_names),
        cmocka_unit_test(an_address_has_its_inlined_calls_and_rules),
        cmocka_unit_test(damage_is_noticed_and_survived),
        cmocka_unit_test(a_compressed_section_reads_the_same_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
