// Machine code: the instruction that a fault is explained by, the data flow that `why` follows, and
// the sites at which `provoke` pauses. None of it is run.
#include "fuzz/target.h"
#include "tool/control/pause/sites.h"
#include "tool/support/must.h"
#include "tool/target/decode/borrowed.h"
#include "tool/target/decode/tested_bits.h"

enum { ADDRESS = 0x401000, GENERAL_REGISTERS = 16, VECTOR_REGISTERS = 32 };

static bool is_register(uint8_t number, unsigned count)
{
    return number == NO_REGISTER || number < count;
}

static void check_operand(const struct flow_operand *operand)
{
    bool is_known = true;
    if (operand->kind == OPERAND_GENERAL)
        is_known = operand->number < GENERAL_REGISTERS;
    else if (operand->kind == OPERAND_VECTOR)
        is_known = operand->number < VECTOR_REGISTERS;
    else if (operand->kind == OPERAND_MEMORY)
        is_known = is_register(operand->number, GENERAL_REGISTERS) &&
                   is_register(operand->index, GENERAL_REGISTERS);
    require(is_known, "SUMMARY: an operand is in no register");
}

static void check_lanes(const struct dataflow *flow)
{
    require(flow->destination < FLOW_OPERANDS, "SUMMARY: a move has no destination");
    unsigned width = flow->operands[flow->destination].size;
    require(width > 0 && width <= WIDEST_OPERAND, "SUMMARY: a move has no width that lanes cover");
    for (const struct lane *lane = flow->lanes; lane < flow->lanes + width; lane++)
        require(lane->operand == LANE_IS_ZERO ||
                    (lane->operand < FLOW_OPERANDS &&
                     lane->offset < flow->operands[lane->operand].size),
                "SUMMARY: a moved byte comes from outside its operand");
}

static void check_flow(const struct dataflow *flow, size_t length)
{
    require(flow->length == length, "SUMMARY: the decoders differ on a length");
    require(!flow->displacement_at || flow->displacement_at + sizeof(int32_t) <= length,
            "SUMMARY: a displacement lies outside its instruction");
    for (size_t i = 0; i < FLOW_OPERANDS; i++)
        check_operand(&flow->operands[i]);
    if (flow->kind == OP_MOVE)
        check_lanes(flow);
}

static void check_instruction(const struct arch *arch, const struct instruction *in, size_t room)
{
    require(in->length > 0 && in->length <= room && in->access_count <= MAX_ACCESSES,
            "SUMMARY: an instruction is longer than its code, or has too many accesses");
    unsigned count = arch->register_count;
    bool is_known = is_register(in->destination, count) && is_register(in->source, count);
    for (const struct access *each = in->accesses; each < in->accesses + in->access_count; each++)
        is_known &= is_register(each->base, count) && is_register(each->index, count);
    require(is_known, "SUMMARY: an instruction uses no known register");
}

// Returns whether all of it decodes.
static bool decode(const struct arch *arch, struct bytes code)
{
    if (arch != &arch_aarch64)
        isa_tested_bits(code, ADDRESS, arch->word_size);
    bool is_clean = code.size > 0;
    for (size_t at = 0; at < code.size;) {
        struct bytes rest = bytes_clip(code, at, code.size);
        struct decoding decoding = {0};
        is_clean &= decoding_make(arch, rest, ADDRESS + at, &decoding);
        if (decoding.is_valid)
            check_instruction(arch, &decoding.instruction, rest.size);
        if (decoding.is_valid && arch == &arch_x86_64)
            check_flow(&decoding.dataflow, decoding.instruction.length);
        at += arch == &arch_aarch64 ? 4 : max_u64(decoding.instruction.length, 1);
    }
    return is_clean;
}

// Returns whether a call has a name.
static bool find_sites(struct arena *arena)
{
    const char *path = "/proc/self/exe"; // which exists, and is read from the part "file:exe"
    struct observed_module mapped = {path, path, elf_open(arena, NULL, path, NULL),
                                     .is_program = true};
    if (!mapped.elf)
        return false;
    struct code_files files = {arena, &(struct examine_options){0}};
    struct code_file *file = code_file_of(&files, &mapped);
    if (!file)
        return false;
    code_exit_site(file);
    uint64_t addresses[SAMPLE_COUNT];
    sample_addresses(mapped.elf, addresses);
    bool has_callee = false;
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        const struct code_site *site = code_site_at(file, addresses[i]);
        if (!site)
            continue;
        use_text(code_function_symbol(site->function));
        vector_for_each (each, &site->function->sites) {
            use_text(each->callee);
            has_callee |= each->callee != NULL;
        }
    }
    return has_callee;
}

bool fuzz_instructions(const struct input *input, const char *subject)
{
    static const struct arch *const arches[] = {&arch_x86_64, &arch_i386, &arch_aarch64};
    if (*subject)
        return find_sites(input->arena);
    struct bytes code = input_bytes(input, "code");
    if (code.size) // in a block of its own, so that a read past its end is seen
        code.data = must(arena_copy(input->arena, code.data, code.size));
    return decode(arches[input_choice(input, 0, COUNT(arches))], code);
}
