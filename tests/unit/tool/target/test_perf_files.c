#include "unit.h"

#include "engine/base/text.h"
#include "tool/target/managed/perf/code_list.h"
#include "tool/target/managed/perf/label.h"

static void a_perf_map_names_an_address(void **state)
{
    const struct {
        const char *name;
        struct bytes map, label; // of the code at 0x1008
        size_t bad_lines;
        bool is_cut;
    } cases[] = {
        {"plain", BYTES("1000 10 f\n"), BYTES("f")},
        {"with 0x, as the JVM writes it", BYTES("0x1000 0x10 int f()\n"), BYTES("int f()")},
        {"saved on Windows",
         BYTES("\xef\xbb\xbf"
               "1000 10 f\r\n\r\n"),
         BYTES("f")},
        {"the later entry holds", BYTES("1004 10 old\n1000 10 new\n"), BYTES("new")},
        {"the end is outside", BYTES("1000 8 f\n"), BYTES("")},
        {"cut in a number", BYTES("1000 10 f\n1000 1"), BYTES("f")},
        {"cut in a name", BYTES("1000 10 fun"), BYTES("fun"), .is_cut = true},
        {"a stray line", BYTES("hello\n1000 10 f\n"), BYTES("f"), 1},
        {"too many digits", BYTES("10000000000001000 10 f\n"), BYTES(""), 1},
        {"a size that wraps", BYTES("2000 ffffffffffffffff f\n"), BYTES("")},
    };
    SCRATCH_ARENA(arena);
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct code_list list = {.arena = &arena};
        size_t bad_lines = 0;
        assert_true(code_list_add_perf_map(&list, cases[i].map, &bad_lines, NULL));
        code_list_seal(&list);
        const struct jit_code *code = code_list_find(&list, 0x1008);
        if (bad_lines != cases[i].bad_lines ||
            !bytes_equal(code ? code->name : BYTES(""), cases[i].label) ||
            (code && code->name_is_cut != cases[i].is_cut))
            fail_msg("%s", cases[i].name);
    }
}

static void a_label_gives_a_function(void **state)
{
    static const char *const cases[][4] = {
        {"int32 [App] N.T::Run(int32)[QuickJitted]", "N.T::Run", "dotnet"},
        {"instance class [Lib] L.List`1<!0> [App] G`1[System.__Canon]::Get()[Tier1]",
         "G`1[System.__Canon]::Get", "dotnet"},
        {"void [App] dynamicClass::IL_STUB_PInvoke()[MinOptJitted]", "IL_STUB_PInvoke", "dotnet"},
        {"JS:*get size /my app/a.js:3:14", "get size", "node", "/my app/a.js"},
        {"LazyCompile:~ node:internal/main:1", "(anonymous)", "node", "node:internal/main"},
        {"JS:", "(anonymous)", "node"},
        {"space::function(int [4])", "space::function(int [4])", "jit"},
    };
    SCRATCH_ARENA(arena);
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct source_frame call = label_parse(&arena, cases[i][0]);
        assert_string_equal(call.function, cases[i][1]);
        assert_string_equal(call.runtime, cases[i][2]);
        assert_true(call.file == cases[i][3] || text_equal(call.file, cases[i][3]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_perf_map_names_an_address),
        cmocka_unit_test(a_label_gives_a_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
