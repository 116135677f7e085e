#include "unit.h"

#include "library/bpf.h"

enum { FIRST_ARGUMENT = 16, LOAD_CONSTANT = 0x00, COPY_TO_X = 0x07, DIVIDE_BY_X = 0x3c };

// Allows a call whose first argument goes into 12 three times.
static uint32_t answer_for(long divisor)
{
    static const struct bpf_instruction steps[] = {
        {.code = BPF_LOAD, .k = FIRST_ARGUMENT},
        {.code = COPY_TO_X},
        {.code = LOAD_CONSTANT, .k = 12},
        {.code = DIVIDE_BY_X},
        {.code = BPF_IF_EQUAL, .k = 3, .if_false = 1},
        {.code = BPF_RETURN, .k = SECCOMP_ALLOW},
        {.code = BPF_RETURN, .k = SECCOMP_ERRNO},
    };
    const struct bpf_program filter = {.length = sizeof steps / sizeof *steps,
                                       .instructions = steps};
    return bpf_run(&filter, &(struct system_call){.arguments = {divisor}}, 0);
}

static void a_filter_computes_with_the_arguments(void **state)
{
    assert_int_equal(answer_for(4), SECCOMP_ALLOW);
    assert_int_equal(answer_for(6), SECCOMP_ERRNO);
}

static void a_division_by_zero_kills_as_in_the_kernel(void **state)
{
    assert_int_equal(answer_for(0), SECCOMP_KILL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_filter_computes_with_the_arguments),
        cmocka_unit_test(a_division_by_zero_kills_as_in_the_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
