#include "guard/filters.h"

#include "guard/bindings.h"
#include "guard/glibc.h"
#include "guard/init.h"
#include "guard/page_move.h"
#include "library/host.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

enum { MOST_FILTERS = 64, MOST_INSTRUCTIONS = 2 * BPF_MAXINSNS };

static struct bpf_instruction instructions[MOST_INSTRUCTIONS];
static struct bpf_program filters[MOST_FILTERS];
static size_t instruction_count, filter_count;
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
    struct system_call call = {.number = number};
    memcpy(call.arguments, arguments, sizeof call.arguments);
    uint64_t pc = (uintptr_t)next_definitions[WRAPPED_syscall];
    for (size_t i = 0; i < filter_count; i++) {
        uint32_t action = bpf_run(&filters[i], &call, pc) & ~SECCOMP_RET_DATA;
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

static bool keep(const struct bpf_program *program)
{
    size_t size = program->length * sizeof *instructions;
    for (size_t i = 0; i < filter_count; i++) // each thread may install the same one
        if (filters[i].length == program->length &&
            memcmp(filters[i].instructions, program->instructions, size) == 0)
            return true;
    if (filter_count == MOST_FILTERS || program->length > MOST_INSTRUCTIONS - instruction_count)
        return false;
    filters[filter_count].length = program->length;
    filters[filter_count].instructions =
        memcpy(instructions + instruction_count, program->instructions, size);
    instruction_count += program->length;
    __atomic_store_n(&filter_count, filter_count + 1, __ATOMIC_RELEASE);
    return true;
}

void filters_after_install(bool succeeded, const struct bpf_program *program)
{
    exist |= succeeded;
    refuses_all |= succeeded && !(program && keep(program));
    if (!is_installer)
        return;
    __atomic_store_n(&is_installing, false, __ATOMIC_RELEASE);
    is_installer = false;
    heap_unlock_all();
}
