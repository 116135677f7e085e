#include "tool/explain/function_body.h"
#include "unit.h"

#include <stdio.h>

static struct bytes bytes_of(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

static void an_end_that_can_be_reached_is_told_from_one_that_cannot(void **state)
{
    static const struct {
        const char *source;
        bool can_run_off;
    } cases[] = {
        {"int f() {}", true},
        {"int f() { g(); }", true},
        {"int f() { return 1; };", false},
        {"int f() { if (a) return 1; }", true},
        {"int f() { if (a) return 1; else { throw E(); } }", false},
        {"int f() { for (auto x : xs) if (x) return x; }", true},
        {"int f() { for (;;) g(); }", false},
        {"int f() { while (true) { g(); } }", false},
        {"int f() { do { g(); } while (1); }", false},
        {"int f() { do g(); while (i < 3); }", true},
        {"int f() { switch (a) { case A::b: return 1; } }", true},
        {"int f() { switch (a) { case 1: default: return 1; } }", false},
        {"int f() { try { return 1; } catch (...) { g(); } }", true},
        {"int f() { g(\"return }\", '}', 1'000); /* return */ // return\n}", true},
        {"int f() { g([] { return 1; }); }", true},
        {"int f() { std::abort(); }", false},
        {"int f() { NOT_REACHED(); }", false},
        {"auto A::f(int a = g({1})) const -> int\n{\n}", true},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct function_body body;
        if (!function_body_parse(bytes_of(cases[i].source), 1, "f", &body) ||
            body.can_run_off != cases[i].can_run_off)
            fail_msg("%s", cases[i].source);
    }
}

static void what_cannot_be_read_gets_no_verdict(void **state)
{
    static const char *const sources[] = {
        "",
        "int f();",
        "\nint f() {}",
        "int g() {}",
        "int f() { g(",
        "int f() { \"\\",
        "int f() {\n#if A\nreturn 1;\n#endif\n}",
        "int f() { g(R\"(\")\"); }",
    };
    char deep[4096] = "int f()";
    struct function_body body;
    for (size_t i = 0; i < COUNT(sources); i++)
        if (function_body_parse(bytes_of(sources[i]), 1, "f", &body))
            fail_msg("%s", sources[i]);
    memset(deep + strlen(deep), '{', 1000);
    memset(deep + strlen(deep), '}', 1000);
    assert_false(function_body_parse(bytes_of(deep), 1, "f", &body));
}

static void a_null_has_a_line_only_if_one_return_could_have_made_it(void **state)
{
    static const struct {
        const char *body;
        unsigned line;
    } cases[] = {
        {"for (i = 0; i < n; i++) if (g(i) == 0) return &t[i];\nreturn NULL;", 3},
        {"if (p != nullptr && q == NULL) return p;\n\nreturn nullptr;", 4},
        {"if (a) return 0;\nreturn g();", 2},
        {"if (a) return NULL;\nreturn NULL;", 0},
        {"T *r = NULL; if (a) return r;\nreturn NULL;", 0},
        {"T *r = 0; if (a) return r;\nreturn NULL;", 0},
        {"if (a) return b ? p : 0;\nreturn NULL;", 0},
        {"CHECK(a);\nreturn NULL;", 0},
        {"if (a) return NULL;\nreturn NOT_FOUND;", 0},
        {"if (a) return NULL;\nreturn {};", 0},
        {"T *r{}; if (a) return r;\nreturn NULL;", 0},
        {"return p;", 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char source[200];
        struct function_body body;
        snprintf(source, sizeof source, "T *f(T *p = NULL) {\n%s }", cases[i].body);
        if (!function_body_parse(bytes_of(source), 1, "f", &body) ||
            body.null_returns[0] * (body.null_return_count == 1 && !body.has_other_null) !=
                cases[i].line)
            fail_msg("%s", source);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_end_that_can_be_reached_is_told_from_one_that_cannot),
        cmocka_unit_test(a_null_has_a_line_only_if_one_return_could_have_made_it),
        cmocka_unit_test(what_cannot_be_read_gets_no_verdict)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
