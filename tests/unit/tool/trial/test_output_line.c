#include "tool/trial/output_line.h"
#include "unit.h"

#include <stdio.h>

static void crashes_are_told_from_other_lines(void **state)
{
    static const struct {
        const char *line;
        bool announces;
    } cases[] = {
        {"thread 'main' panicked at src/main.rs:2:5:", true},
        {"thread 'main' (20721) panicked at src/main.rs:2:5:", true},
        {"thread 'main' has overflowed its stack", true},
        {"thread '<unnamed>' (7) has overflowed its stack", true},
        {"nobody panicked at the news", false},
        {"the crowd (most of it) panicked at the news", false},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        if (output_line_announces_crash(cases[i].line) != cases[i].announces)
            fail_msg("%s", cases[i].line);
}

static void control_sequences_are_dropped(void **state)
{
    static const char *const cases[][2] = {
        {"\033[1;31mred\033[0m  ", "red"}, {"a\033[Kb", "ab"}, {"lone \033", "lone \033"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        char line[64];
        snprintf(line, sizeof line, "%s", cases[i][0]);
        output_line_clean(line);
        assert_string_equal(line, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(crashes_are_told_from_other_lines),
                                       cmocka_unit_test(control_sequences_are_dropped)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
