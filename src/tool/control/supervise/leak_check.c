#include "tool/control/supervise/leak_check.h"

#include "engine/base/text.h"
#include "engine/elf/symbols.h"
#include "tool/target/dump/live.h"

#include <sched.h>

enum { INSTRUCTION_LIMIT = 5 };

// The instruction that loads CLONE_UNTRACED, which is all that its byte at `flag_at` holds.
static const struct flag_load {
    uint16_t machine;
    uint8_t code[INSTRUCTION_LIMIT], size, flag_at;
} flag_loads[] = {
    {EM_X86_64, {0xba, 0x00, 0x07, 0x80, 0x00}, 5, 3}, // mov $0x800700, %edx
    {EM_386, {0x68, 0x00, 0x07, 0x80, 0x00}, 5, 3},    // push $0x800700
    {EM_AARCH64, {0x02, 0x10, 0xa0, 0x72}, 4, 1},      // movk w2, #0x80, lsl #16
};

bool leak_check_names_library(struct bytes text)
{
    static const char *const names[] = {"libasan.so", "liblsan.so", "libclang_rt.asan"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (bytes_contain(text, names[i]))
            return true;
    return false;
}

// Returns how many there are, and sets `last`.
static size_t count_loads(const struct flag_load *load, struct bytes code, const uint8_t **last)
{
    size_t count = 0;
    for (const uint8_t *at;
         code.size && (at = memmem(code.data, code.size, load->code, load->size));
         code = bytes_clip(code, (uint64_t)(at - code.data) + 1, UINT64_MAX)) {
        *last = at;
        count++;
    }
    return count;
}

// Without symbols, a load that is the only one in the file is the one.
static const uint8_t *find_load(const struct elf *elf, const struct flag_load *load)
{
    const uint8_t *found = NULL;
    struct elf_symbols symbols = elf_symbols_of(elf, SHT_SYMTAB);
    for (size_t i = 0; i < symbols.count; i++) {
        struct symbol symbol = elf_symbol_at(&symbols, i);
        if (symbol.name && text_starts_with(symbol.name, "_ZN11__sanitizer12StopTheWorldE") &&
            count_loads(load, bytes_clip(elf_bytes_at(elf, symbol.address), 0, symbol.size),
                        &found) == 1)
            return found;
    }
    size_t count = 0;
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].type == PT_LOAD && elf->segments[i].flags & PF_X)
            count += count_loads(load, elf_segment_bytes(elf, &elf->segments[i]), &found);
    return count == 1 ? found : NULL;
}

// The function that starts the tracer has this message.
bool leak_check_is_in(const struct elf *elf)
{
    for (size_t i = 0; i < elf->segment_count; i++)
        if (bytes_contain(elf_segment_bytes(elf, &elf->segments[i]),
                          "Failed spawning a tracer thread"))
            return true;
    return false;
}

uint64_t leak_check_find_flag(const struct elf *elf)
{
    for (size_t i = 0; i < COUNT(flag_loads); i++) {
        const struct flag_load *load = &flag_loads[i];
        const uint8_t *at = load->machine == elf->machine ? find_load(elf, load) : NULL;
        if (at)
            return (uint64_t)(at - elf->bytes.data) + load->flag_at;
    }
    return 0;
}

static bool is_flag_load(int tid, uint64_t flag)
{
    for (size_t i = 0; i < COUNT(flag_loads); i++) {
        const struct flag_load *load = &flag_loads[i];
        uint8_t code[INSTRUCTION_LIMIT];
        if (live_read(tid, flag - load->flag_at, code, load->size) == load->size &&
            memcmp(code, load->code, load->size) == 0)
            return true;
    }
    return false;
}

bool leak_check_clear_flag(int tid, const char *path, uint64_t offset)
{
    SCRATCH_ARENA(scratch);
    struct live_process live = {.tid = tid};
    if (offset)
        live_read_mappings(&scratch, &live);
    vector_for_each (mapping, &live.snapshot.mappings) {
        uint64_t distance = offset - mapping->file_offset, flag = mapping->start + distance;
        if (mapping->access & MAY_EXECUTE && distance < mapping->end - mapping->start &&
            text_equal(mapping->path, path))
            return is_flag_load(tid, flag) && live_write(tid, flag, "", 1);
    }
    return false;
}

bool leak_check_is_starting(const struct live_registers *registers)
{
    return live_call(registers) == CALL_CLONE &&
           live_argument(registers, 0) == (CLONE_VM | CLONE_FS | CLONE_FILES);
}
