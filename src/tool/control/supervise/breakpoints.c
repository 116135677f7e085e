#include "tool/control/supervise/breakpoints.h"

#include "engine/base/file.h"
#include "engine/elf/elf.h"
#include "tool/control/supervise/traits.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

// `movabs $CLASS, %reg` for the first eight registers, and the `cmp` that follows it in a catch.
enum { REX_W = 0x48, INT3 = 0xcc, MOVABS = 0xb8, MOVABS_SIZE = 10, CMP = 0x39, CLASS_SIZE = 8 };
// `lea distance(%rip), %reg`, which follows soon in a throw.
enum { LEA = 0x8d, MODRM_ADDRESS = 0xc7, FROM_RIP = 0x05, LEA_SIZE = 7, THROW_WINDOW = 32 };

// Older versions of Rust have its bytes in the other order.
static const char *const classes[] = {"MOZ\0RUST", "TSUR\0ZOM"};

bool breakpoint_is_rust_class(uint64_t word)
{
    return memcmp(&word, classes[0], CLASS_SIZE) == 0 || memcmp(&word, classes[1], CLASS_SIZE) == 0;
}

static bool loads_class(const uint8_t code[MOVABS_SIZE], uint8_t first)
{
    uint64_t constant;
    memcpy(&constant, code + 2, sizeof constant);
    return code[0] == first && (code[1] & ~7) == MOVABS && breakpoint_is_rust_class(constant);
}

// A throw stores the class and then the address of a function; a catch compares it at once. What
// does neither has been moved out of a loop.
static enum breakpoint_kind kind_at(struct bytes code, size_t at)
{
    struct bytes next = bytes_clip(code, at + MOVABS_SIZE, THROW_WINDOW);
    if (next.size < THROW_WINDOW || !loads_class(code.data + at, REX_W))
        return BREAKPOINT_NONE;
    if (next.data[1] == CMP)
        return BREAKPOINT_CATCH;
    for (size_t i = 0; i + LEA_SIZE <= next.size; i++) {
        int32_t distance;
        memcpy(&distance, next.data + i + 3, sizeof distance);
        if (next.data[i + 1] == LEA && (next.data[i + 2] & MODRM_ADDRESS) == FROM_RIP)
            return at + MOVABS_SIZE + i + LEA_SIZE + (uint64_t)(int64_t)distance < code.size
                       ? BREAKPOINT_THROW
                       : BREAKPOINT_NONE;
    }
    return BREAKPOINT_NONE;
}

// Without both kinds, and room for all, it leaves none.
static void find_sites(struct breakpoint_sites *sites, struct bytes code, const char *class)
{
    size_t counts[BREAKPOINT_CATCH + 1] = {0};
    const uint8_t *end = code.data + code.size;
    for (const uint8_t *at = code.data + 2;
         at < end && (at = memmem(at, (size_t)(end - at), class, CLASS_SIZE)) != NULL; at++) {
        size_t offset = (size_t)(at - 2 - code.data);
        enum breakpoint_kind kind = kind_at(code, offset);
        counts[kind]++;
        if (kind != BREAKPOINT_NONE && sites->count < BREAKPOINT_LIMIT)
            sites->offsets[sites->count++] = (uint32_t)offset;
    }
    sites->is_unknown = counts[BREAKPOINT_NONE] || sites->count;
    if (!counts[BREAKPOINT_THROW] || !counts[BREAKPOINT_CATCH] ||
        counts[BREAKPOINT_THROW] + counts[BREAKPOINT_CATCH] > sites->count)
        sites->count = 0;
}

static void search(const struct elf *elf, struct breakpoint_sites *sites)
{
    const struct elf_section *text = elf_find_section(elf, ".text");
    struct bytes code = elf_section_bytes(elf, text);
    sites->is_unknown = elf->machine != EM_X86_64 || code.size < MOVABS_SIZE || code.size >> 32;
    for (size_t i = 0; !sites->is_unknown && i < COUNT(classes); i++)
        find_sites(sites, code, classes[i]);
    sites->is_unknown &= !sites->count;
    sites->text_offset = text ? text->offset : 0;
    sites->loads_std = !sites->count && bytes_contain(elf_dynamic_names(elf), "libstd-");
    sites->is_rust =
        sites->count || sites->loads_std ||
        bytes_contain(elf_section_bytes(elf, elf_find_section(elf, ".rodata")), "RUST_BACKTRACE");
}

const struct breakpoint_sites *breakpoint_sites_of(struct arena *arena, struct map *cache,
                                                   const char *path)
{
    struct stat file = {0};
    uint64_t key = stat(path, &file) == 0 ? traits_file_key(&file) : 0;
    struct breakpoint_sites *sites = map_get(cache, key);
    if (!sites) {
        SCRATCH_ARENA(scratch);
        sites = must(arena_new(arena, struct breakpoint_sites));
        const struct elf *elf = elf_open(&scratch, NULL, path, NULL);
        if (elf)
            search(elf, sites);
        must(map_put(arena, cache, key, sites));
    }
    return sites;
}

// The code is checked first, since the program may have changed or unmapped it.
static void replace_first_byte(int memory_fd, uint64_t address, uint8_t old, uint8_t new)
{
    uint8_t code[MOVABS_SIZE];
    if (file_read_at(memory_fd, address, code, sizeof code) == sizeof code &&
        loads_class(code, old))
        (void)!pwrite(memory_fd, &new, 1, (off_t)address);
}

static void replace_all(const struct breakpoints *breakpoints, int memory_fd, uint8_t old,
                        uint8_t new)
{
    for (size_t i = 0; i < breakpoints->sites->count; i++)
        replace_first_byte(memory_fd, breakpoints->text + breakpoints->sites->offsets[i], old, new);
}

static void replace_all_in(const struct breakpoints *breakpoints, int tid, uint8_t old, uint8_t new)
{
    int fd = breakpoints->sites ? open(proc_path(tid, "mem").text, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    replace_all(breakpoints, fd, old, new);
    close(fd);
}

void breakpoints_insert(const struct breakpoints *breakpoints, int tid)
{
    replace_all_in(breakpoints, tid, REX_W, INT3);
}

void breakpoints_remove(const struct breakpoints *breakpoints, int tid)
{
    replace_all_in(breakpoints, tid, INT3, REX_W);
}

void breakpoints_remove_through(const struct breakpoints *breakpoints, int memory_fd)
{
    replace_all(breakpoints, memory_fd, INT3, REX_W);
}

// One byte into the instruction, where only the trap can leave a thread; also once it is removed.
static bool has_trapped(const struct live_registers *registers, uint8_t code[MOVABS_SIZE + 2])
{
    return registers->arch == &arch_x86_64 &&
           live_read(registers->tid, live_pc(registers) - 1, code, MOVABS_SIZE + 2) ==
               MOVABS_SIZE + 2 &&
           (loads_class(code, INT3) || loads_class(code, REX_W));
}

// From a register's number in an instruction.
static int slot_of(unsigned number)
{
    static const uint8_t dwarf_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return arch_x86_64.registers[number < COUNT(dwarf_numbers) ? dwarf_numbers[number] : number]
        .prstatus_slot;
}

enum breakpoint_kind breakpoint_pass(struct live_registers *registers)
{
    const struct arch *arch = registers->arch;
    uint8_t code[MOVABS_SIZE + 2];
    uint64_t class;
    if (!has_trapped(registers, code))
        return BREAKPOINT_NONE;
    memcpy(&class, code + 2, sizeof class);
    live_set_slot(registers, slot_of(code[1] & 7), class);
    live_set_slot(registers, arch->registers[arch->pc].prstatus_slot,
                  live_pc(registers) - 1 + MOVABS_SIZE);
    live_registers_write(registers);
    return code[MOVABS_SIZE + 1] == CMP ? BREAKPOINT_CATCH : BREAKPOINT_THROW;
}

// The thread is at `cmp %class, (%exception)`.
uint64_t breakpoint_exception(const struct live_registers *registers)
{
    uint8_t code[3] = {0};
    live_read(registers->tid, live_pc(registers), code, sizeof code);
    return live_slot(registers, slot_of((code[0] & 1U) << 3 | (code[2] & 7U)));
}

int breakpoints_before_detach(const struct breakpoints *breakpoints, int tid, int stop,
                              double deadline)
{
    struct live_registers registers;
    uint8_t code[MOVABS_SIZE + 2];
    breakpoints_remove(breakpoints, tid);
    if (stop < 0 || !live_registers_read(tid, &registers) || !has_trapped(&registers, code))
        return stop;
    while (stop >> 8 == PTRACE_EVENT_STOP) { // which is reported ahead of the signal
        live_request(PTRACE_CONT, tid, 0);
        stop = live_await_stop(tid, deadline);
    }
    return stop == SIGTRAP && breakpoint_pass(&registers) ? 0 : stop;
}
