// The grammar, by recursive descent.
#include "tool/target/expression/expression.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/target/expression/evaluator.h"

#include <ctype.h>

static struct operand_value parse_binary(struct evaluator *e, int least_precedence);
static struct operand_value parse_unary(struct evaluator *e);

static char next(struct evaluator *e)
{
    e->at += strspn(e->at, " \t\r\n");
    return *e->at;
}

static bool take(struct evaluator *e, const char *symbol)
{
    bool is_there = next(e) && text_starts_with(e->at, symbol);
    e->at += is_there ? strlen(symbol) : 0;
    return is_there;
}

static struct object refuse_syntax(struct evaluator *e, const struct message *wanted)
{
    return REFUSE(e, "print-syntax",
                  "{wanted:message} should come {?before `{rest:text}`}{?{end:flag}at the end}",
                  wanted, next(e) ? e->at : NULL, !next(e));
}

static void expect(struct evaluator *e, const char *symbol)
{
    if (!take(e, symbol))
        refuse_syntax(e, MESSAGE(e->arena, "print-symbol", "`{symbol:word}`", symbol));
}

static struct operand_value since(struct evaluator *e, const char *start, struct object object)
{
    size_t length = (size_t)(e->at - start);
    while (length && isspace((unsigned char)start[length - 1]))
        length--;
    return (struct operand_value){e->error ? (struct object){0} : object,
                                  must(arena_strndup(e->arena, start, length))};
}

static bool is_name_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c & 0x80;
}

static const char *parse_name(struct evaluator *e, bool is_qualified)
{
    const char *start = (next(e), e->at);
    while (is_name_byte(*e->at) || (is_qualified && text_starts_with(e->at, "::")))
        e->at += *e->at == ':' ? 2 : 1;
    if (e->at == start)
        refuse_syntax(e, PHRASE("print-a-name", "a name"));
    return must(arena_strndup(e->arena, start, (size_t)(e->at - start)));
}

static bool is_go(struct space *space)
{
    const struct elf *file = space->program ? module_file(space->program) : NULL;
    return file && elf_find_section(file, ".go.buildinfo");
}

static struct object parse_named(struct evaluator *e)
{
    const char *name = parse_name(e, true);
    if (word_is_listed(name, "true false"))
        return integer_object(e, type_built_in(DW_ATE_boolean, 1), name[0] == 't');
    if (word_is_listed(name, "NULL nullptr"))
        return integer_object(e, type_pointer_to(type_built_in(0, 0)), 0);
    if (next(e) == '(')
        return (struct object){0}; // which the caller refuses
    // Go's "main.count" is one name.
    struct evaluator joined = *e;
    if (e->scope->only || !is_go(e->space) || is_variable_name(e, name) || !take(&joined, "."))
        return evaluate_name(e, name, NULL);
    const char *second = parse_name(&joined, false);
    struct object global =
        evaluate_name(&joined, arena_printf(e->arena, "%s.%s", name, second), NULL);
    if (joined.error)
        return evaluate_name(e, name, NULL);
    *e = joined;
    return global;
}

static struct object parse_primary(struct evaluator *e)
{
    char first = next(e);
    if (isdigit((unsigned char)first))
        return parse_number(e);
    if (first == '"')
        return string_object(e, parse_quoted(e));
    if (first == '\'') {
        struct bytes text = parse_quoted(e);
        if (take(e, "::"))
            return evaluate_name(e, parse_name(e, true), path_base_name((const char *)text.data));
        return text.size == 1
                   ? integer_object(e, type_built_in(DW_ATE_signed_char, 1), text.data[0])
                   : string_object(e, text);
    }
    if (take(e, "$"))
        return evaluate_register(e, parse_name(e, false));
    if (take(e, "(")) {
        struct object inner = parse_binary(e, 0).object;
        expect(e, ")");
        return inner;
    }
    return is_name_byte(first) || first == ':'
               ? parse_named(e)
               : refuse_syntax(e, PHRASE("print-a-value", "a value"));
}

static struct operand_value parse_postfix(struct evaluator *e)
{
    const char *start = (next(e), e->at);
    struct operand_value value = since(e, start, parse_primary(e));
    while (!e->error) {
        if (take(e, ".") || take(e, "->")) {
            const char *name = parse_name(e, false);
            value.object = next(e) == '(' ? value.object : evaluate_member(e, value, name);
        } else if (take(e, "[")) {
            struct operand_value index = parse_binary(e, 0);
            expect(e, "]");
            value.object = evaluate_index(e, value, index);
        } else if (next(e) == '(') {
            REFUSE(e, "print-no-calls",
                   "`{function:variable}` is not called, since nothing is run in the target",
                   value.text);
        } else {
            break;
        }
        value = since(e, start, value.object);
    }
    return value;
}

// Takes "(TYPE)", if that is what follows. After sizeof it need have no operand.
static bool take_type(struct evaluator *e, bool needs_operand, struct value_type *out,
                      bool *is_reference)
{
    const char *end = next(e) == '(' ? e->at + 1 + strcspn(e->at + 1, "()") : "";
    if (*end != ')' || e->error)
        return false;
    char after = end[1 + strspn(end + 1, " ")];
    if ((needs_operand && !is_name_byte(after) && !strchr("(*&-+~!$':", after ?: ' ')) ||
        !parse_type(e, must(arena_strndup(e->arena, e->at + 1, (size_t)(end - e->at - 1))), out,
                    is_reference))
        return false;
    e->at = end + 1;
    return true;
}

static struct object parse_sizeof(struct evaluator *e)
{
    struct value_type type;
    bool is_reference;
    if (!take_type(e, false, &type, &is_reference))
        type = object_referent(parse_unary(e).object).type;
    uint64_t size = value_type_size(e->space, type);
    return size || e->error
               ? integer_object(e, type_built_in(DW_ATE_unsigned, e->space->arch->word_size), size)
               : REFUSE(e, "print-no-size", "the size of {type:name} is not known",
                        type_name(e->arena, type));
}

static struct object parse_prefixed(struct evaluator *e)
{
    struct value_type type;
    bool is_reference;
    char symbol = next(e);
    if (symbol && strchr("*&-+~!", symbol)) {
        e->at++;
        struct operand_value operand = parse_unary(e);
        return e->error        ? operand.object
               : symbol == '*' ? evaluate_target(e, operand)
               : symbol == '&' ? evaluate_address(e, operand)
                               : evaluate_unary(e, symbol, operand);
    }
    if (text_starts_with(e->at, "sizeof") && !is_name_byte(e->at[strlen("sizeof")]))
        return take(e, "sizeof"), parse_sizeof(e);
    if (!take_type(e, true, &type, &is_reference))
        return parse_postfix(e).object;
    struct operand_value operand = parse_unary(e);
    if (!is_reference || e->error)
        return evaluate_cast(e, type, operand);
    operand.object = evaluate_address(e, operand);
    return object_target(evaluate_cast(e, type_pointer_to(type), operand));
}

static struct operand_value parse_unary(struct evaluator *e)
{
    const char *start = (next(e), e->at);
    if (++e->nesting > EXPRESSION_NESTING_LIMIT)
        REFUSE(e, "print-too-deep", "it nests more than {limit:count} deep",
               EXPRESSION_NESTING_LIMIT);
    struct object object = e->error ? (struct object){0} : parse_prefixed(e);
    e->nesting--;
    return since(e, start, object);
}

// The right of && or || is passed over if the left decides, since it may follow a NULL.
static bool is_decided(struct evaluator *e, const char *symbol, struct operand_value left)
{
    uint64_t value;
    if (!word_is_listed(symbol, "&& ||") || !object_exists(evaluate_scalar(e, left, &value)) ||
        (value != 0) == (symbol[0] == '&'))
        return false;
    for (int depth = 0;
         *e->at && (depth || !(strchr(")]", *e->at) || text_starts_with(e->at, "||")));)
        if (*e->at == '"' || *e->at == '\'')
            parse_quoted(e);
        else
            depth += (*e->at == '(' || *e->at == '[') - (*e->at == ')' || *e->at == ']'), e->at++;
    return true;
}

static struct operand_value parse_binary(struct evaluator *e, int least_precedence)
{
    static const struct {
        const char *symbol; // the longer of two that begin alike comes first
        int precedence;
    } operators[] = {{"||", 1}, {"&&", 2}, {"|", 3},  {"^", 4},  {"&", 5}, {"==", 6}, {"!=", 6},
                     {"<<", 8}, {">>", 8}, {"<=", 7}, {">=", 7}, {"<", 7}, {">", 7},  {"@", 9},
                     {"+", 10}, {"-", 10}, {"*", 11}, {"/", 11}, {"%", 11}};
    const char *start = (next(e), e->at);
    struct operand_value left = parse_unary(e);
    while (!e->error && next(e)) {
        size_t i = 0;
        while (i < COUNT(operators) && !text_starts_with(e->at, operators[i].symbol))
            i++;
        if (i == COUNT(operators) || operators[i].precedence < least_precedence)
            break;
        take(e, operators[i].symbol);
        struct operand_value right = is_decided(e, operators[i].symbol, left)
                                         ? left
                                         : parse_binary(e, operators[i].precedence + 1);
        left = since(e, start, evaluate_binary(e, operators[i].symbol, left, right));
    }
    return left;
}

// What was found must also be there to show.
static void check_result(struct evaluator *e, struct operand_value value)
{
    struct object object = value.object;
    if (next(e))
        refuse_syntax(e, PHRASE("print-an-operator", "an operator"));
    else if (object_kind(object) == TYPE_VOID)
        REFUSE(e, "print-no-type",
               "no debug info gives the type of `{expression:variable}`: cast it, as in "
               "(int){expression:variable}",
               value.text);
    else if (object_has_address(object) && object_size(object) &&
             !object_read(object, &(char){0}, 1))
        refuse_unreadable(e, value);
}

bool expression_value(const struct expression_scope *scope, const char *text,
                      struct expression_result *out, struct error *err)
{
    struct evaluator e = {
        .scope = scope, .space = scope->space, .arena = scope->space->arena, .at = text};
    if (strlen(text) > EXPRESSION_LIMIT)
        return FAIL(err, "print-too-long", "it is longer than {limit:count} bytes",
                    EXPRESSION_LIMIT);
    struct operand_value value = parse_binary(&e, 0);
    if (!e.error)
        check_result(&e, value);
    *out = e.result;
    out->object = value.object;
    return !e.error || error_pass_on(err, 0, e.error);
}
