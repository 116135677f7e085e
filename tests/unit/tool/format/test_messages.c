#include "engine/base/error.h"
#include "engine/base/text.h"
#include "tool/commands/cli/commands.h"
#include "tool/format/json_dom.h"
#include "tool/format/message_load.h"
#include "unit.h"

#include <errno.h>

static void templates_are_worded(void **state)
{
    SCRATCH_ARENA(arena);
    text_list three = {.items = (const char *[]){"a", "b", "c"}, .count = 3};
    const char *none = NULL;
    const struct {
        const struct message *message;
        const char *text;
    } cases[] = {
        {PHRASE("t-plain", "no {{braces} here"), "no {braces} here"},
        {MESSAGE(&arena, "t-one", "{count} byte{|s} at {address}", 1, 16), "1 byte at 0x10"},
        {MESSAGE(&arena, "t-one", "{count} byte{|s} at {address}", 1200, 0), "1,200 bytes at 0x0"},
        {MESSAGE(&arena, "t-list", "{name} {calls|call} {name}", &three),
         "a, b and c call a, b and c"},
        {MESSAGE(&arena, "t-part", "x{? in {name}{?:{number}}}.", "f", 0), "x in f."},
        {MESSAGE(&arena, "t-part", "x{? in {name}{?:{number}}}.", none, 7), "x."},
        {MESSAGE(&arena, "t-flag", "{?{flag}probably }{name:name=it}", true, none), "probably it"},
        {MESSAGE(&arena, "t-inner", "{message}: {errno} {real}", PHRASE("t-why", "why"), EACCES,
                 .5),
         "why: permission denied 0.5"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_string_equal(message_text(&arena, cases[i].message), cases[i].text);
        struct writer out = writer_to_arena(&arena);
        struct json json = {.out = &out};
        json_begin_object(&json, NULL);
        message_put_members(&json, cases[i].message);
        json_end_object(&json);
        json_t *saved = dom_from_writer(&out);
        assert_string_equal(message_text(&arena, message_load(&arena, saved, NULL)), cases[i].text);
        json_decref(saved);
    }
}

static void an_error_may_wrap_its_own_cause(void **state)
{
    SCRATCH_ARENA(arena);
    struct error err;
    FAIL_ERRNO(&err, ENOENT, "t-open", "cannot open {text}", "x");
    FAIL(&err, "t-wrap", "{message}; try again", err.cause);
    assert_string_equal(message_text(&arena, err.cause),
                        "cannot open x: no such file or directory; try again");
    FAIL(&err, "t-long", "{text} is too long", arena_printf(&arena, "%9000d", 1));
    assert_true(text_ends_with(message_text(&arena, err.cause), HIDDEN " is too long"));
}

// The list of commands draws in every kind that the command has.
static void every_kind_is_well_formed_and_its_id_is_its_own(void **state)
{
    assert_non_null(commands[0]);
    size_t count = 0;
    for (const struct message_kind *kind = NULL; (kind = message_next_kind(kind)); count++) {
        struct message_parameter parameters[MESSAGE_ARG_LIMIT];
        if (message_parameters(kind, parameters) < 0)
            fail_msg("the template of %s does not fit its arguments", kind->id);
        if (kind->id[strspn(kind->id, "abcdefghijklmnopqrstuvwxyz0123456789-")])
            fail_msg("%s is no id", kind->id);
        for (const struct message_kind *other = kind; (other = message_next_kind(other));)
            if (text_equal(kind->id, other->id) &&
                !text_equal(message_template(kind), message_template(other)))
                fail_msg("%s has two templates", kind->id);
    }
    assert_true(count > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(templates_are_worded),
        cmocka_unit_test(an_error_may_wrap_its_own_cause),
        cmocka_unit_test(every_kind_is_well_formed_and_its_id_is_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
