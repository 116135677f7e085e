#include "tool/target/decode/isa_sweep.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/decode/borrowed.h"

bool isa_can_sweep(void)
{
    return HAVE_ZYDIS;
}

#if HAVE_ZYDIS
#include <Zydis/Zydis.h>

#define SET_IS_KNOWN (UINT64_C(1) << 63)

enum { NODE_LIMIT = 4096, UNKNOWN_SET = ZYDIS_ISA_SET_MAX_VALUE + 1 };
enum memory_form { MEMORY_NONE, MEMORY_RELATIVE, MEMORY_ABSOLUTE };
enum immediate_form { IMMEDIATE_NONE, IMMEDIATE_TARGET8, IMMEDIATE_TARGET32, IMMEDIATE_CONSTANT };

// A slot of the trie: 0 if unexplored, a node's number, or a shape.
union sweep_slot {
    uint32_t node;
    struct {
        uint32_t set : 10, length : 4, memory_at : 4, memory : 2, immediate : 2;
        uint32_t flow : 3, access : 2, traits : 4, is_shape : 1;
    };
};

struct isa_sweeper {
    ZydisDecoder decoder;
    isa_set needs[UNKNOWN_SET + 1]; // with SET_IS_KNOWN, once a set is met
    union sweep_slot (*nodes)[256];
    uint32_t node_count;
};

// By the start of Zydis's name for the set, since its versions differ in which sets they have. The
// first that matches counts.
static const struct extension {
    const char *prefix;
    enum isa_feature feature;
    isa_set also;
} extensions[] = {
#define ROW(prefix, feature, also)                                                                 \
    {                                                                                              \
        prefix, ISA_FEATURE_##feature, also                                                        \
    }
    ROW("ADOX_ADCX", ADX, 0),
    ROW("AES", AES, 0),
    ROW("AMD3DNOW", 3DNOW, 0),
    ROW("AMX_BF16", AMX_BF16, 0),
    ROW("AMX_INT8", AMX_INT8, 0),
    ROW("AMX", AMX_TILE, 0),
    ROW("AVX2", AVX2, 0),
    ROW("AVX512BW", AVX512BW, 0),
    ROW("AVX512CD", AVX512CD, 0),
    ROW("AVX512DQ", AVX512DQ, 0),
    ROW("AVX512ER", AVX512ER, 0),
    ROW("AVX512PF", AVX512PF, 0),
    ROW("AVX512_4FMAPS", 4FMAPS, 0),
    ROW("AVX512_4VNNIW", 4VNNIW, 0),
    ROW("AVX512_BF16", BF16, 0),
    ROW("AVX512_BITALG", BITALG, 0),
    ROW("AVX512_FP16", FP16, 0),
    ROW("AVX512_GFNI", GFNI, 0),
    ROW("AVX512_IFMA", IFMA, 0),
    ROW("AVX512_VAES", VAES, 0),
    ROW("AVX512_VBMI2", VBMI2, 0),
    ROW("AVX512_VBMI", VBMI, 0),
    ROW("AVX512_VNNI", VNNI, 0),
    ROW("AVX512_VP2INTERSECT", VP2INTERSECT, 0),
    ROW("AVX512_VPCLMULQDQ", VPCLMUL, 0),
    ROW("AVX512_VPOPCNTDQ", VPOPCNTDQ, 0),
    ROW("AVX512", AVX512F, 0),
    ROW("AVXAES", AES, ISA(AVX)),
    ROW("AVX_GFNI", GFNI, ISA(AVX)),
    ROW("AVX_VNNI", AVX_VNNI, 0),
    ROW("AVX", AVX, 0),
    ROW("BMI1", BMI1, 0),
    ROW("BMI2", BMI2, 0),
    ROW("CMPXCHG16B", CX16, 0),
    ROW("F16C", F16C, 0),
    ROW("FMA4", FMA4, 0),
    ROW("FMA", FMA, 0),
    ROW("GFNI", GFNI, 0),
    ROW("LAHF", LAHF, 0),
    ROW("LZCNT", LZCNT, 0),
    ROW("MOVBE", MOVBE, 0),
    ROW("PCLMULQDQ", PCLMUL, 0),
    ROW("POPCNT", POPCNT, 0),
    ROW("RDRAND", RDRAND, 0),
    ROW("RDSEED", RDSEED, 0),
    ROW("SHA", SHA, 0),
    ROW("SSE3", SSE3, 0),
    ROW("SSE42", SSE42, 0),
    ROW("SSE4A", SSE4A, 0),
    ROW("SSE4", SSE41, 0),
    ROW("SSSE3", SSSE3, 0),
    ROW("TBM", TBM, 0),
    ROW("VAES", VAES, 0),
    ROW("VPCLMULQDQ", VPCLMUL, 0),
    ROW("XOP", XOP, 0),
#undef ROW
};

// Later versions of Zydis decode sets that compilers use, and that no isa_set has.
static bool is_later_set(const ZydisDecodedInstruction *in)
{
    static const char *const later[] = {
        "AMX_AVX512", "AMX_COMPLEX", "AMX_FP",         "AMX_MOVRS",     "APX",
        "AVX10",      "AVX512_BMM",  "AVX512_COM_EF",  "AVX512_MEDIAX", "AVX512_MINMAX",
        "AVX512_SAT", "AVX_IFMA",    "AVX_NE_CONVERT", "AVX_VNNI_INT",  "CMPCCXADD",
        "MOVRS",      "RAO_INT",     "SHA512",         "SM3",           "SM4",
        NULL};
    return text_starts_with_any(ZydisISASetGetString(in->meta.isa_set), later);
}

// The first byte after any legacy prefixes; or 0.
static uint8_t lead_of(struct cursor *c)
{
    uint8_t byte = cursor_u8(c);
    for (int i = 0; i < 4 && byte && strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3", byte); i++)
        byte = cursor_u8(c);
    return byte;
}

enum { REX2 = 0xd5, VEX3 = 0xc4, EVEX = 0x62 };

// Extensions come with a REX2, VEX or EVEX prefix, or in the maps 0F 38 and 0F 3A.
static bool begins_as_extension(struct bytes code, bool is_64_bit)
{
    struct cursor c = cursor_over(code);
    uint8_t lead = lead_of(&c), next = cursor_u8(&c);
    if (is_64_bit && lead >> 4 == 4 && next == 0x0f) {
        lead = next;
        next = cursor_u8(&c);
    }
    cursor_u8(&c);
    if (c.failed || (lead != 0x0f && !is_64_bit && next < 0xc0))
        return false;
    return (lead == REX2 && is_64_bit) || (lead == EVEX && next & 7) ||
           (lead == VEX3 && next & 7 && !(next & 0x18)) ||
           (lead == 0x0f && (next == 0x38 || next == 0x3a));
}

static const struct extension *extension_of(const ZydisDecodedInstruction *in)
{
    if (is_later_set(in))
        return NULL;
    if (in->meta.isa_set == ZYDIS_ISA_SET_LAHF && in->machine_mode != ZYDIS_MACHINE_MODE_LONG_64)
        return NULL;
    for (size_t i = 0; i < COUNT(extensions); i++)
        if (text_starts_with(ZydisISASetGetString(in->meta.isa_set), extensions[i].prefix))
            return &extensions[i];
    return NULL;
}

static isa_set needs_of(const ZydisDecodedInstruction *in)
{
    const struct extension *extension = extension_of(in);
    const char *set = ZydisISASetGetString(in->meta.isa_set);
    if (is_later_set(in))
        return ISA_UNKNOWN;
    isa_set needs = extension ? UINT64_C(1) << extension->feature | extension->also : 0;
    if (text_starts_with(set, "AVX512"))
        needs |= ISA(AVX512F) |
                 (text_ends_with(set, "_128") || text_ends_with(set, "_256") ? ISA(AVX512VL) : 0);
    return needs;
}

static void init_decoder(ZydisDecoder *decoder, unsigned word_size)
{
    ZydisDecoderInit(decoder,
                     word_size == 8 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     word_size == 8 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
}

const char *isa_extension_needed(struct bytes code, unsigned word_size)
{
    // No compiler flag brings these in, so they are in no isa_set, but they can still be missing.
    static const char *const others[] = {
        "CLFLUSHOPT", "CLWB",  "CLZERO",  "ENQCMD", "KEYLOCKER", "LWP",      "MONITORX",
        "MOVDIR",     "PKU",   "RDPID",   "RDPRU",  "RDTSCP",    "RTM",      "SERIALIZE",
        "TSX_LDTRK",  "UINTR", "WAITPKG", "XSAVE",  "XSAVEC",    "XSAVEOPT", NULL};
    ZydisDecoder decoder;
    ZydisDecodedInstruction in;
    init_decoder(&decoder, word_size);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size, &in)))
        return NULL;
    const struct extension *extension = extension_of(&in);
    const char *set = ZydisISASetGetString(in.meta.isa_set);
    if (extension)
        return isa_feature_name(extension->feature);
    return text_is_one_of(set, others) || is_later_set(&in) ? set : NULL;
}

struct isa_sweeper *isa_sweeper_new(struct arena *arena, unsigned word_size)
{
    struct isa_sweeper *sweeper = must(arena_new(arena, struct isa_sweeper));
    init_decoder(&sweeper->decoder, word_size);
    sweeper->nodes = must(arena_alloc_array(arena, NODE_LIMIT, sizeof *sweeper->nodes));
    sweeper->node_count = 1;
    sweeper->needs[UNKNOWN_SET] = ISA_UNKNOWN | SET_IS_KNOWN;
    return sweeper;
}

static enum isa_flow flow_of(const ZydisDecodedInstruction *in)
{
    switch (in->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return in->mnemonic == ZYDIS_MNEMONIC_JMP ? FLOW_JUMP : FLOW_NEXT;
    case ZYDIS_CATEGORY_COND_BR:
        return in->raw.imm[0].is_relative ? FLOW_BRANCH : FLOW_NEXT;
    case ZYDIS_CATEGORY_RET:
        return FLOW_RETURN;
    default:
        return in->mnemonic == ZYDIS_MNEMONIC_UD2 || in->mnemonic == ZYDIS_MNEMONIC_HLT ? FLOW_TRAP
                                                                                        : FLOW_NEXT;
    }
}

static unsigned traits_of(const ZydisDecodedInstruction *in)
{
    ZydisInstructionCategory category = in->meta.category;
    if (in->mnemonic == ZYDIS_MNEMONIC_CPUID)
        return TRAIT_CPUID;
    if (in->mnemonic == ZYDIS_MNEMONIC_NOP || in->mnemonic == ZYDIS_MNEMONIC_INT3)
        return TRAIT_PADDING;
    if (category == ZYDIS_CATEGORY_IO || category == ZYDIS_CATEGORY_IOSTRINGOP ||
        in->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return TRAIT_NONSENSE;
    bool sse = in->meta.isa_set == ZYDIS_ISA_SET_SSE || in->meta.isa_set == ZYDIS_ISA_SET_SSE2;
    return sse && in->attributes & ZYDIS_ATTRIB_HAS_MODRM && category != ZYDIS_CATEGORY_MISC
               ? TRAIT_LEGACY_SSE
               : 0;
}

static enum memory_form memory_form_of(const ZydisDecodedInstruction *in)
{
    if (in->raw.disp.size != 32 || in->raw.modrm.mod != 0 ||
        in->attributes & ZYDIS_ATTRIB_HAS_SEGMENT)
        return MEMORY_NONE;
    return in->raw.modrm.rm == 5 && in->machine_mode == ZYDIS_MACHINE_MODE_LONG_64
               ? MEMORY_RELATIVE
               : MEMORY_ABSOLUTE;
}

static enum immediate_form immediate_form_of(const ZydisDecodedInstruction *in)
{
    unsigned bits = in->raw.imm[0].size;
    if (in->raw.imm[0].is_relative)
        return bits == 8 ? IMMEDIATE_TARGET8 : bits == 32 ? IMMEDIATE_TARGET32 : IMMEDIATE_NONE;
    bool moves = in->mnemonic == ZYDIS_MNEMONIC_MOV || in->mnemonic == ZYDIS_MNEMONIC_PUSH;
    return moves && bits == 32 ? IMMEDIATE_CONSTANT : IMMEDIATE_NONE;
}

static enum isa_access access_of(const struct isa_sweeper *sweeper,
                                 const ZydisDecoderContext *context,
                                 const ZydisDecodedInstruction *in)
{
    ZydisDecodedOperand first;
    if (in->mnemonic == ZYDIS_MNEMONIC_LEA)
        return ACCESS_ADDRESS;
    bool writes =
        ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&sweeper->decoder, context, in, &first, 1)) &&
        first.type == ZYDIS_OPERAND_TYPE_MEMORY && first.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    return writes ? ACCESS_WRITE : ACCESS_READ;
}

static void remember(struct isa_sweeper *sweeper, const uint8_t *bytes, size_t size,
                     union sweep_slot shape)
{
    union sweep_slot *slot = &sweeper->nodes[0][bytes[0]];
    for (size_t i = 1; i < size; i++) {
        if (slot->is_shape || (!slot->node && sweeper->node_count == NODE_LIMIT))
            return;
        if (!slot->node)
            slot->node = sweeper->node_count++;
        slot = &sweeper->nodes[slot->node][bytes[i]];
    }
    *slot = shape;
}

__attribute__((noinline)) static union sweep_slot learn(struct isa_sweeper *sweeper,
                                                        struct bytes code)
{
    ZydisDecoderContext context;
    ZydisDecodedInstruction in;
    bool is_64_bit = sweeper->decoder.machine_mode == ZYDIS_MACHINE_MODE_LONG_64;
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&sweeper->decoder, &context, code.data, code.size, &in)))
        return (union sweep_slot){.set = begins_as_extension(code, is_64_bit) ? UNKNOWN_SET : 0,
                                  .length = 1,
                                  .traits = TRAIT_NONSENSE,
                                  .is_shape = true};

    bool counts_for_nothing =
        in.mnemonic == ZYDIS_MNEMONIC_TZCNT || in.meta.isa_set == ZYDIS_ISA_SET_LAHF;
    union sweep_slot shape = {
        .set = counts_for_nothing ? ZYDIS_ISA_SET_INVALID : in.meta.isa_set,
        .length = in.length,
        .memory_at = in.raw.disp.offset,
        .memory = memory_form_of(&in),
        .immediate = immediate_form_of(&in),
        .flow = flow_of(&in),
        .traits = traits_of(&in),
        .is_shape = true,
    };
    struct cursor start = cursor_over(code);
    if (is_64_bit && lead_of(&start) == REX2) // on an instruction of any set
        shape.set = UNKNOWN_SET;
    if (shape.memory)
        shape.access = access_of(sweeper, &context, &in);
    if (shape.set && !sweeper->needs[shape.set])
        sweeper->needs[shape.set] = needs_of(&in) | SET_IS_KNOWN;
    size_t size = in.raw.disp.size     ? in.raw.disp.offset
                  : in.raw.imm[0].size ? in.raw.imm[0].offset
                                       : in.length;
    if (in.encoding != ZYDIS_INSTRUCTION_ENCODING_3DNOW) // whose opcode comes last
        remember(sweeper, code.data, size, shape);
    return shape;
}

static uint64_t load_signed32(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return (uint64_t)(int64_t)value;
}

void isa_sweep(struct isa_sweeper *sweeper, struct bytes code, uint64_t address,
               struct isa_instruction *out)
{
    union sweep_slot shape = sweeper->nodes[0][code.data[0]];
    for (size_t i = 1; !shape.is_shape && shape.node && i < code.size; i++)
        shape = sweeper->nodes[shape.node][code.data[i]];
    if (!shape.is_shape || shape.length > code.size)
        shape = learn(sweeper, code);

    const uint8_t *end = code.data + shape.length;
    uint64_t next = address + shape.length;
    *out = (struct isa_instruction){.needs = sweeper->needs[shape.set] & ~SET_IS_KNOWN,
                                    .length = shape.length,
                                    .flow = shape.flow,
                                    .access = shape.access,
                                    .traits = shape.traits};
    if (shape.memory)
        out->memory = load_signed32(code.data + shape.memory_at) +
                      (shape.memory == MEMORY_RELATIVE ? next : 0);
    if (shape.immediate == IMMEDIATE_TARGET8)
        out->target = next + (uint64_t)sign_extend(end[-1], 1);
    else if (shape.immediate == IMMEDIATE_TARGET32)
        out->target = next + load_signed32(end - 4);
    else if (shape.immediate == IMMEDIATE_CONSTANT)
        out->constant = (uint32_t)load_signed32(end - 4);
}
#else
const char *isa_extension_needed(struct bytes code, unsigned word_size)
{
    const struct decoding *decoding =
        decoding_borrowed(word_size == 8 ? &arch_x86_64 : &arch_i386, code, 0);
    return decoding && decoding->extension[0] ? decoding->extension : NULL;
}

struct isa_sweeper *isa_sweeper_new(struct arena *arena, unsigned word_size)
{
    return NULL;
}

void isa_sweep(struct isa_sweeper *sweeper, struct bytes code, uint64_t address,
               struct isa_instruction *out)
{
    *out = (struct isa_instruction){.length = 1, .traits = TRAIT_NONSENSE};
}
#endif
