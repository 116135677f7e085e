#include "unit.h"

#include "engine/base/text.h"
#include "tool/target/decode/isa_sweep.h"

static void an_instruction_names_its_extension(void **state)
{
    const struct {
        const char *assembly;
        struct bytes code;
        const char *extension;
        isa_set needs;
    } cases[] = {
        {"addps", BYTES("\x0f\x58\xc1"), NULL, 0},
        {"ud2", BYTES("\x0f\x0b"), NULL, 0},
        {"endbr64", BYTES("\xf3\x0f\x1e\xfa"), NULL, 0},
        {"prefetchw", BYTES("\x0f\x0d\x08"), NULL, 0},
        {"cut short", BYTES("\xc5\xfd"), NULL, 0},
        {"popcnt", BYTES("\xf3\x0f\xb8\xc1"), "POPCNT", ISA(POPCNT)},
        {"pmulld", BYTES("\x66\x0f\x38\x40\xc1"), "SSE4.1", ISA(SSE41)},
        {"crc32", BYTES("\xf2\x0f\x38\xf1\xc1"), "SSE4.2", ISA(SSE42)},
        {"tzcnt", BYTES("\xf3\x0f\xbc\xc1"), "BMI1", 0},
        {"vpaddd ymm", BYTES("\xc5\xfd\xfe\xc1"), "AVX2", ISA(AVX2)},
        {"vpaddd zmm", BYTES("\x62\xf1\x7d\x48\xfe\xc1"), "AVX-512F", ISA(AVX512F)},
        {"vpmullq ymm", BYTES("\x62\xf2\xfd\x28\x40\xc1"), "AVX-512DQ",
         ISA(AVX512F) | ISA(AVX512DQ) | ISA(AVX512VL)},
        {"xtest", BYTES("\x0f\x01\xd6"), "RTM", 0},
    };
    if (!isa_can_sweep())
        skip();
    SCRATCH_ARENA(arena);
    struct isa_sweeper *sweeper = isa_sweeper_new(&arena, 8);
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *extension = isa_extension_needed(cases[i].code, 8);
        struct isa_instruction in;
        isa_sweep(sweeper, cases[i].code, 0, &in);
        if (in.needs != cases[i].needs ||
            (extension != cases[i].extension && !text_equal(extension, cases[i].extension)))
            fail_msg("%s", cases[i].assembly);
    }
}

static void operands_become_addresses(void **state)
{
    if (!isa_can_sweep())
        skip();
    SCRATCH_ARENA(arena);
    struct isa_sweeper *sweeper = isa_sweeper_new(&arena, 8);
    struct isa_instruction in;
    isa_sweep(sweeper, BYTES("\x74\xfe"), 0x1000, &in); // je to itself
    assert_true(in.flow == FLOW_BRANCH && in.target == 0x1000);
    isa_sweep(sweeper, BYTES("\xc7\x05\x10\0\0\0\x2a\0\0\0"), 0x1000, &in); // movl $42,0x10(%rip)
    assert_true(in.access == ACCESS_WRITE && in.memory == 0x101a && in.constant == 42);
}

// What the trie has learnt must never change an answer.
static void a_practised_sweeper_agrees_with_a_new_one(void **state)
{
    static const uint8_t common[] = {0x0f, 0x48, 0x66, 0xf3, 0xc5, 0xc4, 0x62, 0x8b, 0x05, 0x24};
    for (unsigned word_size = 4; word_size <= 8; word_size += 4) {
        SCRATCH_ARENA(arena);
        struct isa_sweeper *practised = isa_sweeper_new(&arena, word_size);
        uint64_t seed = word_size;
        for (int round = 0; round < 200000; round++) {
            uint8_t bytes[15];
            for (size_t i = 0; i < sizeof bytes; i++) {
                uint64_t random = next_random(&seed);
                bytes[i] =
                    random & 0x300 ? common[(random >> 16) % sizeof common] : (uint8_t)random;
            }
            struct bytes code = {bytes, 1 + next_random(&seed) % sizeof bytes};
            struct isa_instruction learnt, fresh;
            isa_sweep(practised, code, 0x1000, &learnt);
            if (round % 100)
                continue;
            SCRATCH_ARENA(once);
            isa_sweep(isa_sweeper_new(&once, word_size), code, 0x1000, &fresh);
            assert_memory_equal(&learnt, &fresh, sizeof fresh);
        }
    }
}

static void levels_follow_their_features(void **state)
{
    assert_int_equal(isa_level_reached(ISA_V4 & ~ISA(MOVBE)), 2);
    assert_int_equal(isa_level_reached(0), 1);
    assert_int_equal(isa_level_touched(ISA(LZCNT) | ISA(AES)), 3);
    assert_int_equal(isa_level_touched(ISA(AES)), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_instruction_names_its_extension),
        cmocka_unit_test(operands_become_addresses),
        cmocka_unit_test(a_practised_sweeper_agrees_with_a_new_one),
        cmocka_unit_test(levels_follow_their_features),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
