/* bpf.h: runs a seccomp filter on a system call, as the kernel would.
 *
 * Signals: safe. */
#pragma once

#include <stdint.h>

// The kernel's numbers and layouts. A musl toolchain may have no kernel headers.
enum { SECCOMP_SET_STRICT = 0, SECCOMP_SET_FILTER = 1, SECCOMP_TRAPPED = 1 };
enum {
    SECCOMP_KILL = 0,
    SECCOMP_ERRNO = 0x00050000,
    SECCOMP_NOTIFY = 0x7fc00000,
    SECCOMP_LOG = 0x7ffc0000,
    SECCOMP_ALLOW = 0x7fff0000,
};
enum { BPF_LOAD = 0x20, BPF_IF_EQUAL = 0x15, BPF_IF_ANY_BIT = 0x45, BPF_RETURN = 0x06 };

struct bpf_instruction {
    uint16_t code;
    uint8_t if_true, if_false;
    uint32_t k;
};

struct bpf_program {
    unsigned short length;
    const struct bpf_instruction *instructions;
};

struct system_call {
    long number, arguments[6];
};

// The filter's answer to the call, if that is made at `pc`. The kernel need not have checked it.
uint32_t bpf_run(const struct bpf_program *filter, const struct system_call *call, uint64_t pc);
