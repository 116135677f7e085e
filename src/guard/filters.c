#include "guard/filters.h"

#include "guard/bindings.h"
#include "guard/glibc.h"
#include "guard/init.h"
#include "guard/page_move.h"
#include "library/host.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#if defined(__x86_64__)
#define OWN_ARCH AUDIT_ARCH_X86_64
#else
#define OWN_ARCH AUDIT_ARCH_AARCH64
#endif

enum { MOST_FILTERS = 64, MOST_INSTRUCTIONS = 2 * BPF_MAXINSNS };

static struct sock_filter instructions[MOST_INSTRUCTIONS];
static size_t starts[MOST_FILTERS + 1], filter_count;
static enum guard_inherited_filter inherited_filter;
static bool exist, refuses_all, is_installing;
static THREAD_LOCAL bool is_installer;

void filters_start(enum guard_inherited_filter inherited)
{
    inherited_filter = inherited;
    exist = inherited != FILTER_NONE || filter_count || refuses_all;
}

static bool read_mode(const char *line, void *is_filtered)
{
    static const char field[] = "Seccomp:\t";
    if (strncmp(line, field, strlen(field)) != 0)
        return true;
    *(bool *)is_filtered = line[strlen(field)] != '0';
    return false;
}

enum guard_inherited_filter filters_find_inherited(void)
{
    bool is_filtered = false;
    if (!kernel_read_lines("/proc/self/status", read_mode, &is_filtered))
        is_filtered = KERNEL_CALL(SYS_prctl, PR_GET_SECCOMP) > 0;
    return is_filtered ? FILTER_UNKNOWN : FILTER_NONE;
}

bool filters_exist(void)
{
    return exist;
}

static uint32_t compute(unsigned operation, uint32_t a, uint32_t b)
{
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return a / b;
    case BPF_AND:
        return a & b;
    case BPF_OR:
        return a | b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << b % 32;
    case BPF_RSH:
        return a >> b % 32;
    default:
        return -a;
    }
}

static bool holds(unsigned test, uint32_t a, uint32_t b)
{
    return test == BPF_JEQ ? a == b : test == BPF_JGT ? a > b : test == BPF_JGE ? a >= b : a & b;
}

static uint32_t load(const struct sock_filter *at, const struct seccomp_data *call,
                     const uint32_t *memory)
{
    uint32_t word = BPF_MODE(at->code) == BPF_LEN ? sizeof *call : at->k;
    if (BPF_MODE(at->code) == BPF_ABS)
        memcpy(&word, (const char *)call + at->k, sizeof word);
    return BPF_MODE(at->code) == BPF_MEM ? memory[at->k] : word;
}

// The kernel has checked every jump and offset.
static uint32_t run(const struct sock_filter *at, const struct seccomp_data *call)
{
    for (uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};; at++) {
        uint32_t operand = BPF_SRC(at->code) == BPF_X ? x : at->k;
        unsigned operation = BPF_OP(at->code);
        switch (BPF_CLASS(at->code)) {
        case BPF_LD:
            a = load(at, call, memory);
            break;
        case BPF_LDX:
            x = load(at, call, memory);
            break;
        case BPF_ST:
        case BPF_STX:
            memory[at->k] = BPF_CLASS(at->code) == BPF_ST ? a : x;
            break;
        case BPF_ALU:
            if (operation == BPF_DIV && !operand)
                return SECCOMP_RET_KILL;
            a = compute(operation, a, operand);
            break;
        case BPF_JMP:
            at += operation == BPF_JA ? at->k : holds(operation, a, operand) ? at->jt : at->jf;
            break;
        case BPF_RET:
            return BPF_RVAL(at->code) == BPF_A ? a : at->k;
        default:
            a = x = BPF_MISCOP(at->code) == BPF_TAX ? a : x;
        }
    }
}

static bool is_the_loaders(long number)
{
    return number == SYS_mmap || number == SYS_mprotect || number == SYS_munmap ||
           number == SYS_openat || number == SYS_read || number == SYS_close ||
           number == SYS_prlimit64;
}

bool filters_allow(long number, const long arguments[SYSTEM_CALL_ARGUMENTS])
{
    while (__atomic_load_n(&is_installing, __ATOMIC_ACQUIRE) && !is_installer)
        continue;
    if (!exist)
        return true;
    if (refuses_all || (inherited_filter == FILTER_UNKNOWN && !is_the_loaders(number)))
        return false;
    struct seccomp_data call = {
        .nr = (int)number,
        .arch = OWN_ARCH,
        .instruction_pointer = (uintptr_t)next_definitions[WRAPPED_syscall],
    };
    memcpy(call.args, arguments, sizeof call.args);
    for (size_t i = 0; i < filter_count; i++) {
        uint32_t action = run(instructions + starts[i], &call) & ~SECCOMP_RET_DATA;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
            return false;
    }
    return true;
}

void filters_before_install(void)
{
    KEEP_ERRNO;
    page_move_stop();
    if (!guard_owns_heap()) // in a child of a bare clone, a lock may be held for ever
        return;
    glibc_prepare();
    heap_lock_all();
    is_installer = true;
    __atomic_store_n(&is_installing, true, __ATOMIC_SEQ_CST);
}

static bool keep(const struct sock_fprog *program)
{
    size_t size = program->len * sizeof *instructions, end = starts[filter_count];
    for (size_t i = 0; i < filter_count; i++) // each thread may install the same one
        if (starts[i + 1] - starts[i] == program->len &&
            memcmp(instructions + starts[i], program->filter, size) == 0)
            return true;
    if (filter_count == MOST_FILTERS || program->len > MOST_INSTRUCTIONS - end)
        return false;
    memcpy(instructions + end, program->filter, size);
    starts[filter_count + 1] = end + program->len;
    __atomic_store_n(&filter_count, filter_count + 1, __ATOMIC_RELEASE);
    return true;
}

void filters_after_install(bool succeeded, const struct sock_fprog *program)
{
    exist |= succeeded;
    refuses_all |= succeeded && !(program && keep(program));
    if (!is_installer)
        return;
    __atomic_store_n(&is_installing, false, __ATOMIC_RELEASE);
    is_installer = false;
    heap_unlock_all();
}
