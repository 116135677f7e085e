#include "tool/control/supervise/panic_sites.h"

#include "engine/elf/elf.h"
#include "tool/control/supervise/traits.h"
#include "tool/support/must.h"

#include <sys/stat.h>

// `movabs $CLASS, %reg` for the first eight registers, and the `cmp` that follows it in a catch.
enum { REX_W = 0x48, MOVABS = 0xb8, MOVABS_SIZE = 10, CMP = 0x39, CLASS_SIZE = 8 };
// `lea distance(%rip), %reg`, which follows soon in a throw.
enum { LEA = 0x8d, MODRM_ADDRESS = 0xc7, FROM_RIP = 0x05, LEA_SIZE = 7, THROW_WINDOW = 32 };

// Older versions of Rust have its bytes in the other order.
static const char *const classes[] = {"MOZ\0RUST", "TSUR\0ZOM"};

bool panic_is_rust_class(uint64_t word)
{
    return memcmp(&word, classes[0], CLASS_SIZE) == 0 || memcmp(&word, classes[1], CLASS_SIZE) == 0;
}

static bool loads_class(const uint8_t code[MOVABS_SIZE])
{
    uint64_t constant;
    memcpy(&constant, code + 2, sizeof constant);
    return code[0] == REX_W && (code[1] & ~7) == MOVABS && panic_is_rust_class(constant);
}

// A throw stores the class and then the address of a function; a catch compares it at once. What
// does neither has been moved out of a loop.
static enum panic_site_kind kind_at(struct bytes code, size_t at)
{
    struct bytes next = bytes_clip(code, at + MOVABS_SIZE, THROW_WINDOW);
    if (next.size < THROW_WINDOW || !loads_class(code.data + at))
        return PANIC_SITE_NONE;
    if (next.data[1] == CMP)
        return PANIC_SITE_CATCH;
    for (size_t i = 0; i + LEA_SIZE <= next.size; i++) {
        int32_t distance;
        memcpy(&distance, next.data + i + 3, sizeof distance);
        if (next.data[i + 1] == LEA && (next.data[i + 2] & MODRM_ADDRESS) == FROM_RIP)
            return at + MOVABS_SIZE + i + LEA_SIZE + (uint64_t)(int64_t)distance < code.size
                       ? PANIC_SITE_THROW
                       : PANIC_SITE_NONE;
    }
    return PANIC_SITE_NONE;
}

// Without both kinds, and room for all, it leaves none.
static void find_sites(struct panic_sites *sites, struct bytes code, const char *class)
{
    size_t counts[PANIC_SITE_CATCH + 1] = {0};
    const uint8_t *end = code.data + code.size;
    for (const uint8_t *at = code.data + 2;
         at < end && (at = memmem(at, (size_t)(end - at), class, CLASS_SIZE)) != NULL; at++) {
        size_t offset = (size_t)(at - 2 - code.data);
        enum panic_site_kind kind = kind_at(code, offset);
        counts[kind]++;
        if (kind != PANIC_SITE_NONE && sites->count < PANIC_SITE_LIMIT)
            sites->offsets[sites->count++] = (uint32_t)offset;
    }
    sites->is_unknown = counts[PANIC_SITE_NONE] || sites->count;
    if (!counts[PANIC_SITE_THROW] || !counts[PANIC_SITE_CATCH] ||
        counts[PANIC_SITE_THROW] + counts[PANIC_SITE_CATCH] > sites->count)
        sites->count = 0;
}

static void search(const struct elf *elf, struct panic_sites *sites)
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

const struct panic_sites *panic_sites_of(struct arena *arena, struct map *cache, const char *path)
{
    struct stat file = {0};
    uint64_t key = stat(path, &file) == 0 ? traits_file_key(&file) : 0;
    struct panic_sites *sites = map_get(cache, key);
    if (!sites) {
        SCRATCH_ARENA(scratch);
        sites = must(arena_new(arena, struct panic_sites));
        const struct elf *elf = elf_open(&scratch, NULL, path, NULL);
        if (elf)
            search(elf, sites);
        must(map_put(arena, cache, key, sites));
    }
    return sites;
}

// From a register's number in an instruction.
static int slot_of(unsigned number)
{
    return arch_x86_64.registers[arch_x86_dwarf_number(&arch_x86_64, number)].prstatus_slot;
}

enum panic_site_kind panic_site_pass(struct live_registers *registers)
{
    uint8_t code[MOVABS_SIZE + 2];
    uint64_t class;
    if (live_read(registers->tid, live_pc(registers), code, sizeof code) != sizeof code)
        return PANIC_SITE_NONE;
    memcpy(&class, code + 2, sizeof class);
    live_set_slot(registers, slot_of(code[1] & 7), class);
    live_set_pc(registers, live_pc(registers) + MOVABS_SIZE);
    live_registers_write(registers);
    return code[MOVABS_SIZE + 1] == CMP ? PANIC_SITE_CATCH : PANIC_SITE_THROW;
}

// The thread is at `cmp %class, (%exception)`.
uint64_t panic_site_exception(const struct live_registers *registers)
{
    uint8_t code[3] = {0};
    live_read(registers->tid, live_pc(registers), code, sizeof code);
    return live_slot(registers, slot_of((code[0] & 1U) << 3 | (code[2] & 7U)));
}
