#include "tool/control/replay/unrepeatable.h"

#include "engine/dwarf/cfi.h"
#include "tool/control/supervise/traits.h"
#include "tool/support/must.h"

#include <sys/random.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

enum { ESCAPE = 0x0f, RDTSC = 0x31, CPUID = 0xa2, GROUP_7 = 0x01, RDTSCP = 0xf9, GROUP_9 = 0xc7 };
enum { FIRST_RANDOM = 0xf0, STATUS_FLAGS = 0x8d5, CARRY_FLAG = 1, NOP = 0x90 };

// Whether these could be the opcode of one. Only decoding from its function's start can tell.
static bool may_be_one(const uint8_t code[3])
{
    return code[1] == RDTSC || code[1] == CPUID || (code[1] == GROUP_7 && code[2] == RDTSCP) ||
           (code[1] == GROUP_9 && code[2] >= FIRST_RANDOM);
}

static void search_function(struct arena *arena, const struct elf *elf, uint64_t start,
                            uint64_t end, unrepeatables *out)
{
    struct dataflow flow;
    for (uint64_t at = start; at < end && dataflow_decode(elf_bytes_at(elf, at), at, &flow);
         at += flow.length) {
        if (flow.kind != OP_UNREPEATABLE)
            continue;
        const uint8_t *opcode = memchr(elf_bytes_at(elf, at).data, ESCAPE, flow.length);
        must_push(arena, out,
                  (struct unrepeatable){.offset = at,
                                        .gives = opcode[1] == RDTSC     ? GIVES_TIME
                                                 : opcode[1] == GROUP_7 ? GIVES_TIME_AND_CPU
                                                 : opcode[1] == CPUID   ? GIVES_IDENTITY
                                                                        : GIVES_RANDOM,
                                        .destination = flow.operands[0],
                                        .length = flow.length});
    }
}

static void search_segment(struct arena *arena, const struct elf *elf,
                           const struct elf_segment *segment, unrepeatables *out)
{
    SCRATCH_ARENA(scratch);
    struct cfi_table table = cfi_eh_frame(&scratch, elf);
    struct bytes code = elf_segment_bytes(elf, segment);
    struct cfi_row row = {0};
    for (size_t i = 0; i + 3 <= code.size; i++) {
        uint64_t address = segment->address + i;
        if (code.data[i] == ESCAPE && may_be_one(code.data + i) && address >= row.function_end &&
            cfi_find_row(&table, address, &row))
            search_function(arena, elf, row.function_start, row.function_end, out);
    }
}

const unrepeatables *unrepeatables_of(struct arena *arena, struct map *cache,
                                      const struct observed_module *module)
{
    struct stat file = {0};
    uint64_t key = stat(module->file, &file) == 0 ? traits_file_key(&file) : 0;
    unrepeatables *found = key ? map_get(cache, key) : NULL;
    if (found)
        return found;
    found = must(arena_new(arena, unrepeatables));
    const struct elf *elf = module->elf;
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].type == PT_LOAD && elf->segments[i].flags & PF_X)
            search_segment(arena, elf, &elf->segments[i], found);
    must(map_put(arena, cache, key, found));
    return found;
}

void unrepeatable_carry_out(const struct unrepeatable *instruction, struct cpu_state *cpu)
{
    cpu->pc += instruction->length;
#ifdef __x86_64__
    unsigned words[4] = {0};
    uint64_t value = 0;
    if (instruction->gives == GIVES_IDENTITY) {
        __cpuid_count((unsigned)cpu->rax, (unsigned)cpu->rcx, words[0], words[1], words[2],
                      words[3]);
        cpu->rax = words[0];
        cpu->rbx = words[1];
        cpu->rcx = words[2];
        cpu->rdx = words[3];
    } else if (instruction->gives == GIVES_RANDOM) {
        (void)!getrandom(&value, instruction->destination.size, 0);
        cpu_set_register(cpu, instruction->destination.number, value);
        cpu->flags = (cpu->flags & ~(uint64_t)STATUS_FLAGS) | CARRY_FLAG;
    } else {
        value = __builtin_ia32_rdtscp(words);
        cpu->rax = (uint32_t)value;
        cpu->rdx = value >> 32;
        cpu->rcx = instruction->gives == GIVES_TIME_AND_CPU ? words[0] : cpu->rcx;
    }
#endif
}

void unrepeatable_forbid(const struct unrepeatable *instruction, int memory_fd, uint64_t address)
{
    const uint8_t ud2[] = {ESCAPE, 0x0b, NOP, NOP, NOP, NOP};
    (void)!pwrite(memory_fd, ud2, min_u64(instruction->length, sizeof ud2), (off_t)address);
}
