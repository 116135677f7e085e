#include "unit.h"

#include "engine/base/text.h"
#include "tool/support/saved_text.h"

static void every_way_of_saving_gives_the_same_text(void **state)
{
    const struct {
        const char *name;
        struct bytes saved;
        const char *text;
    } cases[] = {
        {"empty", BYTES(""), ""},
        {"UTF-8", BYTES("caf\xc3\xa9\n"), "caf\xc3\xa9\n"},
        {"UTF-8 with a mark", BYTES("\xef\xbb\xbfok"), "ok"},
        {"Latin-1", BYTES("caf\xe9!"), "caf\xc3\xa9!"},
        {"line ends", BYTES("a\r\nb\rc\r\r\nd\r\re"), "a\nb\nc\nd\n\ne"},
        {"UTF-16LE", BYTES("\xff\xfeo\0k\0\r\0\n\0"), "ok\n"},
        {"UTF-16BE", BYTES("\xfe\xff\0o\0k"), "ok"},
        {"UTF-16LE without a mark", BYTES("o\0k\0"), "ok"},
        {"UTF-16BE without a mark", BYTES("\0o\0k"), "ok"},
        {"UTF-16 cut in a unit", BYTES("\xff\xfeo\0k"), "o"},
        {"a surrogate pair", BYTES("\xff\xfe\x3d\xd8\x00\xde"), "\xf0\x9f\x98\x80"},
        {"half a pair", BYTES("\xff\xfe\x3d\xd8x\0"), "\xef\xbf\xbdx"},
        {"UTF-32LE", BYTES("\xff\xfe\0\0o\0\0\0"), "o"},
        {"no-break space", BYTES("x\xc2\xa0y"), "x y"},
        {"colour", BYTES("\x1b[1;31mred\x1b[0m"), "red"},
        {"a stray NUL", BYTES("one\0two three"), "onetwo three"},
    };
    SCRATCH_ARENA(arena);
    for (size_t i = 0; i < COUNT(cases); i++)
        if (!text_equal(saved_text_decode(&arena, cases[i].saved), cases[i].text))
            fail_msg("%s", cases[i].name);
}

static void any_bytes_become_valid_utf8(void **state)
{
    static const uint8_t awkward[] = {0, 0, 0xff, 0xfe, 0xd8, 0xdc, 0xc3, '\r', 0x1b, '[', 'a'};
    SCRATCH_ARENA(arena);
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        uint8_t saved[12];
        size_t size = next_random(&seed) % sizeof saved;
        for (size_t i = 0; i < size; i++)
            saved[i] = awkward[next_random(&seed) % sizeof awkward];
        for (const char *text = saved_text_decode(&arena, (struct bytes){saved, size}); *text;) {
            uint32_t character;
            size_t length = text_decode_utf8(text, strlen(text), &character);
            assert_true(length > 0 && character != '\r');
            text += length;
        }
    }
}

static void lines_keep_blanks_and_need_no_last_end(void **state)
{
    SCRATCH_ARENA(arena);
    text_lines lines = saved_text_lines(&arena, (char[]){"a\n\nb"});
    assert_int_equal(lines.count, 3);
    assert_string_equal(lines.items[1], "");
    assert_string_equal(lines.items[2], "b");
    assert_int_equal(saved_text_lines(&arena, (char[]){"a\n"}).count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_saving_gives_the_same_text),
        cmocka_unit_test(any_bytes_become_valid_utf8),
        cmocka_unit_test(lines_keep_blanks_and_need_no_last_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
