#include "tool/explain/printed.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/module/label.h"
#include "engine/value/lookup.h"
#include "tool/support/must.h"
#include "tool/target/expression/expression.h"

enum { SCOPE_FRAMES = 2000, LISTED_THREADS = 8, HINTED_FRAMES = 256 };

static bool find_thread(const struct analysis *a, uint64_t id, size_t *out, struct error *err)
{
    text_list ids = {0};
    for (*out = 0; *out < a->process->threads.count; ++*out) {
        const struct thread_state *thread = a->stacks[*out].thread;
        if (id == 0 || id == (uint64_t)thread->id || id == (uint64_t)thread->inner_id)
            return true;
        if (ids.count < LISTED_THREADS)
            must_push(a->space->arena, &ids, arena_printf(a->space->arena, "%d", thread->id));
    }
    return FAIL(err, "print-no-such-thread",
                "there is no thread {thread:number}{?; among the IDs are {ids:word}}", id, &ids);
}

// The turns of a recursion that were folded away are walked again.
static const struct stack_frame *in_later_turn(struct space *space, const struct stack *stack,
                                               const struct stack_frame *first_turn, size_t turn)
{
    size_t depth = 0, index = 0;
    for (; stack->frames.items[index] != first_turn; index++)
        depth += stack->frames.items[index]->frame.trust != TRUST_CALL_SITE;
    depth += stack->omitted_count && stack->omitted_at <= index ? stack->omitted_count : 0;
    vector_for_each (cycle, &stack->cycles) {
        size_t turns = index >= cycle->start + cycle->length ? cycle->count - 1
                       : index >= cycle->start               ? turn
                                                             : 0;
        for (size_t i = cycle->start; i < cycle->start + cycle->length; i++)
            depth += turns * (stack->frames.items[i]->frame.trust != TRUST_CALL_SITE);
    }
    const struct stack_frame *frame = stack_frame_at_depth(space, stack->thread, depth);
    return frame && frame->frame.pc == first_turn->frame.pc ? frame : NULL;
}

static bool add_numbered_call(struct analysis *a, size_t thread_index, size_t number,
                              struct expression_scope *scope, struct error *err)
{
    const struct report_thread *thread = &a->process->threads.items[thread_index];
    const struct stack *stack = &a->stacks[thread_index];
    for (size_t i = 0; i < thread->frames.count; i++) {
        const struct report_cycle *cycle = report_cycle_holding(thread, i);
        size_t past = number - report_frame_number(thread, i);
        if (past && !(cycle && past % cycle->length == 0 && past / cycle->length < cycle->count))
            continue;
        struct scope_call call = {.number = number, .is_own = true};
        call.call = analysis_call_at(stack, i, &call.frame);
        if (past &&
            !(call.frame = in_later_turn(a->space, stack, call.frame, past / cycle->length)))
            break;
        must_push(a->space->arena, &scope->calls, call);
        return true;
    }
    return FAIL(err, "print-no-such-frame",
                "thread {thread:number} has no frame {frame:number} to read", thread->id, number);
}

// A library's frames come last, so that its `size` or `ret` does not hide the user's.
static bool make_scope(struct analysis *a, const struct print_options *options,
                       struct expression_scope *scope, struct error *err)
{
    size_t index;
    *scope = (struct expression_scope){.space = a->space};
    if (!find_thread(a, options->thread, &index, err))
        return false;
    if (options->frame)
        return add_numbered_call(a, index, options->frame - 1, scope, err);
    const struct report_thread *thread = &a->process->threads.items[index];
    const struct report_crash *crash = a->process->crash;
    size_t first = index == 0 && crash && crash->frame > 0 ? (size_t)crash->frame : 0;
    const struct report_frame *own = report_first_own_frame(a->process, thread, first);
    enum code_owner best = own ? report_frame_owner(a->process, own) : OWNER_UNKNOWN;
    for (size_t i = first; i < min_u64(thread->frames.count, first + SCOPE_FRAMES); i++) {
        struct scope_call call = {.number = report_frame_number(thread, i),
                                  .is_own =
                                      report_frame_owner(a->process, &thread->frames.items[i]) <=
                                          max_u64(best, OWNER_LIBRARY) &&
                                      &thread->frames.items[i] >= own};
        call.call = analysis_call_at(&a->stacks[index], i, &call.frame);
        must_push(a->space->arena, &scope->calls, call);
    }
    return true;
}

static bool answer(struct analysis *a, const struct expression_scope *scope,
                   struct report_printed *out, struct error *err)
{
    struct expression_result result;
    a->space->read_stale = false;
    if (!expression_value(scope, out->expression, &result, err))
        return false;
    struct frame_variable variable = {.object = result.object,
                                      .may_be_stale = result.may_be_stale || a->space->read_stale,
                                      .may_be_unborn = result.may_be_unborn};
    a->value_effort = 0;
    out->value = analysis_value(
        a, &variable, (struct print_request){.limits = &print_asked, .hides_address = true});
    if (!out->value.value)
        return expression_refuse_unreadable(scope, out->expression, result.object, err);
    struct object_contents contents = contents_unwrapped(result.object);
    out->type = must(arena_strdup(a->arena, type_name(a->space->arena, result.object.type)));
    out->size = contents.count;
    out->has_size =
        contents.form >= CONTENTS_SEQUENCE && contents.count != UNKNOWN_COUNT && !contents.damage;
    if ((out->has_frame = result.call)) {
        const struct source_call *call = result.call->call;
        const char *function = label_of_call(a->space->arena, call) ?: call->function;
        out->frame = result.call->number;
        out->function = must_copy_text(a->arena, function);
    }
    return true;
}

// What a worker's crash leaves in doubt is often a variable of the thread that started it.
static const struct message *with_thread_hint(struct analysis *a, const struct message *error)
{
    if (!message_is(error, "print-no-such-name"))
        return error;
    const char *name = error->args[0].text;
    size_t frames_left = HINTED_FRAMES;
    for (size_t i = 1; i < a->process->threads.count; i++) {
        const struct report_thread *thread = &a->process->threads.items[i];
        for (size_t k = 0; k < thread->frames.count && frames_left; k++) {
            if (report_frame_is_library(a->process, &thread->frames.items[k]))
                continue;
            const struct stack_frame *frame;
            const struct source_call *call = analysis_call_at(&a->stacks[i], k, &frame);
            frame_variables variables = {0};
            frames_left--;
            if (call)
                frame_add_variables(a->space, frame, call, true, &variables);
            if (frame_variable_named(&variables, name))
                return MESSAGE(
                    a->space->arena, "print-in-other-thread",
                    "`{name}` is another thread's variable: add --thread {thread:number}", name,
                    thread->id);
        }
    }
    return error;
}

void print_expressions(struct analysis *analysis, const struct print_options *options)
{
    struct expression_scope scope;
    struct error err;
    if (options->expressions.count == 0)
        return;
    lookup_without_limit(analysis->space);
    bool has_scope = make_scope(analysis, options, &scope, &err);
    vector_for_each (text, &options->expressions) {
        struct report_printed printed = {.expression = must(arena_strdup(analysis->arena, *text))};
        if (!has_scope || !answer(analysis, &scope, &printed, &err))
            printed.error =
                message_copy(analysis->arena,
                             options->thread ? err.cause : with_thread_hint(analysis, err.cause));
        must_push(analysis->arena, &analysis->process->printed, printed);
    }
}
