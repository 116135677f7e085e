#include "tool/control/origin/folding.h"

#include "engine/module/owner.h"
#include "tool/explain/line_uses.h"

static bool is_value(const struct carried *carried, uint64_t value)
{
    // An access to a fixed address has no register, and is mostly one through NULL.
    return carried->is_known ? zero_extend(value, carried->size) == carried->value : value == 0;
}

static bool is_pointer(const struct carried *carried)
{
    return carried->role == ROLE_BAD_POINTER || !carried->is_known;
}

static bool holds_value(const struct carried *carried, struct object object)
{
    uint64_t value;
    return object_integer(object, &value) && is_value(carried, value) &&
           (!is_pointer(carried) || object_kind(object) != TYPE_INTEGER);
}

// As by a macro, which shows no assignment.
static bool is_stored_to(const struct replay_step *step, struct object object)
{
    return step->after && step->flow && object_has_address(object) &&
           step_store_operand(step, object.address, 1) >= 0;
}

// A line of only variables and tests has nothing to make a zero of. It has lent the instruction its
// number.
static bool only_copies(const struct line_uses *uses)
{
    vector_for_each (use, &uses->all)
        if (use->how == USED_FOR_CALL)
            return false;
    return uses->all.count && !uses->calls && !uses->numbers.count;
}

static bool spells_value(const struct carried *carried, const struct line_uses *uses)
{
    vector_for_each (number, &uses->numbers)
        if (is_value(carried, *number) || (carried->is_known && is_value(carried, -*number)))
            return true;
    return false;
}

// Without the source, any variable that has the value and no place in memory may be the one.
static const char *variable_with_value(struct slice *slice, const struct stack_frame *frame)
{
    frame_variables variables = {0};
    frame_add_variables(slice->scenery->space, frame, frame->place->calls.items, true, &variables);
    vector_for_each (variable, &variables)
        if (!variable->may_be_unborn && !object_has_address(variable->object) &&
            holds_value(&slice->carried, variable->object))
            return variable->name;
    return NULL;
}

bool constant_may_be_folded(struct slice *slice, struct replay_step *step, const char *text,
                            const char **variable)
{
    const struct carried *carried = &slice->carried;
    const struct stack *stack = scene_at(slice->scenery, step);
    const struct stack_frame *frame = stack ? stack->frames.items[0] : NULL;
    *variable = NULL;
    if (!frame || !frame->place || !die_exists(frame->place->function) ||
        place_own_call(frame->place) != frame->place->calls.items ||
        !dwarf_is_optimised(frame->place->function))
        return false;
    if (!text)
        return (*variable = variable_with_value(slice, frame));
    struct line_uses uses =
        line_uses_of(slice->scenery->space, frame, frame->place->calls.items, text);
    const char *unknown = uses.lost_global;
    vector_for_each (use, &uses.all) {
        bool is_passed = use->how == USED_PLAINLY || use->how == USED_AS_ARGUMENT;
        if (!use->is_of_variable || use->is_assigned || is_stored_to(step, use->object) ||
            use->how == USED_AS_TEST || (!is_passed && step->after))
            continue;
        if (holds_value(carried, use->object))
            *variable = use->text;
        else if (!object_read(use->object, &(char){0}, 1))
            unknown = use->text;
    }
    if (spells_value(carried, &uses)) // but a mere 0 may be some other argument
        return *variable && is_pointer(carried) && !uses.has_null;
    if (*variable || uses.has_named_constant)
        return *variable;
    *variable = unknown;
    return unknown || uses.takes_result || (is_value(carried, 0) && only_copies(&uses));
}
