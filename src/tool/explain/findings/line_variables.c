// The variables that the faulting line uses, and which of them is the NULL that it went through.
#include "engine/base/text.h"
#include "tool/explain/explain.h"
#include "tool/explain/line_uses.h"
#include "tool/explain/pointer_name.h"
#include "tool/explain/shown_variables.h"

// The struct whose member a use is; or NULL.
static const struct line_use *owner_of(const struct line_use *use)
{
    return !use->is_root && use[-1].how == USED_FOR_MEMBER ? use - 1 : NULL;
}

static bool show_use(struct analysis *analysis, const struct line_use *use, unsigned lines,
                     bool must_be_whole)
{
    return show_variable(analysis,
                         (struct frame_variable){.name = use->text,
                                                 .object = use->object,
                                                 .may_be_stale = use->may_be_stale},
                         lines, must_be_whole);
}

// Of a variable that is too large for a line, the part that the line uses is shown.
static void show_uses(struct analysis *analysis, const struct line_uses *uses)
{
    bool is_shown = false;
    vector_for_each (use, &uses->all) {
        bool is_last = use + 1 == uses->all.items + uses->all.count || use[1].is_root ||
                       !object_exists(use[1].object);
        is_shown &= !use->is_root;
        if (!is_shown && (use->is_root || object_exists(use->object)) &&
            object_kind(use->object) != TYPE_FUNCTION)
            is_shown = show_use(analysis, use, 1, !is_last);
    }
}

// Whether what the line does with this pointer would touch the address.
static bool leads_to(const struct line_use *use, uint64_t value, uint64_t address,
                     bool is_in_callee)
{
    struct object_contents contents = contents_unwrapped(use->object);
    struct object target =
        contents.form == CONTENTS_SCALAR ? object_target(contents.whole) : contents.inner;
    struct object member = use->member ? object_member(target, use->member) : (struct object){0};
    if (contents.form == CONTENTS_SEQUENCE)
        return use->how == USED_FOR_ELEMENT ||
               (use->member && word_is_listed(use->member, "front data begin"));
    switch (use->how) {
    case USED_FOR_MEMBER:
        if (object_exists(member))
            return address - member.address < max_u64(object_size(member), 1);
        return address == value || (is_in_callee && address - value < object_size(target));
    case USED_FOR_TARGET:
        return address - value < object_size(target);
    case USED_FOR_ELEMENT:
        return true;
    case USED_AS_ARGUMENT:
        return is_in_callee && address - value < PAGE;
    default:
        return false;
    }
}

static bool is_ever_tested(const struct line_uses *uses, const char *text)
{
    vector_for_each (use, &uses->all)
        if (use->how == USED_AS_TEST && text_equal(use->text, text))
            return true;
    return false;
}

// Whether it may be a pointer, and its value is not known.
static bool is_lost(const struct line_use *use)
{
    if (!object_exists(use->object))
        return use->is_root || use[-1].how == USED_FOR_ELEMENT;
    return object_kind(use->object) >= TYPE_POINTER && !object_read(use->object, &(char){0}, 1);
}

// A reference stands for the pointer or the container that it refers to, unless it is NULL itself.
static bool used_pointer(const struct line_use *use, uint64_t *out)
{
    return pointer_value(use->object, out) &&
           (*out == 0 || pointer_value(object_referent(use->object), out));
}

// The line's one pointer that is NULL and leads there. A pointer of unknown value may as well, and
// of several calls, nothing tells which one faulted.
static const struct line_use *find_null(const struct line_uses *uses, uint64_t address,
                                        bool is_in_callee)
{
    const struct line_use *guilty = NULL;
    if (uses->follows_others)
        return NULL;
    vector_for_each (use, &uses->all) {
        uint64_t value;
        bool is_passed = use->how == USED_AS_ARGUMENT && is_in_callee;
        bool is_followed = use->how >= USED_FOR_MEMBER && use->how <= USED_FOR_TARGET;
        if (!used_pointer(use, &value)) {
            if ((is_followed || is_passed) && is_lost(use))
                return NULL;
        } else if (value == 0 && leads_to(use, value, address, is_in_callee) &&
                   !is_ever_tested(uses, use->text)) {
            if ((guilty && !text_equal(guilty->text, use->text)) || (is_passed && uses->calls > 1))
                return NULL;
            guilty = use;
        }
    }
    return guilty;
}

static void name_null(struct analysis *analysis, const struct line_uses *uses)
{
    struct report_crash *crash = analysis->process->crash;
    const struct message *summary = crash->summary;
    if (crash->kind != CRASH_NULL_DEREFERENCE || !crash->has_address ||
        message_is(summary, "null-access") || message_is(summary, "empty-access"))
        return;
    const struct line_use *use =
        find_null(uses, crash->address, crash->source_frame != crash->frame);
    if (!use)
        return;
    struct named_pointer pointer = {.name = use->text,
                                    .lvalue.object = object_referent(use->object)};
    if (message_is(summary, "unnamed-null-access"))
        conclude_null_access(analysis, summary->args[0].text, (uint64_t)summary->args[1].number,
                             (uint64_t)summary->args[2].number, &pointer);
    else
        ADD_DETAIL(analysis, "null-on-line", "`{pointer:variable}` is {state:message}", use->text,
                   object_kind(pointer.lvalue.object) == TYPE_RECORD ? PHRASE("empty", "empty")
                                                                     : PHRASE("null", "NULL"));
    if (owner_of(use))
        show_use(analysis, owner_of(use), 2, false);
}

static void name_called_pointer(struct analysis *analysis, const struct line_uses *uses)
{
    const struct report_crash *crash = analysis->process->crash;
    const struct line_use *called = NULL;
    if (crash->kind != CRASH_BAD_JUMP || !crash->has_address ||
        crash->source_frame != crash->frame + 1)
        return;
    vector_for_each (use, &uses->all) {
        uint64_t value;
        if (use->how != USED_FOR_CALL || !used_pointer(use, &value) || value != crash->address)
            continue;
        if (called && !text_equal(called->text, use->text))
            return;
        called = use;
    }
    if (!called)
        return;
    ADD_DETAIL(analysis, "called-pointer", "`{pointer:variable}` is {value:address=NULL}",
               called->text, crash->address);
    if (owner_of(called))
        show_use(analysis, owner_of(called), 2, false);
}

// With no source to say what the line uses, the newest locals are the likeliest.
static void show_nearest(struct analysis *analysis)
{
    enum { NEAREST = 4 };
    const struct stack_frame *frame;
    const struct source_call *call = analysis_own_call(analysis, &frame);
    frame_variables variables = {0};
    if (call && place_call_owner(frame->place, call) == OWNER_USER)
        frame_add_variables(analysis->space, frame, call, true, &variables);
    for (size_t i = variables.count;
         i-- > 0 && analysis->process->crash->variables.count < NEAREST;)
        if (!variables.items[i].may_be_unborn &&
            object_read(variables.items[i].object, &(char){0}, 1))
            show_variable(analysis, variables.items[i], 1, false);
}

static void explain_line(struct analysis *analysis)
{
    const struct report_crash *crash = analysis->process->crash;
    const struct stack_frame *frame;
    if (crash->kind == CRASH_STACK_OVERFLOW)
        return;
    if (crash->source.count == 0) {
        show_nearest(analysis);
        return;
    }
    const struct source_call *call =
        analysis_call_at(analysis->stacks, (size_t)crash->source_frame, &frame);
    if (!call || !analysis->source_text)
        return;
    struct line_uses uses = line_uses_of(analysis->space, frame, call, analysis->source_text);
    // Where the user's innermost frame has no source, another's variables are not at fault.
    if (call == analysis_own_call(analysis, &frame))
        name_null(analysis, &uses);
    name_called_pointer(analysis, &uses);
    show_uses(analysis, &uses);
}

const struct explainer line_variables_explainer = {.order = 72, .explain = explain_line};
