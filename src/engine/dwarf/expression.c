#include "engine/dwarf/expression.h"

// DWARF 5 gives each stack entry a base type. Encoding 0 is the generic one, of an address's size.
struct operand {
    uint64_t bits;
    uint8_t size, encoding;
};

struct expression_machine {
    struct expression_context *context;
    struct bytes expression;
    struct cursor code;
    struct operand stack[EXPRESSION_STACK_LIMIT];
    size_t depth;
    struct piece named; // set by an operation that says where the object is
    bool unknown;       // the current piece needs something that is not to be had
};

static void push_typed(struct expression_machine *m, uint64_t bits, struct operand type)
{
    type.bits = zero_extend(bits, type.size);
    if (m->depth == EXPRESSION_STACK_LIMIT)
        cursor_fail(&m->code);
    else
        m->stack[m->depth++] = type;
}

static struct operand generic_type(const struct expression_machine *m)
{
    return (struct operand){.size = m->context->address_size};
}

static void push(struct expression_machine *m, uint64_t bits)
{
    push_typed(m, bits, generic_type(m));
}

static struct operand peek(struct expression_machine *m, size_t below_top)
{
    if (below_top < m->depth)
        return m->stack[m->depth - 1 - below_top];
    cursor_fail(&m->code);
    return generic_type(m);
}

static struct operand pop(struct expression_machine *m)
{
    struct operand top = peek(m, 0);
    m->depth -= m->depth > 0;
    return top;
}

static uint64_t fetch(struct expression_machine *m, enum expression_input input, uint64_t argument)
{
    uint64_t value = 0;
    m->unknown = m->unknown || !m->context->fetch(m->context, input, argument, &value);
    return value;
}

static uint64_t load(struct expression_machine *m, unsigned size)
{
    uint64_t value = 0, address = pop(m).bits;
    m->unknown = m->unknown || !memory_read_uint(m->context->memory, address, size, &value);
    return value;
}

static struct operand read_type(struct expression_machine *m)
{
    uint64_t offset = cursor_uleb(&m->code);
    if (offset == 0)
        return generic_type(m);
    struct die type = die_at(m->context->unit, offset);
    uint64_t size = die_attribute(type, DW_AT_byte_size).number;
    m->unknown |= size == 0 || size > 8;
    return (struct operand){.size = (uint8_t)min_u64(size, 8),
                            .encoding = (uint8_t)die_attribute(type, DW_AT_encoding).number};
}

static bool is_signed(struct operand operand)
{
    return operand.encoding == 0 || operand.encoding == DW_ATE_signed ||
           operand.encoding == DW_ATE_signed_char;
}

static uint64_t widened(struct operand operand)
{
    return is_signed(operand) ? (uint64_t)sign_extend(operand.bits, operand.size) : operand.bits;
}

static uint64_t compute(struct expression_machine *m, unsigned opcode, struct operand a,
                        struct operand b)
{
    int64_t signed_a = sign_extend(a.bits, a.size), signed_b = sign_extend(b.bits, b.size);
    bool less = is_signed(a) ? signed_a < signed_b : a.bits < b.bits;
    bool divides = opcode == DW_OP_div || opcode == DW_OP_mod;
    m->unknown |= a.encoding == DW_ATE_float || (divides && b.bits == 0);
    if (m->unknown)
        return 0;
    switch (opcode) {
    case DW_OP_and:
        return a.bits & b.bits;
    case DW_OP_or:
        return a.bits | b.bits;
    case DW_OP_xor:
        return a.bits ^ b.bits;
    case DW_OP_plus:
        return a.bits + b.bits;
    case DW_OP_minus:
        return a.bits - b.bits;
    case DW_OP_mul:
        return a.bits * b.bits;
    case DW_OP_div:
        if (!is_signed(a))
            return a.bits / b.bits;
        return signed_b == -1 ? -a.bits : (uint64_t)(signed_a / signed_b);
    case DW_OP_mod:
        if (!is_signed(a) || a.encoding == 0)
            return a.bits % b.bits;
        return signed_b == -1 ? 0 : (uint64_t)(signed_a % signed_b);
    case DW_OP_shl:
        return b.bits < 64 ? a.bits << b.bits : 0;
    case DW_OP_shr:
        return b.bits < 64 ? a.bits >> b.bits : 0;
    case DW_OP_shra:
        return (uint64_t)(signed_a >> min_u64(b.bits, 63));
    case DW_OP_eq:
        return a.bits == b.bits;
    case DW_OP_ne:
        return a.bits != b.bits;
    case DW_OP_lt:
        return less;
    case DW_OP_le:
        return less || a.bits == b.bits;
    case DW_OP_gt:
        return !less && a.bits != b.bits;
    default:
        return !less;
    }
}

static void jump(struct expression_machine *m, bool taken)
{
    int64_t distance = cursor_int(&m->code, 2);
    uint64_t target = m->expression.size - cursor_left(&m->code) + (uint64_t)distance;
    if (m->unknown || target > m->expression.size)
        cursor_fail(&m->code);
    else if (taken && !m->code.failed)
        m->code.pos = m->expression.data + target;
}

static bool run_arithmetic(struct expression_machine *m, unsigned opcode)
{
    struct operand a, b;
    switch (opcode) {
    case DW_OP_abs:
    case DW_OP_neg:
    case DW_OP_not:
        a = pop(m);
        m->unknown |= a.encoding == DW_ATE_float;
        if (opcode == DW_OP_not)
            push_typed(m, ~a.bits, a);
        else
            push_typed(m, opcode == DW_OP_neg || (int64_t)widened(a) < 0 ? -a.bits : a.bits, a);
        return true;
    case DW_OP_plus_uconst:
        a = pop(m);
        push_typed(m, a.bits + cursor_uleb(&m->code), a);
        return true;
    case DW_OP_and ... DW_OP_mul:
    case DW_OP_or:
    case DW_OP_plus:
    case DW_OP_shl ... DW_OP_xor:
    case DW_OP_eq ... DW_OP_ne:
        b = pop(m);
        a = pop(m);
        push_typed(m, compute(m, opcode, a, b), opcode >= DW_OP_eq ? generic_type(m) : a);
        return true;
    default:
        return false;
    }
}

static bool run_stack_and_flow(struct expression_machine *m, unsigned opcode)
{
    struct operand top, second, third;
    switch (opcode) {
    case DW_OP_dup:
    case DW_OP_over:
    case DW_OP_pick:
        top = peek(m, opcode == DW_OP_pick ? cursor_u8(&m->code) : opcode == DW_OP_over);
        push_typed(m, top.bits, top);
        return true;
    case DW_OP_drop:
        pop(m);
        return true;
    case DW_OP_swap:
    case DW_OP_rot:
        top = pop(m);
        second = pop(m);
        third = opcode == DW_OP_rot ? pop(m) : top;
        push_typed(m, top.bits, top);
        if (opcode == DW_OP_rot)
            push_typed(m, third.bits, third);
        push_typed(m, second.bits, second);
        return true;
    case DW_OP_skip:
    case DW_OP_bra:
        jump(m, opcode == DW_OP_skip || pop(m).bits);
        return true;
    case DW_OP_GNU_uninit:
        m->unknown = true;
        return true;
    default:
        return opcode == DW_OP_nop;
    }
}

static bool run_constant(struct expression_machine *m, unsigned opcode)
{
    struct expression_context *context = m->context;
    struct cursor *c = &m->code;
    uint64_t value = 0;
    switch (opcode) {
    case DW_OP_lit0 ... DW_OP_lit31:
        value = opcode - DW_OP_lit0;
        break;
    case DW_OP_const1u ... DW_OP_const8s: { // unsigned, then signed, for each size in turn
        unsigned size = 1U << (opcode - DW_OP_const1u) / 2;
        value = opcode & 1 ? (uint64_t)cursor_int(c, size) : cursor_uint(c, size);
        break;
    }
    case DW_OP_constu:
    case DW_OP_consts:
        value = cursor_leb(c, opcode == DW_OP_consts);
        break;
    case DW_OP_addr:
        value = cursor_uint(c, context->address_size) + context->bias;
        break;
    case DW_OP_addrx:
    case DW_OP_GNU_addr_index:
    case DW_OP_constx:
    case DW_OP_GNU_const_index: {
        uint64_t index = cursor_uleb(c);
        m->unknown |= !context->unit || !dwarf_indexed_address(context->unit, index, &value);
        value += opcode == DW_OP_addrx || opcode == DW_OP_GNU_addr_index ? context->bias : 0;
        break;
    }
    default:
        return false;
    }
    push(m, value);
    return true;
}

static void push_entry_value(struct expression_machine *m)
{
    struct bytes inner = cursor_bytes(&m->code, cursor_uleb(&m->code));
    struct operand type = generic_type(m);
    uint64_t number = 0;
    if (!expression_is_register(inner, &number)) {
        struct cursor outer = m->code;
        m->code = cursor_over(inner);
        unsigned opcode = cursor_u8(&m->code);
        number = cursor_uleb(&m->code);
        type = read_type(m);
        m->unknown |= (opcode != DW_OP_regval_type && opcode != DW_OP_GNU_regval_type) ||
                      cursor_left(&m->code);
        m->code = outer;
    }
    push_typed(m, fetch(m, INPUT_ENTRY_VALUE, number), type);
}

static bool run_input(struct expression_machine *m, unsigned opcode)
{
    struct cursor *c = &m->code;
    uint64_t value;
    switch (opcode) {
    case DW_OP_breg0 ... DW_OP_breg31:
    case DW_OP_bregx:
        value =
            fetch(m, INPUT_REGISTER, opcode == DW_OP_bregx ? cursor_uleb(c) : opcode - DW_OP_breg0);
        push(m, value + (uint64_t)cursor_sleb(c));
        return true;
    case DW_OP_fbreg:
        push(m, fetch(m, INPUT_FRAME_BASE, 0) + (uint64_t)cursor_sleb(c));
        return true;
    case DW_OP_call_frame_cfa:
        push(m, fetch(m, INPUT_CFA, 0));
        return true;
    case DW_OP_form_tls_address:
    case DW_OP_GNU_push_tls_address:
        push(m, fetch(m, INPUT_TLS, pop(m).bits));
        return true;
    case DW_OP_deref:
    case DW_OP_deref_size:
        push(m, load(m, opcode == DW_OP_deref ? m->context->address_size : cursor_u8(c)));
        return true;
    case DW_OP_entry_value:
    case DW_OP_GNU_entry_value:
        push_entry_value(m);
        return true;
    case DW_OP_GNU_parameter_ref:
        push(m, fetch(m, INPUT_PARAMETER, cursor_u32(c)));
        return true;
    default:
        return false;
    }
}

static bool run_typed(struct expression_machine *m, unsigned opcode)
{
    struct cursor *c = &m->code;
    struct operand type, top;
    uint64_t value;
    switch (opcode) {
    case DW_OP_const_type:
    case DW_OP_GNU_const_type: {
        type = read_type(m);
        struct cursor bytes = cursor_slice(c, cursor_u8(c));
        value = cursor_uint(&bytes, type.size);
        break;
    }
    case DW_OP_regval_type:
    case DW_OP_GNU_regval_type:
        value = fetch(m, INPUT_REGISTER, cursor_uleb(c));
        type = read_type(m);
        break;
    case DW_OP_deref_type:
    case DW_OP_GNU_deref_type:
        value = load(m, cursor_u8(c));
        type = read_type(m);
        break;
    case DW_OP_convert:
    case DW_OP_GNU_convert:
        type = read_type(m);
        top = pop(m);
        m->unknown |= type.encoding == DW_ATE_float || top.encoding == DW_ATE_float;
        value = top.encoding ? widened(top) : top.bits;
        break;
    case DW_OP_reinterpret:
    case DW_OP_GNU_reinterpret:
        type = read_type(m);
        value = pop(m).bits;
        break;
    default:
        return false;
    }
    push_typed(m, value, type);
    return true;
}

static bool run_naming(struct expression_machine *m, unsigned opcode)
{
    struct cursor *c = &m->code;
    switch (opcode) {
    case DW_OP_reg0 ... DW_OP_reg31:
    case DW_OP_regx:
        m->named.kind = PIECE_REGISTER;
        m->named.value = opcode == DW_OP_regx ? cursor_uleb(c) : opcode - DW_OP_reg0;
        return true;
    case DW_OP_stack_value:
        m->named.kind = PIECE_NUMBER;
        m->named.value = pop(m).bits;
        return true;
    case DW_OP_implicit_value:
        m->named.kind = PIECE_BYTES;
        m->named.bytes = cursor_bytes(c, cursor_uleb(c));
        return true;
    case DW_OP_implicit_pointer: // a pointer that never existed has no value to show
    case DW_OP_GNU_implicit_pointer:
        cursor_take(c, m->context->unit ? m->context->unit->encoding.offset_size : 4);
        cursor_sleb(c);
        m->unknown = true;
        return true;
    default:
        return false;
    }
}

static void end_piece(struct expression_machine *m, uint64_t size, struct location *out)
{
    struct piece piece = m->named;
    if (piece.kind == PIECE_UNKNOWN && m->depth)
        piece = (struct piece){.kind = PIECE_MEMORY, .value = pop(m).bits};
    if (m->unknown || m->code.failed)
        piece.kind = PIECE_UNKNOWN;
    piece.size = size;
    if (out->count < MAX_PIECES)
        out->pieces[out->count++] = piece;
    m->named = (struct piece){0};
    m->unknown = false;
    m->depth = 0;
}

static void run(struct expression_machine *m, struct location *out)
{
    out->count = 0;
    for (unsigned steps = 0; cursor_left(&m->code); steps++) {
        unsigned opcode = cursor_u8(&m->code);
        if (opcode == DW_OP_piece) {
            end_piece(m, cursor_uleb(&m->code), out);
        } else if (opcode == DW_OP_bit_piece) {
            uint64_t bits = cursor_uleb(&m->code);
            if (cursor_uleb(&m->code) != 0 || bits % 8) // the rest would not be whole bytes
                cursor_fail(&m->code);
            end_piece(m, bits / 8, out);
        } else if (steps >= (m->context->unit ? EXPRESSION_STEP_LIMIT : RULE_STEP_LIMIT) ||
                   !(run_naming(m, opcode) || run_input(m, opcode) || run_constant(m, opcode) ||
                     run_arithmetic(m, opcode) || run_stack_and_flow(m, opcode) ||
                     run_typed(m, opcode))) {
            cursor_fail(&m->code);
        }
    }
    if (out->count == 0)
        end_piece(m, 0, out);
}

static void start(struct expression_machine *m, struct expression_context *context,
                  struct bytes expression)
{
    m->context = context;
    m->expression = expression;
    m->code = cursor_over(expression);
    m->depth = 0;
    m->named = (struct piece){0};
    m->unknown = false;
}

void expression_locate(struct expression_context *context, struct bytes expression,
                       struct location *out)
{
    struct expression_machine m;
    start(&m, context, expression);
    run(&m, out);
}

bool expression_evaluate(struct expression_context *context, struct bytes expression,
                         const uint64_t *pushed, uint64_t *out)
{
    struct expression_machine m;
    struct location location;
    start(&m, context, expression);
    if (pushed)
        push(&m, *pushed);
    run(&m, &location);
    const struct piece *piece = &location.pieces[0];
    *out = piece->value;
    if (piece->kind == PIECE_REGISTER)
        return context->fetch(context, INPUT_REGISTER, piece->value, out);
    return piece->kind == PIECE_MEMORY || piece->kind == PIECE_NUMBER;
}

bool expression_is_register(struct bytes expression, uint64_t *number)
{
    struct cursor c = cursor_over(expression);
    unsigned opcode = cursor_u8(&c);
    bool is_short = opcode >= DW_OP_reg0 && opcode <= DW_OP_reg31;
    *number = is_short ? opcode - DW_OP_reg0 : cursor_uleb(&c);
    return (is_short || opcode == DW_OP_regx) && !c.failed && !cursor_left(&c);
}
