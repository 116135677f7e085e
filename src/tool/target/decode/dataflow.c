#include "tool/target/decode/dataflow.h"

#include "engine/base/text.h"
#include "tool/target/decode/borrowed.h"

bool dataflow_condition_holds(const struct dataflow *flow, uint64_t flags)
{
    bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1;
    bool overflow = flags >> 11 & 1, less = sign != overflow;
    const bool tests[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    return tests[flow->condition >> 1 & 7] != (flow->condition & 1);
}

#if HAVE_ZYDIS
#include <Zydis/Zydis.h>

enum { HALF = 8, BLOCK = 16 }; // shuffles work within blocks of a vector

static uint8_t general_number(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? (uint8_t)arch_x86_dwarf_number(&arch_x86_64, whole - ZYDIS_REGISTER_RAX)
               : NO_REGISTER;
}

// OPERAND_NONE for one that is left out.
static struct flow_operand convert(const ZydisDecodedOperand *in, uint64_t next)
{
    struct flow_operand out = {.kind = OPERAND_OTHER,
                               .number = NO_REGISTER,
                               .index = NO_REGISTER,
                               .size = in->size / 8,
                               .reads = in->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
                               .writes = in->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE};
    bool is_hidden = in->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
    if (in->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        out.kind = OPERAND_CONSTANT;
        out.constant = in->imm.value.u;
    } else if (in->type == ZYDIS_OPERAND_TYPE_MEMORY && in->mem.type != ZYDIS_MEMOP_TYPE_VSIB) {
        out.kind = OPERAND_MEMORY;
        out.number = general_number(in->mem.base);
        out.index = general_number(in->mem.index);
        out.scale = in->mem.scale;
        out.is_thread_local = in->mem.segment == ZYDIS_REGISTER_FS;
        out.constant =
            (uint64_t)in->mem.disp.value + (in->mem.base == ZYDIS_REGISTER_RIP ? next : 0);
        if (is_hidden && out.writes && in->mem.base == ZYDIS_REGISTER_RSP)
            out.constant -= out.size;
    } else if (in->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        ZydisRegister name = in->reg.value;
        ZydisRegisterClass class = ZydisRegisterGetClass(name);
        if (class == ZYDIS_REGCLASS_FLAGS || class == ZYDIS_REGCLASS_IP ||
            in->encoding == ZYDIS_OPERAND_ENCODING_MASK ||
            (is_hidden && name == ZYDIS_REGISTER_RSP))
            return (struct flow_operand){0};
        if (class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM ||
            class == ZYDIS_REGCLASS_ZMM) {
            out.kind = OPERAND_VECTOR;
            out.number = (uint8_t)ZydisRegisterGetId(name);
            out.size = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name) / 8;
        } else if ((out.number = general_number(name)) != NO_REGISTER) {
            out.kind = OPERAND_GENERAL;
            out.offset = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH;
        }
    }
    return out;
}

static bool is_named(const char *name, const char *words)
{
    size_t length = strlen(name);
    for (const char *at = words; (at = strstr(at, name)); at += length)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

// What a move's lanes are worked out from. With two operands, `first` is the destination itself.
struct shuffle {
    const char *name; // without the v of its AVX form
    const struct flow_operand *operands;
    uint8_t first, second;
    unsigned constant;
    unsigned element; // the size of the source's elements, or of the part of it that is taken
};

static struct lane lane(unsigned operand, unsigned offset)
{
    return (struct lane){(uint8_t)operand, (uint8_t)offset};
}

static unsigned size_by_letter(char letter)
{
    return letter == 'q' ? 8 : letter == 'd' ? 4 : letter == 'w' ? 2 : 1;
}

static bool half_lane(const struct shuffle *s, unsigned at, struct lane *out)
{
    bool stores = s->operands[0].kind == OPERAND_MEMORY;
    bool merges = !stores && s->operands[s->second].kind == OPERAND_VECTOR;
    if (is_named(s->name, "movhps movhpd movlhps"))
        *out = stores      ? lane(s->second, at + HALF)
               : at < HALF ? lane(s->first, at)
                           : lane(s->second, at - HALF);
    else if (is_named(s->name, "movhlps"))
        *out = at < HALF ? lane(s->second, at + HALF) : lane(s->first, at);
    else if (is_named(s->name, "movlps movlpd") || (merges && is_named(s->name, "movsd")))
        *out = lane(at < HALF ? s->second : s->first, at);
    else if (merges && is_named(s->name, "movss movsh"))
        *out = lane(at < (s->name[4] == 's' ? 4 : 2) ? s->second : s->first, at);
    else if (is_named(s->name, "movq movd movw") && at >= size_by_letter(s->name[3]))
        *out = lane(LANE_IS_ZERO, 0);
    else
        return false;
    return true;
}

static unsigned unpacked_size(const char *name)
{
    return text_ends_with(name, "qdq") || text_ends_with(name, "pd")  ? 8
           : text_ends_with(name, "dq") || text_ends_with(name, "ps") ? 4
           : text_ends_with(name, "wd")                               ? 2
                                                                      : 1;
}

static bool shuffled_lane(const struct shuffle *s, unsigned at, struct lane *out)
{
    const char *name = s->name, *unpack = strstr(name, "unpck");
    unsigned block = at - at % BLOCK, in = at % BLOCK, control = s->constant;
    unsigned dword = block + (control >> in / 4 * 2 & 3) * 4 + in % 4;
    if (unpack) {
        unsigned size = unpacked_size(name), half = unpack[5] == 'h' ? HALF : 0;
        *out = lane(in / size % 2 ? s->second : s->first,
                    block + half + in / size / 2 * size + in % size);
    } else if (is_named(name, "pshufd")) {
        *out = lane(s->second, dword);
    } else if (is_named(name, "shufps")) {
        *out = lane(in < HALF ? s->first : s->second, dword);
    } else if (is_named(name, "shufpd")) {
        *out = lane(in < HALF ? s->first : s->second,
                    block + (control >> at / HALF & 1) * HALF + at % HALF);
    } else if (is_named(name, "movddup")) {
        *out = lane(s->second, block + at % HALF);
    } else if (is_named(name, "palignr") && in + control < 2 * BLOCK) {
        *out = lane(in + control < BLOCK ? s->second : s->first, block + (in + control) % BLOCK);
    } else if (is_named(name, "psrldq")) {
        *out = in + control < BLOCK ? lane(s->second, at + control) : lane(LANE_IS_ZERO, 0);
    } else if (is_named(name, "permq permpd") && s->operands[2].kind == OPERAND_CONSTANT) {
        *out =
            lane(s->second, at - at % 32 + (control >> at % 32 / HALF * 2 & 3) * HALF + at % HALF);
    } else {
        return false;
    }
    return true;
}

static bool find_lane(const struct shuffle *s, unsigned at, struct lane *out)
{
    const char *name = s->name;
    unsigned source_size = s->operands[s->second].size;
    unsigned last = size_by_letter(name[strlen(name) - 1]);
    bool has_vector =
        s->operands[0].kind == OPERAND_VECTOR || s->operands[1].kind == OPERAND_VECTOR;
    if (has_vector && (half_lane(s, at, out) || shuffled_lane(s, at, out)))
        return true;
    if (text_starts_with(name, "pbroadcast") && strlen(name) == sizeof "pbroadcast") {
        *out = lane(s->second, at % last);
    } else if (text_starts_with(name, "broadcast") && s->element) {
        *out = lane(s->second, at % (name[9] == 's' ? s->element : source_size));
    } else if (text_starts_with(name, "pextr")) {
        *out = at < last ? lane(s->second, s->constant * last % BLOCK + at) : lane(LANE_IS_ZERO, 0);
    } else if (text_starts_with(name, "extracti") || text_starts_with(name, "extractf")) {
        *out = lane(s->second, s->constant * s->operands[0].size % source_size + at);
    } else if (text_starts_with(name, "pinsr") || text_starts_with(name, "inserti") ||
               text_starts_with(name, "insertf")) {
        unsigned size = name[0] == 'p' ? last : source_size;
        *out = at / size == s->constant ? lane(s->second, at % size) : lane(s->first, at);
    } else if ((text_starts_with(name, "mov") && !strstr(name, "msk") && !strstr(name, "dup") &&
                !is_named(name, "movbe")) ||
               text_starts_with(name, "stos") || text_starts_with(name, "lods") ||
               is_named(name, "lddqu push pop leave cdqe cwde cbw")) {
        *out = at < source_size ? lane(s->second, at) : lane(LANE_IS_ZERO, 0);
        if (s->operands[s->second].kind == OPERAND_CONSTANT)
            *out = lane(s->second, 0);
    } else {
        return false;
    }
    return true;
}

static bool find_lanes(const ZydisDecodedOperand *operands, const char *name, struct dataflow *out)
{
    const struct flow_operand *all = out->operands;
    while (out->destination < FLOW_OPERANDS - 1 && !all[out->destination].writes)
        out->destination++;
    struct shuffle s = {.name = name, .operands = all, .second = out->destination ? 0 : 1};
    if (all[0].kind == OPERAND_VECTOR && all[1].kind == OPERAND_CONSTANT) {
        s.second = 0;
    } else if (all[0].kind == OPERAND_VECTOR && all[2].kind && all[2].kind != OPERAND_CONSTANT) {
        s.first = 1;
        s.second = 2;
    }
    for (size_t i = 0; i < FLOW_OPERANDS; i++)
        if (all[i].kind == OPERAND_CONSTANT)
            s.constant = (uint8_t)all[i].constant;
    s.element = operands[0].element_size / 8;
    if (!all[out->destination].writes || !all[out->destination].size || !all[s.second].size)
        return false;
    for (unsigned at = 0; at < min_u64(all[out->destination].size, WIDEST_OPERAND); at++) {
        if (!find_lane(&s, at, &out->lanes[at]))
            return false;
        if (out->lanes[at].operand == s.second) // as with {1to8}, a narrow source repeats
            out->lanes[at].offset %= all[s.second].size;
    }
    return true;
}

static bool cancels_itself(const char *name, const struct flow_operand *all)
{
    const struct flow_operand *a = all[2].kind == OPERAND_VECTOR ? &all[1] : &all[0], *b = a + 1;
    return is_named(name, "xor sub pxor pxord pxorq xorps xorpd") && a->kind == b->kind &&
           a->kind != OPERAND_MEMORY && a->number == b->number && a->offset == b->offset;
}

static enum operation_kind kind_of(const ZydisDecodedInstruction *in, const char *name)
{
    static const struct {
        enum operation_kind kind;
        const char *names;
    } kinds[] = {
        {OP_EXCHANGE, "xchg"},
        {OP_COMPARE_EXCHANGE, "cmpxchg"},
        {OP_ADDRESS, "lea"},
        {OP_ADD, "add inc paddq"},
        {OP_SUBTRACT, "sub dec"},
        {OP_SCALE, "imul mul shl shlx"},
        {OP_MASK, "and or"},
        {OP_DIVIDE, "div idiv"},
        {OP_COMPARE, "cmp test bt comisd comiss ucomisd ucomiss"},
        {OP_SYSTEM_CALL, "syscall"},
        {OP_UNREPEATABLE, "rdtsc rdtscp rdrand rdseed cpuid"},
    };
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (is_named(name, kinds[i].names))
            return kinds[i].kind;
    switch (in->meta.category) {
    case ZYDIS_CATEGORY_CMOV:
        return OP_CONDITIONAL_MOVE;
    case ZYDIS_CATEGORY_SETCC:
        return OP_SET_CONDITION;
    case ZYDIS_CATEGORY_COND_BR:
        return OP_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return OP_JUMP;
    case ZYDIS_CATEGORY_CALL:
        return OP_CALL;
    case ZYDIS_CATEGORY_RET:
        return OP_RETURN;
    default:
        return OP_OTHER;
    }
}

static bool is_movable(const ZydisDecodedInstruction *in, const struct dataflow *flow)
{
    if (flow->kind == OP_BRANCH) // and not jrcxz, loop or xbegin
        return (in->opcode & 0xf0) == 0x70 || (in->opcode & 0xf0) == 0x80;
    return !flow->is_repeated && flow->kind != OP_CALL && flow->kind != OP_SYSTEM_CALL &&
           in->meta.category != ZYDIS_CATEGORY_INTERRUPT && in->mnemonic != ZYDIS_MNEMONIC_UD2;
}

bool dataflow_decode(struct bytes code, uint64_t address, struct dataflow *out)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction in;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!code.size ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &in, operands)))
        return false;
    const char *name = ZydisMnemonicGetString(in.mnemonic);
    name += name[0] == 'v';
    *out = (struct dataflow){
        .kind = kind_of(&in, name),
        .length = in.length,
        .condition = in.opcode & 15,
        .is_repeated =
            in.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE),
        .is_masked = in.avx.mask.reg > ZYDIS_REGISTER_K0 || strstr(name, "maskmov"),
        .pops = is_named(name, "pop leave ret"),
        .writes_flags = in.cpu_flags && in.cpu_flags->modified | in.cpu_flags->set_0,
    };
    for (size_t i = 0, count = 0; i < in.operand_count && count < FLOW_OPERANDS; i++) {
        const ZydisDecodedOperand *each = &operands[i];
        if (each->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && each->imm.is_relative)
            out->target = address + in.length + each->imm.value.u;
        if (each->type == ZYDIS_OPERAND_TYPE_MEMORY && each->mem.base == ZYDIS_REGISTER_RIP)
            out->displacement_at = in.raw.disp.offset;
        if (in.mnemonic != ZYDIS_MNEMONIC_NOP)
            out->operands[count] = convert(each, address + in.length);
        count += out->operands[count].kind != OPERAND_NONE;
    }
    if (cancels_itself(name, out->operands))
        out->kind = OP_ZERO;
    else if (out->kind == OP_OTHER && find_lanes(operands, name, out))
        out->kind = OP_MOVE;
    out->is_movable = is_movable(&in, out);
    return true;
}

#else

bool dataflow_decode(struct bytes code, uint64_t address, struct dataflow *out)
{
    const struct decoding *decoding = decoding_borrowed(&arch_x86_64, code, address);
    if (decoding)
        *out = decoding->dataflow;
    return decoding != NULL;
}

#endif
