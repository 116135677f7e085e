#include "tool/target/expression/evaluator.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/support/suggest.h"

enum { NEAR_NAMES = 3, OTHER_NAMES = 10 };

struct object evaluator_fail(struct evaluator *e, const struct message *error)
{
    e->error = e->error ? e->error : error;
    return (struct object){0};
}

struct object integer_object(struct evaluator *e, struct value_type type, uint64_t bits)
{
    return e->error ? (struct object){0}
                    : object_holding((struct object){.space = e->space}, type, bits);
}

struct object refuse_unreadable(struct evaluator *e, struct operand_value operand)
{
    struct object object = operand.object;
    if (!object_has_address(object))
        return REFUSE(e, "print-optimised-away", "`{expression:variable}` was optimised away here",
                      operand.text);
    const struct mapping *mapping = snapshot_mapping_at(e->space->snapshot, object.address);
    if (mapping && mapping->access)
        return REFUSE(e, "print-not-saved",
                      "`{expression:variable}` is at {address}, in memory that was not saved",
                      operand.text, object.address);
    return REFUSE(e, "print-unmapped",
                  "`{expression:variable}` would be at {address}, where nothing is mapped",
                  operand.text, object.address);
}

void near_names_offer(void *context, const char *known)
{
    struct near_names *names = context;
    if (!known)
        return;
    if (!names->wants_only_near && names->any.count < OTHER_NAMES &&
        !text_list_contains(&names->any, known))
        must_push(names->arena, &names->any, known);
    struct suggestion suggestion = {.typed = names->typed};
    suggestion_offer(&suggestion, known);
    if (!suggestion.best || (names->near.count && suggestion.distance > names->distance))
        return;
    names->near.count *= suggestion.distance == names->distance;
    names->distance = suggestion.distance;
    if (names->near.count < NEAR_NAMES && !text_list_contains(&names->near, known))
        must_push(names->arena, &names->near, known);
}

const struct message *near_names_hint(const struct near_names *names)
{
    if (names->near.count)
        return MESSAGE(names->arena, "print-nearest", "nearest to it: {names:name}", &names->near);
    return names->any.count
               ? MESSAGE(names->arena, "print-others", "names there: {names:name}", &names->any)
               : NULL;
}

bool expression_refuse_unreadable(const struct expression_scope *scope, const char *text,
                                  struct object object, struct error *err)
{
    struct evaluator e = {.scope = scope, .space = scope->space, .arena = scope->space->arena};
    refuse_unreadable(&e, (struct operand_value){object, text});
    return error_pass_on(err, 0, e.error);
}
