#include "unit.h"

#include "tool/target/decode/dataflow.h"

static void each_moved_byte_has_its_source(void **state)
{
    const struct {
        const char *assembly;
        struct bytes code;
        unsigned at;
        struct lane from;
    } cases[] = {
        {"vpunpckhqdq ymm0, ymm1, [rax]", BYTES("\xc5\xf5\x6d\x00"), 27, {2, 27}},
        {"vpunpckhqdq ymm0, ymm1, [rax]{1to4}", BYTES("\x62\xf1\xf5\x38\x6d\x00"), 27, {2, 3}},
        {"vpunpckhqdq ymm0, ymm1, [rax]{1to4}", BYTES("\x62\xf1\xf5\x38\x6d\x00"), 19, {1, 27}},
        {"pextrw eax, mm0, 5", BYTES("\x0f\xc5\xc0\x05"), 1, {1, 3}},
        {"vmovss xmm0, xmm1, xmm2", BYTES("\xc5\xf2\x10\xc2"), 2, {2, 2}},
        {"vmovsh xmm0, xmm1, xmm2", BYTES("\x62\xf5\x76\x08\x10\xc2"), 2, {1, 2}},
        {"vmovd xmm0, eax", BYTES("\xc5\xf9\x6e\xc0"), 2, {1, 2}},
        {"vmovw xmm0, eax", BYTES("\x62\xf5\x7d\x08\x6e\xc0"), 2, {LANE_IS_ZERO, 0}},
    };
    if (!HAVE_ZYDIS)
        skip();
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct dataflow flow;
        const struct lane *lane = &flow.lanes[cases[i].at];
        if (!dataflow_decode(cases[i].code, 0, &flow) || flow.kind != OP_MOVE ||
            lane->operand != cases[i].from.operand || lane->offset != cases[i].from.offset)
            fail_msg("%s, byte %u", cases[i].assembly, cases[i].at);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_moved_byte_has_its_source)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
