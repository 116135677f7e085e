// What DWARF and the psABIs allow, or real code relies on, and our compilers do not write.
#include "engine/dwarf/cfi.h"
#include "engine/dwarf/lists.h"
#include "engine/unwind/space.h"
#include "unit.h"

#include <elf.h>

enum { FUNCTION = 0x1000, RBP = 6, RSP = 7 };

// A .debug_frame of one function, whose CFA begins as rsp + 8.
static bool row_after(struct arena *arena, uint8_t version, struct bytes instructions,
                      struct cfi_row *row)
{
    static const char head[] = "\x0c\0\0\0\xff\xff\xff\xff\x01\0\x01\x78\x10\x0c\x07\x08"
                               "LLLL\0\0\0\0\0\x10\0\0\0\0\0\0\x10\0\0\0\0\0\0\0";
    size_t size = sizeof head - 1 + instructions.size;
    uint8_t *section = arena_alloc(arena, size);
    memcpy(mempcpy(section, head, sizeof head - 1), instructions.data, instructions.size);
    memcpy(section + 16, &(uint32_t){(uint32_t)size - 20}, 4);
    section[8] = version;
    struct cfi_table table = {arena, {section, size}, .code_end = UINT64_MAX, .word_size = 8};
    return cfi_find_row(&table, FUNCTION, row);
}

static void call_frame_instructions(void **state)
{
    const struct {
        const char *name;
        struct bytes instructions;
        unsigned cfa_register;
        int64_t cfa_offset;
    } cases[] = {
        {"a register after an expression", BYTES("\x0e\x38\x0f\x02\x77\0\x0d\x06"), RBP, 0x38},
        {"an offset after an expression", BYTES("\x0f\x02\x76\0\x0e\x10"), RSP, 0x10},
        {"a return address signed with the pc", BYTES("\x2c\x0e\x20"), RSP, 0x20},
    };
    SCRATCH_ARENA(arena);
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct cfi_row row;
        if (!row_after(&arena, 1, cases[i].instructions, &row) || row.cfa.kind != RULE_IS_OFFSET ||
            row.cfa.number != cases[i].cfa_register || row.cfa.offset != cases[i].cfa_offset)
            fail_msg("%s", cases[i].name);
    }
    assert_true(row_after(&arena, 3, cases[0].instructions, &(struct cfi_row){0}));
    assert_false(row_after(&arena, 2, cases[0].instructions, &(struct cfi_row){0}));
}

static void a_default_location_yields_to_any_range(void **state)
{
    struct dwarf dwarf = {.code_start = FUNCTION, .code_end = 2 * FUNCTION};
    dwarf.sections[DEBUG_LOCLISTS].whole = BYTES("\x05\x01\x50"         // by default in reg0
                                                 "\x04\x10\x20\x01\x51" // 16 to 32 in reg1
                                                 "\0");
    struct dwarf_unit unit = {&dwarf, .encoding = {5, 8, 4}, .base_address = FUNCTION};
    struct attribute list = {&unit, DW_FORM_sec_offset};
    uint64_t until;
    assert_true(bytes_equal(attribute_location(list, FUNCTION + 16, &until), BYTES("\x51")));
    assert_true(bytes_equal(attribute_location(list, FUNCTION + 32, &until), BYTES("\x50")));
}

static size_t read_nothing(struct memory *self, uint64_t address, void *out, size_t size)
{
    return 0;
}

static void a_signature_fills_the_bits_that_the_kernel_leaves(void **state)
{
    static const unsigned sizes[] = {39, 42, 48};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        SCRATCH_ARENA(arena);
        uint64_t mask = (UINT64_C(1) << sizes[i]) - 1, auxv[] = {AT_RANDOM, mask - 0x12345};
        struct snapshot snapshot = {&arch_aarch64, .memory = &(struct memory){read_nothing},
                                    .auxv = {(const uint8_t *)auxv, sizeof auxv}};
        assert_int_equal(
            space_open(&arena, &snapshot, &(struct space_options){0})->code_address_mask, mask);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(call_frame_instructions),
        cmocka_unit_test(a_default_location_yields_to_any_range),
        cmocka_unit_test(a_signature_fills_the_bits_that_the_kernel_leaves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
