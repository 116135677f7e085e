#include "tool/control/probe/signal_filter.h"

#include "engine/base/file.h"
#include "tool/control/probe/injection.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/loader/binary.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    // Programs that have a C library seldom make these calls themselves, and to search takes time.
    OWN_CODE_LIMIT = 1 << 20,
    NUMBER_OF_MMAP = 9,
    NUMBER_OF_SIGACTION = 13,
    NUMBER_OF_SIGPROCMASK = 14,
    NUMBER_OF_PRCTL = 157,
    JUMP = 0xe9,
    JUMP_SIZE = 5,
    SYSCALL_SIZE = 2,
};

enum { TRAP_BIT = 1 << (SIGTRAP - 1), WITNESS_BITS = 1 << (SIGILL - 1) | 1 << (SIGSTKFLT - 1) };

// At a `syscall`, rcx, r11 and the flags are free. The way back is in r11. What syscall() is given
// is not read, since programs use its EFAULT to test an address.
enum { ANY_CALL_ENTRY = 0, KNOWN_CALL_ENTRY = 0x22, ALARM = 0x58 };
// clang-format off
static const uint8_t checks[] = {
    0x3d, 0x9d, 0x00, 0x00, 0x00,       //        cmp $157, %eax
    0x75, 0x05,                         //        jne 0f
    0x83, 0xff, 0x04, 0x74, 0x4c,       //        cmp $4, %edi;      je alarm   PR_SET_DUMPABLE
    0x83, 0xf8, 0x0d, 0x74, 0x0a,       // 0:     cmp $13, %eax;     je 1f
    0x83, 0xf8, 0x0e, 0x75, 0x43,       //        cmp $14, %eax;     jne out
    0x83, 0xff, 0x02, 0x77, 0x3e,       //        cmp $2, %edi;      ja out
    0x48, 0x85, 0xf6, 0x75, 0x38,       // 1:     test %rsi, %rsi;   jnz alarm
    0xeb, 0x37,                         //        jmp out
    0x48, 0x85, 0xf6, 0x74, 0x32,       // known: test %rsi, %rsi;   jz out
    0x83, 0xf8, 0x0d, 0x74, 0x0e,       //        cmp $13, %eax;     je 2f
    0x83, 0xf8, 0x0e, 0x75, 0x28,       //        cmp $14, %eax;     jne out
    0x83, 0xff, 0x02, 0x77, 0x23,       //        cmp $2, %edi;      ja out
    0x8b, 0x0e, 0xeb, 0x0e,             //        mov (%rsi), %ecx;  jmp 3f
    0x48, 0x83, 0x3e, 0x00, 0x74, 0x19, // 2:     cmpq $0, (%rsi);   je out     SIG_DFL
    0x83, 0xff, 0x05, 0x74, 0x13,       //        cmp $5, %edi;      je alarm
    0x8b, 0x4e, 0x18,                   //        mov 24(%rsi), %ecx            sa_mask
    0x81, 0xe1, 0x18, 0x80, 0x00, 0x00, // 3:     and $0x8018, %ecx
    0x74, 0x09,                         //        jz out
    0x81, 0xf9, 0x18, 0x80, 0x00, 0x00, //        cmp $0x8018, %ecx
    0x74, 0x01,                         //        je out
    0x90,                               // alarm: nop
    0x41, 0xff, 0xe3,                   // out:   jmp *%r11
};
// clang-format on

// The size of one of the moves that load a system call's arguments, if it would do the same at any
// address; or else 0. A decoder would take longer to load than a short command takes to run.
static size_t size_of_move(const uint8_t *code)
{
    static const uint8_t plain[] = {0x31, 0x33, 0x63, 0x88, 0x89, 0x8b, 0x8d, 0xc7};
    static const uint8_t vector[] = {0x10, 0x11, 0x28, 0x29, 0x6f, 0x7f, 0xd6, 0xef};
    size_t at = code[0] == 0x66 && code[1] == 0x0f;
    bool is_wide = (code[at] & 0xf8) == 0x48;
    at += (code[at] & 0xf0) == 0x40;
    uint8_t opcode = code[at++];
    if ((opcode & 0xf8) == 0xb8)
        return at + (is_wide ? 8 : 4);
    if (opcode == 0x0f ? !memchr(vector, code[at++], sizeof vector)
                       : !memchr(plain, opcode, sizeof plain))
        return 0;
    unsigned mode = code[at] >> 6, base = code[at] & 7;
    at++;
    if (mode != 3 && base == 4)
        base = code[at++] & 7;
    if (mode == 0 && base == 5)
        return 0;
    return at + (mode == 1 ? 1 : mode == 2 ? 4 : 0) + (opcode == 0xc7 ? 4 : 0);
}

// The first instruction is as long as a jump. The file's bytes go on past the window.
static void add_site(const struct elf *elf, const uint8_t *code, bool is_any_call,
                     struct signal_sites *sites)
{
    enum { LONGEST_MOVE = 15 };
    uint64_t offset = (uint64_t)(code - elf->bytes.data);
    if (elf->bytes.size - offset < SIGNAL_SITE_SIZE + LONGEST_MOVE)
        return;
    for (size_t at = JUMP_SIZE, size = 1; size && at + SYSCALL_SIZE <= SIGNAL_SITE_SIZE;
         at += size = size_of_move(code + at)) {
        if (code[at] != 0x0f || code[at + 1] != 0x05 || sites->count == SIGNAL_SITE_LIMIT)
            continue;
        struct signal_site *site = &sites->items[sites->count++];
        *site = (struct signal_site){
            .offset = offset, .size = (uint8_t)(at + SYSCALL_SIZE), .is_any_call = is_any_call};
        memcpy(site->code, code, site->size);
        return;
    }
}

static void search(const struct elf *elf, struct bytes code, struct signal_sites *sites)
{
    static const uint8_t last_argument[] = {0x4c, 0x8b, 0x4c, 0x24, 0x08, 0x0f, 0x05};
    static const uint8_t numbers[] = {NUMBER_OF_SIGACTION, NUMBER_OF_SIGPROCMASK, NUMBER_OF_PRCTL};
    if (code.size < sizeof last_argument)
        return;
    const uint8_t *end = code.data + code.size - 3;
    for (size_t i = 0; i < COUNT(numbers); i++)
        for (const uint8_t *at = code.data + 1; (at = memchr(at, numbers[i], (size_t)(end - at)));
             at++)
            if (at[-1] == 0xb8 && !at[1] && !at[2] && !at[3]) // mov $number, %eax
                add_site(elf, at - 1, *at == NUMBER_OF_PRCTL, sites);
    const uint8_t *any = memmem(code.data, code.size, last_argument, sizeof last_argument);
    if (any)
        add_site(elf, any, true, sites);
}

// glibc's other calls block all signals or none, and each page that is changed must be copied.
static bool search_glibc(const struct elf *elf, struct signal_sites *sites)
{
    struct symbol functions[] = {elf_export_named(elf, "__libc_sigaction"),
                                 elf_export_named(elf, "pthread_sigmask"),
                                 elf_export_named(elf, "syscall"), elf_export_named(elf, "prctl")};
    for (size_t f = 0; f < COUNT(functions) && functions[0].size; f++)
        search(elf, bytes_clip(elf_bytes_at(elf, functions[f].address), 0, functions[f].size),
               sites);
    return functions[0].size;
}

void signal_sites_find(const struct elf *elf, bool is_c_library, struct signal_sites *out)
{
    const struct elf_segment *code = elf->segments, *end = code + elf->segment_count;
    while (code < end && (code->type != PT_LOAD || !(code->flags & PF_X)))
        code++;
    *out = (struct signal_sites){.is_static = !is_c_library && !elf_find_segment(elf, PT_INTERP)};
    if (code == end)
        return;
    out->code_start = code->offset;
    out->code_end = code->offset + code->memory_size;
    if (is_c_library ? !search_glibc(elf, out)
                     : out->is_static || code->file_size <= OWN_CODE_LIMIT)
        search(elf, elf_segment_bytes(elf, code), out);
}

static uint64_t mask_of(int tid)
{
    uint64_t mask = 0;
    ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask);
    return mask;
}

// Has the thread map a page near `hint`, by the `syscall` at `gate`. Returns its address or 0.
static uint64_t map_page(const struct live_registers *registers, uint64_t gate, uint64_t hint)
{
    const uint64_t arguments[] = {
        hint, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX, 0};
    uint64_t page = inject_call(registers, gate, NUMBER_OF_MMAP, arguments, COUNT(arguments));
    return page % PAGE == 0 && page - hint + (1 << 30) < (1U << 31) ? page : 0;
}

// Puts a distance, which counts from its own end, at an offset in code that will lie at `address`.
static size_t put_distance(uint8_t *code, size_t at, uint64_t address, uint64_t target)
{
    uint32_t distance = (uint32_t)(target - (address + at + sizeof distance));
    memcpy(code + at, &distance, sizeof distance);
    return at + sizeof distance;
}

static bool write_code(int memory_fd, uint64_t address, const void *code, size_t size)
{
    return pwrite(memory_fd, code, size, (off_t)address) == (ssize_t)size;
}

uint64_t signal_filter_install(const struct signal_sites *sites, const struct mapping *code,
                               const struct live_registers *registers, int memory_fd)
{
    static const uint8_t load_r11[] = {0x4c, 0x8d, 0x1d}; // lea distance(%rip), %r11
    enum { DETOUR_EXTRA = sizeof load_r11 + 4 + JUMP_SIZE - SYSCALL_SIZE };
    uint8_t filter[sizeof checks + (size_t)SIGNAL_SITE_LIMIT * (SIGNAL_SITE_SIZE + DETOUR_EXTRA)];
    _Static_assert(sizeof filter <= PAGE, "it must fit a page");
    const struct signal_site *first = sites->items, *end = first + sites->count;
    uint64_t bias = code->start - code->file_offset;
    size_t size = sizeof checks;
    for (const struct signal_site *site = first; site < end; site++) {
        uint8_t found[SIGNAL_SITE_SIZE]; // the file may have been replaced
        if (!file_read_at(memory_fd, bias + site->offset, found, site->size) ||
            memcmp(found, site->code, site->size) != 0)
            return 0;
        size += site->size + DETOUR_EXTRA;
    }
    // The rest of the code's last page is unused. A loader has just shown that seccomp allows mmap.
    uint64_t home = bias + sites->code_end;
    if (home + size > align_up(home, PAGE) || home + size > code->end)
        home = sites->is_static && proc_status_number(registers->tid, "Seccomp")
                   ? 0
                   : map_page(registers, bias + first->offset + first->size - SYSCALL_SIZE,
                              bias - 64 * (uint64_t)PAGE);
    if (!home)
        return 0;

    size_t detours[SIGNAL_SITE_LIMIT], at = sizeof checks;
    memcpy(filter, checks, sizeof checks);
    for (const struct signal_site *site = first; site < end; site++) {
        size_t moves = site->size - SYSCALL_SIZE;
        detours[site - first] = at;
        memcpy(mempcpy(filter + at, site->code, moves), load_r11, sizeof load_r11);
        at = put_distance(filter, at + moves + sizeof load_r11, home, bias + site->offset + moves);
        filter[at] = JUMP;
        at = put_distance(filter, at + 1, home,
                          home + (site->is_any_call ? ANY_CALL_ENTRY : KNOWN_CALL_ENTRY));
    }
    bool is_written = write_code(memory_fd, home, filter, size);
    for (const struct signal_site *site = first; is_written && site < end; site++) {
        uint8_t jump[JUMP_SIZE] = {JUMP};
        put_distance(jump, 1, bias + site->offset, home + detours[site - first]);
        is_written = write_code(memory_fd, bias + site->offset, jump, sizeof jump);
    }
    return is_written ? home + ALARM : 0;
}

static bool is_witnessed(uint64_t mask)
{
    return !(mask & TRAP_BIT) == ((mask & WITNESS_BITS) != WITNESS_BITS);
}

bool signal_witnesses_hold(int tid)
{
    return is_witnessed(mask_of(tid));
}

bool signal_witnesses_restore(int tid)
{
    uint64_t mask = mask_of(tid) | TRAP_BIT;
    return is_witnessed(mask) && ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask) == 0;
}

bool signal_call_is_harmless(const struct live_registers *registers, bool may_trace_all)
{
    int tid = registers->tid, first = (int)live_argument(registers, 0);
    uint64_t address = live_argument(registers, 1), set, mask = mask_of(tid);
    uint32_t number = (uint32_t)live_slot(registers, registers->arch->syscalls.result_slot);
    if (number == NUMBER_OF_PRCTL)
        return may_trace_all || live_argument(registers, 1) != 0;
    if (number == NUMBER_OF_SIGACTION) {
        struct {
            uint64_t handler, flags, restorer, mask;
        } action;
        return live_read(tid, address, &action, sizeof action) != sizeof action ||
               !action.handler || (first != SIGTRAP && is_witnessed(action.mask));
    }
    if (live_read(tid, address, &set, sizeof set) != sizeof set)
        return true;
    return is_witnessed(first == SIG_BLOCK ? mask | set : first == SIG_UNBLOCK ? mask & ~set : set);
}
