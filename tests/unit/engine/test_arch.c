#include "engine/arch/arch.h"
#include "unit.h"

static void calls_are_known_by_their_last_bytes(void **state)
{
    const struct {
        const char *name;
        const struct arch *arch;
        struct bytes code;
        bool is_call;
        uint64_t target;
    } cases[] = {
        {"direct", &arch_x86_64, BYTES("\x90\xe8\xf0\xff\xff\xff"), true, 0xff0},
        {"register", &arch_x86_64, BYTES("\x90\x41\xff\xd4"), true},
        {"member", &arch_x86_64, BYTES("\x90\xff\x50\x10"), true},
        {"table", &arch_i386, BYTES("\xff\x14\x85\0\x10\0\0"), true},
        {"offset table", &arch_x86_64, BYTES("\xff\x15\x01\x02\x03\x04"), true},
        {"jump", &arch_x86_64, BYTES("\x90\x90\x90\xff\xe0"), false},
        {"bl", &arch_aarch64, BYTES("\xfe\xff\xff\x97"), true, 0xff4},
        {"blr", &arch_aarch64, BYTES("\x20\0\x3f\xd6"), true},
        {"ret", &arch_aarch64, BYTES("\xc0\x03\x5f\xd6"), false},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct call call;
        if (cases[i].arch->ends_with_call(cases[i].code, 0x1000, &call) != cases[i].is_call ||
            call.target != cases[i].target)
            fail_msg("%s", cases[i].name);
    }
}

static void prologues_are_followed_as_far_as_they_ran(void **state)
{
    // endbr64; push r12; mov r12, rdi; push rbx; sub rsp, 0x108
    struct bytes frameless =
        BYTES("\xf3\x0f\x1e\xfa\x41\x54\x49\x89\xfc\x53\x48\x81\xec\x08\x01\0\0");
    // paciasp; stp x29, x30, [sp, #-32]!; mov x29, sp; str x19, [sp, #16]
    struct bytes signed_frame =
        BYTES("\x3f\x23\x03\xd5\xfd\x7b\xbe\xa9\xfd\x03\0\x91\xf3\x0b\0\xf9");
    // sub x12, sp, #655360; 1: sub sp, sp, #65536; str xzr, [sp, #1024]; cmp sp, x12; b.ne 1b;
    // mov x12, #44656; sub sp, sp, x12; stp x29, x30, [sp]
    struct bytes probed = BYTES("\xec\x83\x42\xd1\xff\x43\x40\xd1\xff\x03\x02\xf9\xff\x63\x2c\xeb"
                                "\xa1\xff\xff\x54\x0c\xce\x95\xd2\xff\x63\x2c\xcb\xfd\x7b\x00\xa9");
    const struct {
        const char *name;
        const struct arch *arch;
        struct bytes code;
        uint64_t executed;
        unsigned cfa_register, saved;
        int cfa_offset, saved_at;
    } cases[] = {
        {"at the entry", &arch_x86_64, frameless, 0, 7, 16, 8, -8},
        {"after one push", &arch_x86_64, frameless, 6, 7, 12, 16, -16},
        {"whole", &arch_x86_64, frameless, 17, 7, 3, 0x120, -24},
        {"realigned", &arch_x86_64, BYTES("\x55\x48\x89\xe5\x48\x83\xe4\xe0"), 8, 6, 6, 16, -16},
        {"stored, not pushed", &arch_x86_64, // sub rsp, 0x38; mov [rsp + 0x30], r14
         BYTES("\x48\x83\xec\x38\x4c\x89\x74\x24\x30"), 9, 7, 14, 0x40, -16},
        {"i386", &arch_i386, BYTES("\x55\x89\xe5\x56"), 4, 5, 6, 8, -12},
        {"link register", &arch_aarch64, signed_frame, 8, 31, 30, 32, -24},
        {"frame pointer", &arch_aarch64, signed_frame, 16, 29, 19, 32, -16},
        {"probe loop", &arch_aarch64, probed, 32, 31, 30, 700016, -700008},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const struct arch *arch = cases[i].arch;
        struct prologue found;
        if (!arch->read_prologue(arch, cases[i].code, cases[i].executed, NULL, &found) ||
            found.cfa_register != cases[i].cfa_register ||
            found.cfa_offset != cases[i].cfa_offset || !(found.saved >> cases[i].saved & 1) ||
            found.saved_at[cases[i].saved] != cases[i].saved_at)
            fail_msg("%s", cases[i].name);
    }
}

static void the_address_of_an_access_is_worked_out(void **state)
{
    const struct {
        const char *name;
        uint32_t instruction;
        uint64_t address; // 0 for none
    } cases[] = {
        {"ldr q0, [x1, #32]", 0x3dc00820, 0x1020},
        {"ldr w0, [x1, w2, sxtw #2]", 0xb862d820, 0xff8},
        {"strb w0, [x1, w2, uxtw]", 0x38224820, 0x100000ffe},
        {"stp q0, q1, [x1, #-64]", 0xad3e0420, 0xfc0},
        {"ldp x3, x4, [x1], #16", 0xa8c11023, 0x1000},
        {"ldaxr w0, [x1]", 0x885ffc20, 0x1000},
        {"ld1 {v0.16b}, [x1]", 0x4c407020, 0x1000},
        {"prfm pldl1keep, [x1]", 0xf9800020},
        {"add x0, x1, x2", 0x8b020020},
    };
    struct registers registers = {0};
    registers_set(&registers, 1, 0x1000);
    registers_set(&registers, 2, 0xfffffffe);
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct bytes code = {(const uint8_t *)&cases[i].instruction, 4};
        uint64_t address;
        if ((arch_aarch64.accessed_address(code, &registers, &address) ? address : 0) !=
            cases[i].address)
            fail_msg("%s", cases[i].name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_are_known_by_their_last_bytes),
        cmocka_unit_test(prologues_are_followed_as_far_as_they_ran),
        cmocka_unit_test(the_address_of_an_access_is_worked_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
