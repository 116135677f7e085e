#include "tool/control/origin/tail_calls.h"

#include "engine/module/owner.h"
#include "tool/support/must.h"

enum { MOST_BORDERS = 2, MOST_JUMPS = 6 };

static bool is_users(const struct place *place)
{
    return place && place_own_call(place) && place->calls.items->position.file;
}

struct exits {
    struct arena *arena;
    uint64_t start, end;
    VECTOR(struct spy) spies;
};

static void note_exit(void *context, uint64_t address, const struct dataflow *flow)
{
    struct exits *exits = context;
    if ((flow->kind == OP_JUMP || flow->kind == OP_BRANCH) &&
        (flow->target < exits->start || flow->target >= exits->end))
        must_push(exits->arena, &exits->spies, (struct spy){.trap.address = address});
}

// The last jump out of the function at `pc`, between a call and a later step.
static struct replay_step *last_exit(struct scenery *scenery, uint64_t pc, struct replay_step *call,
                                     struct replay_step *step)
{
    SCRATCH_ARENA(scratch);
    struct replay_history *history = &scenery->history;
    struct landmark *floor = step_landmark(history, call), *end = step_landmark(history, step);
    struct exits exits = {.arena = &scratch};
    if (!floor || !end || !history->function_at(history, pc, &exits.start, &exits.end) ||
        !steps_visit_function(history, landmark_replica(history, end), pc, note_exit, &exits) ||
        !exits.spies.count)
        return NULL;
    struct hit_query query = {
        .spies = exits.spies.items, .spy_count = exits.spies.count, .floor = floor};
    struct landmark *hit = search_last_hit(history, end, &query);
    struct replay_step *jump = hit ? step_from_landmark(history, hit) : NULL;
    return jump && jump->cpu.sp == call->after->sp ? jump : NULL;
}

static struct replay_step *jump_into(struct scenery *scenery, struct replay_step *step,
                                     const struct stack_frame *frame)
{
    struct replay_step *call = scene_call_of(scenery, step, frame), *last = NULL;
    uint64_t pc = call ? call->after->pc : 0;
    for (int i = 0; call && i < MOST_JUMPS && is_users(space_place(scenery->space, pc)); i++) {
        struct replay_step *jump = last_exit(scenery, pc, call, step);
        if (!jump)
            break;
        last = place_is_deleting(space_place(scenery->space, jump->cpu.pc)) ? last : jump;
        pc = jump->after->pc;
    }
    return last;
}

static bool jumps_to(struct scenery *scenery, struct module *module, uint64_t entry,
                     uint64_t target)
{
    uint64_t start, end;
    const struct elf *file = module_file(module);
    if (!file || !scenery->history.function_at(&scenery->history, entry, &start, &end))
        return false;
    struct dataflow flow;
    for (uint64_t at = start;
         at < end && dataflow_decode(elf_bytes_at(file, at - module->bias), at, &flow);
         at += flow.length)
        if ((flow.kind == OP_JUMP || flow.kind == OP_BRANCH) && flow.target == target)
            return true;
    return false;
}

bool tail_call_finishes_allocation(struct scenery *scenery, uint64_t pc)
{
    static const char *const names[] = {"malloc", "calloc", "aligned_alloc"};
    struct module *module = space_module_at(scenery->space, pc);
    uint64_t start, end;
    if (!module || !scenery->history.function_at(&scenery->history, pc, &start, &end))
        return false;
    for (size_t i = 0; i < COUNT(names); i++) {
        uint64_t entry = module_own_symbol(module, SHT_DYNSYM, names[i]);
        if (!entry && module == scenery->space->program)
            entry = module_own_symbol(module, SHT_SYMTAB, names[i]);
        if (entry && jumps_to(scenery, module, entry, start))
            return true;
    }
    return false;
}

struct replay_step *tail_call_behind(struct scenery *scenery, struct replay_step *step)
{
    const struct stack *stack = scene_at(scenery, step);
    int borders = 0;
    for (const struct stack_frame *frame = stack ? stack->frames.items[0] : NULL;
         frame && frame->caller && (!is_users(frame->place) || place_is_deleting(frame->place)) &&
         borders < MOST_BORDERS;
         frame = frame->caller) {
        const struct place *here = frame->place, *caller = frame->caller->place;
        if ((frame->caller->frame.trust == TRUST_CALL_SITE && !place_is_deleting(caller)) ||
            !here || !caller || (here->module == caller->module && !is_users(caller)))
            continue;
        borders++;
        struct replay_step *jump = jump_into(scenery, step, frame);
        if (jump)
            return jump;
    }
    return NULL;
}
