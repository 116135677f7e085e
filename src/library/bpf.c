#include "library/bpf.h"

#include "engine/base/macros.h"

#include <string.h>

enum { SCRATCH_WORDS = 16 };

#if defined(__x86_64__)
static const uint32_t audit_arch = 0xc000003e;
#else
static const uint32_t audit_arch = 0xc00000b7;
#endif

static uint32_t calculate(uint16_t code, uint32_t a, uint32_t b)
{
    uint32_t quotient = b ? a / b : 0;
    const uint32_t results[16] = {a + b,       a - b,       a * b, quotient,         a | b, a & b,
                                  a << b % 32, a >> b % 32, -a,    a - quotient * b, a ^ b};
    return results[code >> 4 & 15];
}

static uint32_t jump_length(struct bpf_instruction jump, uint32_t a, uint32_t b)
{
    const bool holds[16] = {false, a == b, a > b, a >= b, (a & b) != 0};
    unsigned test = jump.code >> 4 & 15;
    return !test ? jump.k : holds[test] ? jump.if_true : jump.if_false;
}

// Classic BPF, as far as seccomp takes it. Jumps go only forward.
uint32_t bpf_run(const struct bpf_program *filter, const struct system_call *call, uint64_t pc)
{
    enum { LD, LDX, ST, STX, ALU, JMP, RET, MISC, DIVIDE = ALU | 0x30 };
    enum {
        FROM_X = 0x08,
        FROM_A = 0x10,
        ABSOLUTE = 0x20,
        SCRATCH = 0x60,
        LENGTH = 0x80,
        TO_A = 0x80
    };
    uint32_t data[16] = {(uint32_t)call->number, audit_arch, (uint32_t)pc, (uint32_t)(pc >> 32)};
    uint32_t scratch[SCRATCH_WORDS] = {0}, a = 0, x = 0;
    memcpy(data + 4, call->arguments, sizeof call->arguments);
    for (uint64_t at = 0; at < filter->length; at++) {
        struct bpf_instruction step = filter->instructions[at];
        uint32_t kind = step.code & 7, mode = step.code & 0xe0;
        uint32_t operand = step.code & FROM_X ? x : step.k;
        if (kind == LD || kind == LDX)
            *(kind == LD ? &a : &x) = mode == ABSOLUTE  ? data[step.k / 4 % COUNT(data)]
                                      : mode == SCRATCH ? scratch[step.k % SCRATCH_WORDS]
                                      : mode == LENGTH  ? sizeof data
                                                        : step.k;
        else if (kind == ST || kind == STX)
            scratch[step.k % SCRATCH_WORDS] = kind == ST ? a : x;
        else if ((step.code & ~FROM_X) == DIVIDE && !operand)
            return SECCOMP_KILL;
        else if (kind == ALU)
            a = calculate(step.code, a, operand);
        else if (kind == JMP)
            at += jump_length(step, a, operand);
        else if (kind == RET)
            return step.code & FROM_A ? a : step.k;
        else if (step.code & TO_A)
            a = x;
        else
            x = a;
    }
    return SECCOMP_ALLOW;
}
