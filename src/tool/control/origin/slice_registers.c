// Finds the instruction that last wrote a register, without going through all that came between.
#include "tool/control/origin/slice.h"

#include "tool/control/origin/tail_calls.h"
#include "tool/support/must.h"

enum { PATIENCE = 3 }; // costly steps back, before the function's writers are sought instead

int slice_register_operand(const struct carried *carried, const struct dataflow *flow)
{
    enum operand_kind kind = carried->where == IN_VECTOR ? OPERAND_VECTOR : OPERAND_GENERAL;
    for (int i = 0; i < FLOW_OPERANDS; i++) {
        const struct flow_operand *operand = &flow->operands[i];
        bool keeps_the_rest = kind == OPERAND_GENERAL && operand->size < 4;
        if (operand->kind == kind && operand->number == carried->at && operand->writes &&
            (!keeps_the_rest || (operand->offset < carried->offset + carried->size &&
                                 carried->offset < operand->offset + operand->size)))
            return i;
    }
    return -1;
}

static bool writes(const struct carried *carried, const struct dataflow *flow)
{
    return carried->where == IN_FLAGS ? flow->writes_flags
                                      : slice_register_operand(carried, flow) >= 0;
}

static bool reads(const struct carried *carried, const struct dataflow *flow)
{
    for (int i = 0; i < FLOW_OPERANDS; i++)
        if (flow->operands[i].kind == OPERAND_GENERAL && flow->operands[i].number == carried->at &&
            flow->operands[i].reads)
            return true;
    return false;
}

static bool is_held(const struct carried *carried, const struct cpu_state *cpu)
{
    return carried->where != IN_REGISTER ||
           zero_extend(cpu_register(cpu, (unsigned)carried->at) >> carried->offset * 8,
                       carried->size) == zero_extend(carried->value, carried->size);
}

static bool may_be_result(const struct carried *carried)
{
    return carried->where == IN_VECTOR ? carried->at <= 1
                                       : carried->where == IN_REGISTER && carried->at <= RDX;
}

struct writer_search {
    struct arena arena;
    const struct carried *carried;
    VECTOR(struct spy) spies;
    bool follows_call;
};

static void note_writer(void *context, uint64_t address, const struct dataflow *flow)
{
    struct writer_search *search = context;
    if (!search->spies.count || writes(search->carried, flow) ||
        (search->follows_call && may_be_result(search->carried)))
        must_push(&search->arena, &search->spies, (struct spy){.trap.address = address});
    search->follows_call = flow->kind == OP_CALL;
}

// Goes back to the last of the function's instructions that could have written it, or to its entry.
// Returns that one if it did.
static struct replay_step *skip_to_writer(struct slice *slice)
{
    struct replay_history *history = &slice->scenery->history;
    struct landmark *landmark = step_landmark(history, slice->at);
    struct writer_search search = {.carried = &slice->carried};
    struct landmark *hit = NULL;
    if (landmark &&
        steps_visit_function(history, landmark_replica(history, landmark), slice->at->cpu.pc,
                             note_writer, &search) &&
        search.spies.count)
        hit = search_last_hit(
            history, landmark,
            &(struct hit_query){.spies = search.spies.items, .spy_count = search.spies.count});
    arena_release(&search.arena);
    struct replay_step *step = hit ? step_from_landmark(history, hit) : NULL;
    // It may have been in another thread, or the writer in a part of the function that lies apart.
    if (!step || !is_held(&slice->carried, step->after) ||
        history->stretches.items[step->stretch]->tid !=
            history->stretches.items[slice->at->stretch]->tid)
        return NULL;
    slice->has_other_readers = true;
    slice->at = step;
    return writes(&slice->carried, step->flow) ? step : NULL;
}

// From its return to the call of a function that must preserve the register, and has.
static struct replay_step *skip_call(struct slice *slice, struct replay_step *ret)
{
    if (slice->carried.where != IN_REGISTER || !(arch_x86_64.callee_saved >> slice->carried.at & 1))
        return NULL;
    struct replay_step *call =
        step_last_write(&slice->scenery->history, ret,
                        (struct replay_trap){ret->cpu.sp, sizeof(uint64_t)}, (struct hit_query){0});
    return call && call->flow && call->flow->kind == OP_CALL && is_held(&slice->carried, &call->cpu)
               ? call
               : NULL;
}

static void cross_stretch(struct slice *slice)
{
    struct replay_history *history = &slice->scenery->history;
    struct replay_step *before = step_before_stretch(history, slice->at);
    if (slice->carried.where == IN_REGISTER && slice->carried.at == RAX &&
        history->stretches.items[slice->at->stretch]->call >= 0 &&
        (!before || before->cpu.pc != slice->at->cpu.pc)) // or else a handler has returned

        slice_end(slice, SLICE_CALL_RESULT, NULL);
    else if (!before || !is_held(&slice->carried, &before->cpu))
        slice_end(slice, before ? SLICE_COMPUTED : SLICE_LOST, before);
    else
        slice->at = before;
}

static bool ends_at_allocator(struct slice *slice, struct replay_step *step)
{
    if (!slice->is_returned || slice->carried.where != IN_REGISTER)
        return slice->ending;
    enum heap_function function = scenery_heap_function(slice->scenery, step->cpu.pc);
    if (function == HEAP_ALLOCATES || function == HEAP_REALLOCATES ||
        (step == slice->exit && scenery_is_runtime(slice->scenery, step->cpu.pc) &&
         tail_call_finishes_allocation(slice->scenery, step->cpu.pc)))
        slice_end(slice, SLICE_ALLOCATED, step);
    return slice->ending;
}

struct replay_step *slice_find_writer(struct slice *slice)
{
    struct replay_history *history = &slice->scenery->history;
    for (unsigned effort = 0, patience = PATIENCE; !slice->ending;) {
        effort += !step_before_is_known(slice->at);
        if (effort > patience && slice->carried.where != IN_FLAGS) {
            const struct replay_step *from = slice->at;
            struct replay_step *writer = skip_to_writer(slice);
            if (writer)
                return writer;
            patience *= slice->at == from ? 2 : 1;
            effort = 0;
        }
        struct replay_step *step = step_before(history, slice->at), *call;
        if (!step) {
            cross_stretch(slice);
            continue;
        }
        enum operation_kind kind = step->flow->kind;
        if (kind == OP_RETURN && (call = skip_call(slice, step))) {
            slice->at = call;
            slice->distance += 1000;
            effort++;
            continue;
        }
        if (kind == OP_RETURN || kind == OP_CALL) {
            slice->is_returned = kind == OP_RETURN && may_be_result(&slice->carried);
            slice->exit = slice->is_returned ? step : NULL;
            slice->has_crossed_call = true;
        }
        if (ends_at_allocator(slice, step))
            break;
        if (writes(&slice->carried, step->flow))
            return step;
        if (slice_ends_at_test(slice, step))
            break;
        slice->has_other_readers |= kind != OP_COMPARE && reads(&slice->carried, step->flow);
        slice->distance++;
        slice->at = step;
    }
    return NULL;
}
