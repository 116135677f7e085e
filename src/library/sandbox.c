#include "library/sandbox.h"

#include "library/host.h"

#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { MAX_FILTERS = 32, MAX_INSTRUCTIONS = 8192 };

static struct bpf_instruction copies[MAX_INSTRUCTIONS];
static struct bpf_program filters[MAX_FILTERS];
static atomic_uint copied_count, filter_count;
static atomic_bool has_missed_one;
static THREAD_LOCAL volatile long call_in_hand; // inverted, so that 0 is none

static const struct bpf_instruction strict_mode[] = {
    {.code = BPF_LOAD},
    {.code = BPF_IF_EQUAL, .k = SYS_read, .if_true = 4},
    {.code = BPF_IF_EQUAL, .k = SYS_write, .if_true = 3},
    {.code = BPF_IF_EQUAL, .k = SYS_exit, .if_true = 2},
    {.code = BPF_IF_EQUAL, .k = SYS_rt_sigreturn, .if_true = 1},
    {.code = BPF_RETURN},
    {.code = BPF_RETURN, .k = SECCOMP_ALLOW},
};

static struct bpf_program or_strict_mode(const struct bpf_program *filter)
{
    return filter ? *filter
                  : (struct bpf_program){.length = COUNT(strict_mode), .instructions = strict_mode};
}

void sandbox_add_filter(const struct bpf_program *filter)
{
    struct bpf_program given = or_strict_mode(filter);
    unsigned start = atomic_fetch_add(&copied_count, given.length), index = MAX_FILTERS;
    if (start + given.length <= MAX_INSTRUCTIONS)
        index = filter_count++;
    if (index >= MAX_FILTERS) {
        has_missed_one = true;
        return;
    }
    memcpy(copies + start, given.instructions, given.length * sizeof *copies);
    filters[index].instructions = copies + start;
    __atomic_store_n(&filters[index].length, given.length, __ATOMIC_RELEASE);
}

bool sandbox_filter_allows(const struct bpf_program *filter, const struct system_call *call)
{
    struct bpf_program given = or_strict_mode(filter);
    return (int32_t)bpf_run(&given, call, 0) >= SECCOMP_LOG;
}

bool sandbox_has_filters(void)
{
    return filter_count != 0;
}

// The lower an action's number, the harsher it is.
static int32_t harshest_action(const struct system_call *call)
{
    int32_t harshest = SECCOMP_ALLOW;
    for (size_t i = 0; i < min_u64(filter_count, MAX_FILTERS); i++) {
        bool is_copied = __atomic_load_n(&filters[i].length, __ATOMIC_ACQUIRE);
        int32_t action = is_copied ? (int32_t)bpf_run(&filters[i], call, 0) : SECCOMP_ALLOW;
        harshest = action < harshest ? action : harshest;
    }
    return harshest;
}

bool sandbox_allows(const struct system_call *call)
{
    return harshest_action(call) >= SECCOMP_LOG;
}

bool sandbox_punishes(const struct system_call *call)
{
    return harshest_action(call) < SECCOMP_ERRNO;
}

// Once a filter is known, the kernel's one bit says nothing of others. So the answer is kept.
bool sandbox_has_unknown_filter(void)
{
    if (!filter_count && sandbox_call(SYSTEM_CALL(SYS_prctl, PR_GET_SECCOMP)) > 0)
        has_missed_one = true;
    return has_missed_one;
}

long unchecked_call(const struct system_call *call)
{
    const long *given = call->arguments;
#if defined(__x86_64__)
    register long r10 __asm__("r10") = given[3], r8 __asm__("r8") = given[4],
                      r9 __asm__("r9") = given[5];
    long result = call->number;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(given[0]), "S"(given[1]), "d"(given[2]), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
#else
    register long x8 __asm__("x8") = call->number, x0 __asm__("x0") = given[0],
                     x1 __asm__("x1") = given[1], x2 __asm__("x2") = given[2],
                     x3 __asm__("x3") = given[3], x4 __asm__("x4") = given[4],
                     x5 __asm__("x5") = given[5];
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
#endif
}

long sandbox_call(const struct system_call *call)
{
    if (sandbox_punishes(call))
        return -ENOSYS;
    long outer = call_in_hand;
    call_in_hand = ~call->number;
    long result = unchecked_call(call);
    call_in_hand = outer;
    return result;
}

bool sandbox_is_calling(long number)
{
    return call_in_hand == ~number;
}
