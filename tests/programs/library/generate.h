// Machine code that calls its argument from a frame without a frame pointer, and its unwind rules.
#pragma once

#include <inquest.h>
#include <string.h>

typedef int generated_function(int (*back)(void));

// `size` is under 120, and 8 more than a multiple of 16.
static inline int generate(unsigned char *at, unsigned char size, const char *name, int with_rules)
{
    // sub $size, %rsp; call *%rdi; add $size, %rsp; ret
    const unsigned char code[] = {0x48, 0x83, 0xec, size, 0xff, 0xd7, 0x48, 0x83, 0xc4, size, 0xc3};
    const struct __attribute__((packed)) {
        unsigned char common[24];
        uint32_t length, back_to_common;
        uint64_t start, code_size;
        unsigned char rules[8];
    } eh_frame = {
        {20, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1},
        28,
        28,
        (uintptr_t)at,
        sizeof code,
        {0x44, 0x0e, size + 8, 0x46, 0x0e, 8},
    };
    static const struct inquest_line lines[] = {{0, 10}, {4, 11}, {6, 12}};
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
    return name ? inquest_register_code(&described) : 0;
}
