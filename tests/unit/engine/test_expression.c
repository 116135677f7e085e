#include "engine/dwarf/expression.h"
#include "unit.h"

// Register N holds 0x100 * N, but for 9, which is lost. Each byte below 0x1000 holds its low bits.
static bool fetch(struct expression_context *self, enum expression_input input, uint64_t argument,
                  uint64_t *out)
{
    *out = input == INPUT_REGISTER ? 0x100 * argument : input == INPUT_ENTRY_VALUE ? 41 : 0x800;
    return argument != 9;
}

static size_t read_memory(struct memory *self, uint64_t address, void *out, size_t size)
{
    size_t done = 0;
    for (; done < size && address + done < 0x1000; done++)
        ((uint8_t *)out)[done] = (uint8_t)(address + done);
    return done;
}

static struct memory memory = {read_memory};
static struct expression_context context = {fetch, &memory, NULL, 0x5000, 8};

static void expressions_give_their_value_or_none(void **state)
{
    const struct {
        const char *name;
        struct bytes code;
        bool is_known;
        int64_t value;
    } cases[] = {
        {"address with bias", BYTES("\x03\x10\0\0\0\0\0\0\0"), true, 0x5010},
        {"signed constant", BYTES("\x0b\xfe\xff"), true, -2},
        {"register and offset", BYTES("\x73\x7c"), true, 0x2fc},
        {"frame base", BYTES("\x91\x70"), true, 0x7f0},
        {"load two bytes", BYTES("\x34\x94\x02"), true, 0x0504},
        {"entry value plus one", BYTES("\xa3\x01\x55\x23\x01\x9f"), true, 42},
        {"signed division", BYTES("\x09\xf9\x32\x1b"), true, -3},
        {"least by minus one", BYTES("\x31\x08\x3f\x24\x09\xff\x1b"), true, INT64_MIN},
        {"rotate", BYTES("\x31\x32\x33\x17\x1c\x1c"), true, 4},
        {"branch taken", BYTES("\x37\x31\x28\x01\0\x38"), true, 7},
        {"signed comparison", BYTES("\x09\xff\x31\x2d"), true, 1},
        {"lost register", BYTES("\x79\x00"), false},
        {"unreadable memory", BYTES("\x0a\x00\x20\x06"), false},
        {"division by zero", BYTES("\x31\x30\x1b"), false},
        {"empty stack", BYTES("\x22"), false},
        {"endless loop", BYTES("\x30\x2f\xfd\xff"), false},
        {"endless pushing", BYTES("\x30\x2f\xfc\xff"), false},
        {"jump outside", BYTES("\x30\x2f\x10\0"), false},
        {"operand cut short", BYTES("\x0c\x01"), false},
        {"unknown operation", BYTES("\x30\xff"), false},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        uint64_t value;
        bool is_known = expression_evaluate(&context, cases[i].code, NULL, &value);
        if (is_known != cases[i].is_known || (is_known && (int64_t)value != cases[i].value))
            fail_msg("%s", cases[i].name);
    }
}

static void a_lost_piece_leaves_the_others(void **state)
{
    struct location location;
    expression_locate(&context,
                      BYTES("\x53\x93\x08"
                            "\x79\x00\x93\x04"
                            "\x93\x02"
                            "\x35\x9f\x93\x02"),
                      &location);
    assert_int_equal(location.count, 4);
    assert_int_equal(location.pieces[0].kind, PIECE_REGISTER);
    assert_int_equal(location.pieces[1].kind, PIECE_UNKNOWN);
    assert_int_equal(location.pieces[2].kind, PIECE_UNKNOWN);
    assert_int_equal(location.pieces[3].kind, PIECE_NUMBER);
    assert_int_equal(location.pieces[3].value, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expressions_give_their_value_or_none),
        cmocka_unit_test(a_lost_piece_leaves_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
