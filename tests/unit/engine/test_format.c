#include "engine/base/decimal.h"
#include "engine/base/json.h"
#include "engine/base/shell.h"
#include "unit.h"

#include <stdio.h>

#define SAME_AS_LIBC(...)                                                                          \
    do {                                                                                           \
        char ours[512], theirs[512];                                                               \
        buffer_printf(ours, sizeof ours, __VA_ARGS__);                                             \
        snprintf(theirs, sizeof theirs, __VA_ARGS__);                                              \
        assert_string_equal(ours, theirs);                                                         \
    } while (0)

static void conversions_match_libc(void **state)
{
    SAME_AS_LIBC("%d %u %x %o %ld %zu", -5, 7U, 255U, 8U, INT64_MIN, SIZE_MAX);
    SAME_AS_LIBC("[%5d] [%-5d] [%05d] [%+d] [%#lx] [%016lx]", -42, 42, -42, 1, 42UL, 42UL);
    SAME_AS_LIBC("[%s] [%6s] [%-6s] [%.2s] [%.*s] [%*s] %c%%", "a", "b", "c", "def", 1, "gh", -3,
                 "i", 'j');
    SAME_AS_LIBC("%f %.0f %.0f %.1f %.2f %g %g", 0.0, 0.5, 1.5, 99.96, 0.004, 1e-5, 100000.0);
}

static void doubles_match_libc(void **state)
{
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        uint64_t bits = next_random(&seed);
        double any, ordinary = (double)(int32_t)bits / 1000;
        memcpy(&any, &bits, sizeof any);
        SAME_AS_LIBC("%.17g %.3g %.2f %g", any, any, ordinary, ordinary);
    }
}

static void every_float_format_is_decoded(void **state)
{
    const struct {
        struct bytes bytes;
        bool x87;
        const char *text;
    } cases[] = {
        {BYTES("\x00\x3e"), false, "1.5"},
        {BYTES("\xcd\xcc\xcc\x3d"), false, "0.100000001"},
        {BYTES("\0\0\x80\xff"), false, "-inf"},
        {BYTES("\0\0\0\0\0\0\0\xa0\0\x40\0\0\0\0\0\0"), true, "2.5"},
        {BYTES("\0\0\0\0\0\0\0\0\0\0\0\0\0\x40\0\x40"), false, "2.5"},
        {BYTES("\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"), false,
         "6.47517511943802511092443895822764655e-4966"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char buffer[64];
        struct writer w = writer_to_buffer(buffer, sizeof buffer);
        struct binary_float number;
        assert_true(binary_float_decode(cases[i].bytes, cases[i].x87, &number));
        decimal_write_general(&w, &number, number.round_trip_digits);
        assert_string_equal(writer_text(&w), cases[i].text);
    }
}

static void a_full_buffer_cuts_and_says_so(void **state)
{
    char buffer[6];
    assert_true(buffer_printf(buffer, sizeof buffer, "%'d", 1234));
    assert_string_equal(buffer, "1,234");
    assert_false(buffer_printf(buffer, sizeof buffer, "%'d", 12345));
    assert_string_equal(buffer, "12,34");
}

static void a_targets_words_stay_words(void **state)
{
    SCRATCH_ARENA(arena);
    static const char hostile[] = "\x1b[2J\n\"é\xff\xc2\x9b";
    struct writer terminal = writer_to_arena(&arena), document = writer_to_arena(&arena);
    terminal.escapes = true;
    writer_printf(&terminal, "%s\n", hostile);
    assert_string_equal(writer_text(&terminal), "\\x1b[2J\\x0a\"é\\xff\\xc2\\x9b\n");

    json_put_string(&(struct json){.out = &document}, NULL, hostile);
    assert_string_equal(writer_text(&document), "\"\\u001b[2J\\n\\\"é\\ufffd\\u009b\"");
    assert_string_equal(shell_join(&arena, (const char *[]){"a-b", "", "it's $x"}, 3),
                        "a-b '' 'it'\\''s $x'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conversions_match_libc),
        cmocka_unit_test(doubles_match_libc),
        cmocka_unit_test(every_float_format_is_decoded),
        cmocka_unit_test(a_full_buffer_cuts_and_says_so),
        cmocka_unit_test(a_targets_words_stay_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
