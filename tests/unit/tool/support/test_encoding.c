#include "unit.h"

#include "engine/base/text.h"
#include "tool/support/encoding.h"
#include "tool/support/saved_text.h"

#include <sys/socket.h>
#include <unistd.h>

static struct bytes bytes_of_text(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

// Each byte comes in a read of its own, so a mark is cut in every place.
static bool decode_as_stream(struct bytes saved, struct writer *out, struct error *err)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    for (size_t i = 0; i < saved.size; i++)
        assert_int_equal(write(ends[1], saved.data + i, 1), 1);
    close(ends[1]);
    struct text_input input = {.fd = ends[0]};
    ssize_t got;
    for (char part[3]; (got = text_input_read(&input, part, sizeof part)) > 0;)
        writer_put(out, part, (size_t)got);
    close(ends[0]);
    return got == 0 || error_pass_on(err, 0, input.problem.cause);
}

static void only_a_mark_has_a_text_converted(void **state)
{
    const struct {
        const char *name;
        struct bytes saved;
        const char *text, *problem;
    } cases[] = {
        {"empty", BYTES(""), ""},
        {"only a mark", BYTES("\xef\xbb\xbf"), ""},
        {"half a mark", BYTES("\xef\xbb"), "\xef\xbb"},
        {"UTF-8", BYTES("caf\xc3\xa9\n"), "caf\xc3\xa9\n"},
        {"UTF-8 with a mark", BYTES("\xef\xbb\xbfok"), "ok"},
        {"plain bytes", BYTES("caf\xe9\xa0!"), "caf\xe9\xa0!"},
        {"UTF-16LE", BYTES("\xff\xfeo\0k\0\r\0\n\0"), "ok\r\n"},
        {"UTF-16BE", BYTES("\xfe\xff\0o\0k"), "ok"},
        {"UTF-16 cut in a unit", BYTES("\xff\xfeo\0k"), "o"},
        {"a surrogate pair", BYTES("\xff\xfe\x3d\xd8\x00\xde"), "\xf0\x9f\x98\x80"},
        {"half a pair", BYTES("\xff\xfe\x3d\xd8x\0"), NULL, "text-ill-encoded"},
        {"UTF-32LE", BYTES("\xff\xfe\0\0o\0\0\0"), "o"},
        {"UTF-32BE", BYTES("\0\0\xfe\xff\0\0\0o"), "o"},
    };
    SCRATCH_ARENA(arena);
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct bytes text;
        struct error err, stream_err;
        struct writer streamed = writer_to_arena(&arena);
        bool ok = encoding_decode(&arena, cases[i].saved, &text, &err);
        if (ok != decode_as_stream(cases[i].saved, &streamed, &stream_err) ||
            !(ok ? bytes_equal(text, bytes_of_text(writer_text(&streamed))) &&
                       text_equal(writer_text(&streamed), cases[i].text)
                 : message_is(err.cause, cases[i].problem) &&
                       message_is(stream_err.cause, cases[i].problem)))
            fail_msg("%s", cases[i].name);
    }
}

static void wide_text_without_a_mark_is_refused(void **state)
{
    const struct bytes cases[] = {BYTES("o\0k\0"), BYTES("\0o\0k"), BYTES("o\0\0\0k\0\0\0")};
    SCRATCH_ARENA(arena);
    struct bytes text;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct error err;
        assert_false(encoding_decode(&arena, cases[i], &text, &err));
        assert_true(message_is(err.cause, "text-without-mark"));
    }
    assert_true(encoding_decode(&arena, BYTES("\0\0\0\0\0\0\0\0a rotated log"), &text, NULL));
}

static void a_line_may_end_in_any_way(void **state)
{
    static const char *const lines[] = {"a", "b", "c", "", "d"};
    struct cursor c = cursor_over(BYTES("a\r\nb\rc\n\rd"));
    for (size_t i = 0; i < COUNT(lines); i++)
        assert_true(bytes_equal(text_take_line(&c), bytes_of_text(lines[i])));
    assert_int_equal(cursor_left(&c), 0);
}

static void control_sequences_are_measured(void **state)
{
    static const struct {
        const char *text;
        size_t size;
        bool is_colour;
    } cases[] = {
        {"\033[1;31mred", 7, true},
        {"\033[K", 3, true},
        {"\033[2J", 4},
        {"\033[>4;2m", 7},
        {"\033[12", 0},
        {"\033]0;title", 0},
        {"plain", 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        bool is_colour = false;
        assert_int_equal(control_sequence_size(cases[i].text, strlen(cases[i].text), &is_colour),
                         cases[i].size);
        assert_int_equal(is_colour, cases[i].is_colour);
    }
}

static void known_utf16_always_becomes_valid_utf8(void **state)
{
    static const uint16_t units[] = {'a', 0xe9, 0xd83d, 0xde00, 0xde00, 0, 0xd83d};
    SCRATCH_ARENA(arena);
    struct writer out = writer_to_arena(&arena);
    utf8_write_utf16(&out, units, COUNT(units));
    assert_string_equal(writer_text(&out), "a\u00e9\U0001f600\ufffd\ufffd\ufffd");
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
        cmocka_unit_test(only_a_mark_has_a_text_converted),
        cmocka_unit_test(wide_text_without_a_mark_is_refused),
        cmocka_unit_test(a_line_may_end_in_any_way),
        cmocka_unit_test(control_sequences_are_measured),
        cmocka_unit_test(known_utf16_always_becomes_valid_utf8),
        cmocka_unit_test(lines_keep_blanks_and_need_no_last_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
