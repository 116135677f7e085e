// Machine code that calls its argument from a frame without a frame pointer, and its unwind rules.
#pragma once

#include <inquest.h>
#include <string.h>

typedef int generated_function(int (*back)(void));

// `size` is under 120, and 8 more than a multiple of 16.
static inline int generate(unsigned char *at, unsigned char size, const char *name, int with_rules)
{
#if defined(__x86_64__)
    // sub $size, %rsp; call *%rdi; add $size, %rsp; ret
    const unsigned char code[] = {0x48, 0x83, 0xec, size, 0xff, 0xd7, 0x48, 0x83, 0xc4, size, 0xc3};
#define COMMON_RULES 16, 0x0c, 7, 8, 0x90, 1
#define OWN_RULES 0x44, 0x0e, size + 8, 0x46, 0x0e, 8
    enum { CALL = 4, AFTER_CALL = 6 };
#else
    // str x30, [sp, #-frame]!; blr x0; ldr x30, [sp], #frame; ret
    const uint32_t frame = size + 8, code[] = {0xf8000ffe | (-frame & 0x1ff) << 12, 0xd63f0000,
                                               0xf84007fe | frame << 12, 0xd65f03c0};
#define COMMON_RULES 30, 0x0c, 31, 0
#define OWN_RULES 0x44, 0x0e, frame, 0x9e, frame / 8, 0x48, 0x0e, 0, 0xde
    enum { CALL = 4, AFTER_CALL = 8 };
#endif
    const struct __attribute__((packed)) {
        unsigned char common[24];
        uint32_t length, back_to_common;
        uint64_t start, code_size;
        unsigned char rules[16];
    } eh_frame = {
        {20, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, COMMON_RULES},
        36,
        28,
        (uintptr_t)at,
        sizeof code,
        {OWN_RULES},
    };
    static const struct inquest_line lines[] = {{0, 10}, {CALL, 11}, {AFTER_CALL, 12}};
    const struct inquest_code described = {sizeof described,
                                           at,
                                           sizeof code,
                                           name,
                                           "made.up",
                                           lines,
                                           3,
                                           &eh_frame,
                                           with_rules ? sizeof eh_frame : 0,
                                           .cookie = at + 1};
    memcpy(at, code, sizeof code);
    __builtin___clear_cache((char *)at, (char *)at + sizeof code);
    return name ? inquest_register_code(&described) : 0;
}
