// Integers and pointers, by C's rules.
#include "engine/base/text.h"
#include "tool/target/expression/evaluator.h"

enum { INT_SIZE = 4 };

struct object evaluate_scalar(struct evaluator *e, struct operand_value operand, uint64_t *out)
{
    *out = 0;
    if (e->error)
        return (struct object){0};
    struct object_contents contents = contents_unwrapped(operand.object);
    struct object object = contents.whole;
    if (object_kind(object) == TYPE_ARRAY)
        object =
            evaluate_address(e, (struct operand_value){object_element(object, 0), operand.text});
    else if (contents.form == CONTENTS_POINTER)
        object = object_holding(object, type_pointer_to(contents.inner.type), contents.storage);
    enum type_kind kind = object_kind(object);
    if (contents.is_unreadable)
        return refuse_unreadable(e, (struct operand_value){object, operand.text});
    if ((kind != TYPE_INTEGER && kind != TYPE_POINTER) || object_size(object) > sizeof *out)
        return REFUSE(
            e, "print-no-integer",
            "`{expression:variable}` is of type {type:name}; arithmetic is on integers of "
            "up to 64 bits and on pointers",
            operand.text, type_name(e->arena, object.type));
    if (!object_integer(object, out))
        return refuse_unreadable(e, (struct operand_value){object, operand.text});
    return object_holding(object, object.type, *out);
}

static struct value_type promoted(struct object number)
{
    uint64_t size = object_size(number);
    bool is_signed = size < INT_SIZE || type_is_signed(number.type);
    return type_built_in(is_signed ? DW_ATE_signed : DW_ATE_unsigned,
                         size <= INT_SIZE ? INT_SIZE : sizeof(uint64_t));
}

static uint64_t converted(uint64_t bits, struct value_type type)
{
    return type_is_signed(type) ? (uint64_t)sign_extend(bits, type.size)
                                : zero_extend(bits, type.size);
}

static struct object truth(struct evaluator *e, bool value)
{
    return integer_object(e, type_built_in(DW_ATE_boolean, 1), value);
}

struct object evaluate_unary(struct evaluator *e, char symbol, struct operand_value operand)
{
    uint64_t bits;
    struct object number = evaluate_scalar(e, operand, &bits);
    if (symbol == '!')
        return truth(e, bits == 0);
    return integer_object(e, promoted(number),
                          symbol == '-'   ? -bits
                          : symbol == '~' ? ~bits
                                          : bits);
}

static bool compare(const char *symbol, uint64_t a, uint64_t b, bool is_signed)
{
    bool is_less = is_signed ? (int64_t)a < (int64_t)b : a < b;
    if (a == b)
        return symbol[0] != '!' && symbol[1] == '=';
    return symbol[0] == '!' || symbol[0] == (is_less ? '<' : '>');
}

static struct object divide(struct evaluator *e, char symbol, uint64_t a, uint64_t b,
                            struct value_type type)
{
    if (b == 0)
        return evaluator_fail(e, PHRASE("print-division-by-zero", "it divides by zero"));
    if (!type_is_signed(type))
        return integer_object(e, type, symbol == '/' ? a / b : a % b);
    if ((int64_t)b == -1) // the least number would trap
        return integer_object(e, type, symbol == '/' ? -a : 0);
    return integer_object(
        e, type, (uint64_t)(symbol == '/' ? (int64_t)a / (int64_t)b : (int64_t)a % (int64_t)b));
}

static struct object shift(struct evaluator *e, char symbol, uint64_t a, uint64_t b,
                           struct value_type type)
{
    if (b >= type.size * UINT64_C(8))
        return evaluator_fail(e, PHRASE("print-shift-too-far", "it shifts by more than the width"));
    return integer_object(e, type,
                          symbol == '<'          ? a << b
                          : type_is_signed(type) ? (uint64_t)((int64_t)a >> b)
                                                 : a >> b);
}

static struct object move_pointer(struct evaluator *e, char symbol, struct object a,
                                  struct object b)
{
    bool is_swapped = object_kind(a) != TYPE_POINTER;
    struct object pointer = is_swapped ? b : a, other = is_swapped ? a : b;
    uint64_t step = max_u64(value_type_size(e->space, type_inside(pointer.type)), 1);
    if (object_kind(other) != TYPE_POINTER && (symbol == '+' || !is_swapped))
        return object_holding(pointer, pointer.type,
                              pointer.bits + (symbol == '+' ? other.bits : -other.bits) * step);
    if (symbol == '+' || is_swapped)
        return evaluator_fail(e, PHRASE("print-pointer-sum", "that cannot be done with a pointer"));
    return divide(e, '/', a.bits - b.bits, step, type_built_in(DW_ATE_signed, sizeof(uint64_t)));
}

// gdb's `*p@n`: an array of the objects from one on.
static struct object repeated(struct evaluator *e, struct operand_value first,
                              struct operand_value count)
{
    uint64_t length;
    evaluate_scalar(e, count, &length);
    if (e->error || !object_exists(evaluate_address(e, first)))
        return (struct object){0};
    if (length == 0 || length > UINT32_MAX)
        return evaluator_fail(e, PHRASE("print-bad-length", "the count after @ is out of range"));
    first.object = object_referent(first.object);
    first.object.type.length = (uint32_t)length;
    return first.object;
}

struct object evaluate_binary(struct evaluator *e, const char *symbol, struct operand_value left,
                              struct operand_value right)
{
    if (symbol[0] == '@')
        return repeated(e, left, right);
    uint64_t a, b;
    struct object x = evaluate_scalar(e, left, &a), y = evaluate_scalar(e, right, &b);
    if (e->error)
        return (struct object){0};
    if (text_equal(symbol, "&&") || text_equal(symbol, "||"))
        return truth(e, symbol[0] == '&' ? a && b : a || b);
    if (text_equal(symbol, "<<") || text_equal(symbol, ">>"))
        return shift(e, symbol[0], a, b, promoted(x));
    if ((object_kind(x) == TYPE_POINTER || object_kind(y) == TYPE_POINTER) &&
        strchr("+-", symbol[0]))
        return move_pointer(e, symbol[0], x, y);
    struct value_type first = promoted(x), second = promoted(y);
    struct value_type type = first.size != second.size ? (first.size > second.size ? first : second)
                             : type_is_signed(first)   ? second
                                                       : first;
    a = converted(a, type);
    b = converted(b, type);
    switch (symbol[0]) {
    case '+':
        return integer_object(e, type, a + b);
    case '-':
        return integer_object(e, type, a - b);
    case '*':
        return integer_object(e, type, a * b);
    case '/':
    case '%':
        return divide(e, symbol[0], a, b, type);
    case '&':
        return integer_object(e, type, a & b);
    case '|':
        return integer_object(e, type, a | b);
    case '^':
        return integer_object(e, type, a ^ b);
    default:
        return truth(e, compare(symbol, a, b, type_is_signed(type)));
    }
}
