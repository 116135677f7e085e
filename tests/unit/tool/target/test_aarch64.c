#include "unit.h"

#include "engine/base/writer.h"
#include "tool/target/decode/aarch64.h"

#define X(number) (UINT64_C(1) << (number))

enum { SP = 31, NONE = NO_REGISTER, PC = 0x10000 };

static struct instruction decoded(uint32_t word)
{
    struct instruction in;
    if (!instruction_decode(&arch_aarch64, (struct bytes){(const uint8_t *)&word, 4}, PC, &in))
        fail_msg("%08x does not decode", word);
    return in;
}

static struct instruction interpreted(const char *mnemonic, const char *operands, bool is_known)
{
    struct disassembly assembly;
    struct instruction in;
    buffer_printf(assembly.mnemonic, sizeof assembly.mnemonic, "%s", mnemonic);
    buffer_printf(assembly.operands, sizeof assembly.operands, "%s", operands);
    if (aarch64_interpret(&assembly, &in) != is_known)
        fail_msg("%s %s", mnemonic, operands);
    return in;
}

// With 0x1000 in x1, and -2 in the low half of x2.
static bool accesses(struct instruction in, uint64_t address, unsigned size, const char *how)
{
    struct registers registers = {0};
    registers_set(&registers, 1, 0x1000);
    registers_set(&registers, 2, 0x1fffffffe);
    uint64_t found;
    return in.access_count == 1 && access_address(&arch_aarch64, in.accesses, &registers, &found) &&
           found == address && in.accesses->size == size &&
           in.accesses->reads == (strchr(how, 'r') != NULL) &&
           in.accesses->writes == (strchr(how, 'w') != NULL);
}

static void each_load_and_store_gives_its_access(void **state)
{
    static const struct {
        uint32_t word;
        const char *assembly, *how;
        uint64_t address;
        unsigned size;
        uint64_t written;
    } cases[] = {
        {0xf9400420, "ldr x0, [x1, #8]", "r", 0x1008, 8, X(0)},
        {0xb85fc020, "ldur w0, [x1, #-4]", "r", 0xffc, 4, X(0)},
        {0x39800020, "ldrsb x0, [x1]", "r", 0x1000, 1, X(0)},
        {0xb8a2d820, "ldrsw x0, [x1, w2, sxtw #2]", "r", 0xff8, 4, X(0)},
        {0x78624820, "ldrh w0, [x1, w2, uxtw]", "r", 0x100000ffe, 2, X(0)},
        {0xf8627820, "ldr x0, [x1, x2, lsl #3]", "r", 0x1000000ff0, 8, X(0)},
        {0xf8408420, "ldr x0, [x1], #8", "r", 0x1000, 8, X(0) | X(1)},
        {0xf8408c20, "ldr x0, [x1, #8]!", "r", 0x1008, 8, X(0) | X(1)},
        {0x58000080, "ldr x0, .+16", "r", PC + 16, 8, X(0)},
        {0xa97f0c20, "ldp x0, x3, [x1, #-16]", "r", 0xff0, 16, X(0) | X(3)},
        {0x69400c20, "ldpsw x0, x3, [x1]", "r", 0x1000, 8, X(0) | X(3)},
        {0xfd400020, "ldr d0, [x1]", "r", 0x1000, 8, 0},
        {0x885ffc20, "ldaxr w0, [x1]", "r", 0x1000, 4, X(0)},
        {0x4cdfa020, "ld1 {v0.16b, v1.16b}, [x1], #32", "r", 0x1000, 32, X(1)},
        {0x0d409020, "ld1 {v0.s}[1], [x1]", "r", 0x1000, 4, 0},
        {0x4d40c420, "ld1r {v0.8h}, [x1]", "r", 0x1000, 2, 0},
        {0x39000c3f, "strb wzr, [x1, #3]", "w", 0x1003, 1, 0},
        {0xad010420, "stp q0, q1, [x1, #32]", "w", 0x1020, 32, 0},
        {0xc803fc20, "stlxr w3, x0, [x1]", "w", 0x1000, 8, X(3)},
        {0x489ffc20, "stlrh w0, [x1]", "w", 0x1000, 2, 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct instruction in = decoded(cases[i].word);
        bool is_copy = in.does == DOES_COPY; // which those who follow a value take at its word
        if (!accesses(in, cases[i].address, cases[i].size, cases[i].how) ||
            in.written != cases[i].written ||
            (is_copy && (in.written != X(0) || cases[i].size != 8)))
            fail_msg("%s", cases[i].assembly);
    }
}

// Capstone 4 knows none of these.
static void later_instructions_are_read_or_refused(void **state)
{
    struct instruction in = interpreted("ldaddal", "w3, w0, [x1]", true);
    assert_true(accesses(in, 0x1000, 4, "rw") && in.written == X(0) && in.read == X(3));
    in = interpreted("casab", "w0, w3, [x1]", true);
    assert_true(accesses(in, 0x1000, 1, "rw") && in.written == X(0));
    in = interpreted("casp", "x4, x5, x6, x7, [x1]", true);
    assert_true(accesses(in, 0x1000, 16, "rw") && in.written == (X(4) | X(5)));
    in = interpreted("stadd", "x3, [x1]", true);
    assert_true(accesses(in, 0x1000, 8, "rw") && !in.written);
    assert_int_equal(interpreted("retaa", "", true).does, DOES_RETURN);
    interpreted("ld1b", "{z0.b}, p0/z, [x1]", false);
    interpreted("ldr", "z0, [x1, #1, mul vl]", false);
    interpreted("cpyfp", "[x0]!, [x1]!, x2!", false);
    interpreted("ldraa", "x0, [x1]", false);
    interpreted("dc", "zva, x3", false);
}

static void other_instructions_say_what_they_do(void **state)
{
    static const struct {
        uint32_t word;
        const char *assembly;
        unsigned does, source;
        uint64_t number, written; // the constant or the target
    } cases[] = {
        {0xaa1303e0, "mov x0, x19", DOES_COPY, 19, 0, X(0)},
        {0x910003fd, "mov x29, sp", DOES_COPY, SP, 0, X(29)},
        {0x2a1303e0, "mov w0, w19", DOES_OTHER, NONE, 0, X(0)},
        {0x12800020, "mov w0, #-2", DOES_SET, NONE, 0xfffffffe, X(0)},
        {0xd2a000a0, "mov x0, #0x50000", DOES_SET, NONE, 0x50000, X(0)},
        {0xaa1f03e0, "mov x0, xzr", DOES_SET, NONE, 0, X(0)},
        {0xf2a00020, "movk x0, #1, lsl #16", DOES_OTHER, NONE, 0, X(0)},
        {0x10000040, "adr x0, .+8", DOES_SET, NONE, PC + 8, X(0)},
        {0x91400420, "add x0, x1, #1, lsl #12", DOES_ADD, 1, 0x1000, X(0)},
        {0xd10083ff, "sub sp, sp, #32", DOES_ADD, SP, -UINT64_C(32), X(SP)},
        {0x8b020c20, "add x0, x1, x2, lsl #3", DOES_OTHER, NONE, 0, X(0)},
        {0xf100041f, "cmp x0, #1", DOES_OTHER, NONE, 0, 0},
        {0x0e073c20, "umov w0, v1.b[3]", DOES_OTHER, NONE, 0, X(0)},
        {0x8a220020, "bic x0, x1, x2", DOES_OTHER, NONE, 0, X(0)},
        {0xf9800020, "prfm pldl1keep, [x1]", DOES_OTHER, NONE, 0, 0},
        {0xd4000001, "svc #0", DOES_OTHER, NONE, 0, X(0)},
        {0x362fffc3, "tbz w3, #5, .-8", DOES_BRANCH, 3, PC - 8, 0},
        {0x54000041, "b.ne .+8", DOES_BRANCH, NONE, PC + 8, 0},
        {0x14000002, "b .+8", DOES_JUMP, NONE, PC + 8, 0},
        {0x94000002, "bl .+8", DOES_CALL, NONE, PC + 8, X(30)},
        {0xd63f0060, "blr x3", DOES_CALL, 3, 0, X(30)},
        {0xd65f03c0, "ret", DOES_RETURN, NONE, 0, 0},
        {0xd4207d00, "brk #1000", DOES_TRAP, NONE, 0, 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct instruction in = decoded(cases[i].word);
        if (in.does != cases[i].does || in.source != cases[i].source || in.access_count ||
            (in.constant | in.target) != cases[i].number || in.written != cases[i].written)
            fail_msg("%s", cases[i].assembly);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_load_and_store_gives_its_access),
        cmocka_unit_test(later_instructions_are_read_or_refused),
        cmocka_unit_test(other_instructions_say_what_they_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
