/* evaluator.h: what the files of this folder share.
 *
 * An expression is evaluated as it is parsed. After the first error each function gives the null
 * object, and that error stands. */
#pragma once

#include "engine/value/contents.h"
#include "engine/value/globals.h"
#include "tool/target/expression/expression.h"

struct evaluator {
    const struct expression_scope *scope;
    struct space *space;
    struct arena *arena;
    const char *at; // the rest of the text
    unsigned nesting;
    struct expression_result result;
    const struct message *error;
};

struct object evaluator_fail(struct evaluator *e, const struct message *error);
#define REFUSE(e, ...) evaluator_fail(e, MESSAGE((e)->arena, __VA_ARGS__))

// An operand, with the text that gave it, for messages.
struct operand_value {
    struct object object;
    const char *text;
};

struct object integer_object(struct evaluator *e, struct value_type type, uint64_t bits);

// Says why it cannot be read, and gives the null object.
struct object refuse_unreadable(struct evaluator *e, struct operand_value operand);

// The names nearest to one that was not found; or if none is near, some that there are.
struct near_names {
    struct arena *arena;
    const char *typed;
    text_list near, any;
    size_t distance;
    bool wants_only_near; // as of the globals, which are too many to list
};
void near_names_offer(void *context, const char *known);
const struct message *near_names_hint(const struct near_names *names);

// names.c. `file` may be NULL.
struct object evaluate_name(struct evaluator *e, const char *name, const char *file);
struct object evaluate_register(struct evaluator *e, const char *name);
bool is_variable_name(struct evaluator *e, const char *name);
struct scope_call nearest_call(const struct expression_scope *scope);
struct object refuse_rivals(struct evaluator *e, const char *name, const globals *found);

// literals.c. The first two move past what they read.
struct object parse_number(struct evaluator *e);
struct bytes parse_quoted(struct evaluator *e);
struct object string_object(struct evaluator *e, struct bytes text);

// casts.c. False, with no error, if the text is no type's name.
bool parse_type(struct evaluator *e, const char *text, struct value_type *out, bool *is_reference);
struct object evaluate_cast(struct evaluator *e, struct value_type type, struct operand_value from);

// access.c
struct object evaluate_member(struct evaluator *e, struct operand_value record, const char *name);
struct object evaluate_index(struct evaluator *e, struct operand_value whole,
                             struct operand_value index);
struct object evaluate_target(struct evaluator *e, struct operand_value pointer);
struct object evaluate_address(struct evaluator *e, struct operand_value operand);

// arithmetic.c. The first gives a number or a pointer that has been read; an array decays.
struct object evaluate_scalar(struct evaluator *e, struct operand_value operand, uint64_t *out);
struct object evaluate_unary(struct evaluator *e, char symbol, struct operand_value operand);
struct object evaluate_binary(struct evaluator *e, const char *symbol, struct operand_value left,
                              struct operand_value right);
