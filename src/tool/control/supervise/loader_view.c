#include "tool/control/supervise/loader_view.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"

enum { STACK_WORDS = 2048 };

// The thread is at the loader's entry.
static bool fits(const struct live_registers *registers, const struct loader_layout *layout)
{
    uint8_t code[SITE_CODE_SIZE];
    uint64_t base = live_pc(registers) - layout->entry;
    return layout->debug && base % PAGE == 0 &&
           live_read(registers->tid, base + layout->sites[0], code, sizeof code) == sizeof code &&
           memcmp(code, layout->code, sizeof code) == 0;
}

static bool read_layout(int pid, struct loader_layout *out)
{
    SCRATCH_ARENA(scratch);
    const struct elf *program = elf_open(&scratch, NULL, proc_path(pid, "exe").text, NULL);
    const char *path =
        program ? bytes_string(elf_segment_bytes(program, elf_find_segment(program, PT_INTERP)), 0)
                : NULL;
    const struct elf *elf =
        path ? elf_open(&scratch, proc_path(pid, "root").text, path, NULL) : NULL;
    struct elf_symbols symbols = elf ? elf_symbols_of(elf, SHT_DYNSYM) : (struct elf_symbols){0};
    struct loader_layout layout = {0};
    for (size_t i = 0; i < symbols.count; i++) {
        struct symbol symbol = elf_symbol_at(&symbols, i);
        if (text_equal(symbol.name, "_dl_exception_create"))
            layout.sites[SITE_PLAIN_ERROR] = symbol.address;
        else if (text_equal(symbol.name, "_dl_exception_create_format"))
            layout.sites[SITE_FORMATTED_ERROR] = symbol.address;
        else if (text_equal(symbol.name, "_r_debug"))
            layout.debug = symbol.address;
    }
    if (!layout.sites[SITE_PLAIN_ERROR] || !layout.sites[SITE_FORMATTED_ERROR] || !layout.debug ||
        elf_bytes_at(elf, layout.sites[0]).size < sizeof layout.code)
        return false;
    memcpy(layout.code, elf_bytes_at(elf, layout.sites[0]).data, sizeof layout.code);
    layout.entry = elf->entry;
    *out = layout;
    return true;
}

uint64_t loader_view_find(int pid, struct loader_layout *layout)
{
    struct live_registers registers;
    if (!live_registers_read(pid, &registers) || registers.arch != &arch_x86_64)
        return 0;
    bool is_known =
        fits(&registers, layout) || (read_layout(pid, layout) && fits(&registers, layout));
    return is_known ? live_pc(&registers) - layout->entry : 0;
}

const char *loader_view_string(struct arena *arena, int tid, uint64_t address)
{
    char text[PATH_LIMIT];
    size_t size = address ? live_read(tid, address, text, sizeof text) : 0;
    return memchr(text, '\0', size) ? must(arena_strdup(arena, text)) : NULL;
}

linked_objects loader_view_objects(struct arena *arena, int tid, uint64_t debug, size_t limit)
{
    struct {
        uint64_t bias, name, dynamic, next;
    } map = {0};
    linked_objects objects = {0};
    live_read(tid, debug + sizeof(uint64_t), &map.next, sizeof map.next);
    while (map.next && objects.count < limit &&
           live_read(tid, map.next, &map, sizeof map) == sizeof map)
        must_push(arena, &objects,
                  (struct linked_object){.path = loader_view_string(arena, tid, map.name) ?: "",
                                         .bias = map.bias});
    return objects;
}

uint64_t function_argument(const struct live_registers *registers, unsigned index)
{
    static const uint8_t dwarf_numbers[] = {5, 4, 1, 2, 8, 9}; // rdi, rsi, rdx, rcx, r8, r9
    return live_slot(registers, registers->arch->registers[dwarf_numbers[index]].prstatus_slot);
}

// _dl_open keeps {file, mode, caller} on its stack, with __RTLD_DLOPEN set in the mode. The frame
// of dlopen itself, further out, has the file again.
struct dlopen_call loader_view_dlopen_call(const struct live_registers *registers)
{
    const uint32_t from_dlopen = 0x80000000, binding = 3, unknown = 0x03ffc0f0;
    uint64_t stack[STACK_WORDS];
    size_t count =
        live_read(registers->tid, live_sp(registers), stack, sizeof stack) / sizeof *stack;
    for (size_t i = 0; i + 2 < count; i++) {
        uint32_t mode = (uint32_t)stack[i + 1];
        if (!(mode & from_dlopen) || !(mode & binding) || mode & unknown || stack[i] < NULL_PAGES ||
            stack[i + 2] < NULL_PAGES)
            continue;
        for (size_t j = i + 3; j + 1 < count; j++)
            if (stack[j] == stack[i] && ((uint32_t)stack[j + 1] | from_dlopen) == mode)
                return (struct dlopen_call){.name = stack[i], .caller = stack[i + 2]};
    }
    return (struct dlopen_call){0};
}

static const char *string_argument(struct arena *arena, const struct live_registers *registers,
                                   unsigned index)
{
    return loader_view_string(arena, registers->tid, function_argument(registers, index));
}

struct loader_complaint loader_view_complaint(struct arena *arena,
                                              const struct live_registers *registers,
                                              enum loader_site site)
{
    struct loader_complaint complaint = {.object = string_argument(arena, registers, 1)};
    const char *words = string_argument(arena, registers, 2);
    if (site == SITE_PLAIN_ERROR) {
        complaint.detail = words;
        complaint.kind = text_contains(words, "static TLS")         ? COMPLAINT_STATIC_TLS
                         : text_contains(words, "executable stack") ? COMPLAINT_STACK
                                                                    : COMPLAINT_FILE;
    } else if (text_starts_with(words, "undefined symbol: %s")) {
        complaint.detail = string_argument(arena, registers, 3);
        complaint.kind = COMPLAINT_SYMBOL;
    } else if (text_starts_with(words, "version `%s' not found (required by %s)")) {
        complaint.detail = string_argument(arena, registers, 3);
        complaint.object = string_argument(arena, registers, 4);
        complaint.kind = COMPLAINT_VERSION;
    }
    return complaint.object && complaint.detail ? complaint : (struct loader_complaint){0};
}
