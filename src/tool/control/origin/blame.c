#include "tool/control/origin/blame.h"

#include "engine/module/owner.h"
#include "tool/explain/explain.h"

enum { LONGEST_EPILOGUE = 24, LARGEST_FUNCTION = 64 << 10 };

// A compiler that knows a register to hold NULL returns that for the source's own NULL. If it
// learnt so in library code that it had inlined, the line to name is that of the return.
static struct replay_step *own_step(struct slice *slice)
{
    struct space *space = slice->scenery->space;
    const struct place *made = space_place(space, slice->at->cpu.pc);
    const struct place *left =
        slice->is_returned && slice->exit ? space_place(space, slice->exit->cpu.pc) : NULL;
    bool is_reused = (slice->ending == SLICE_TESTED || slice->ending == SLICE_CONSTANT) && made &&
                     left && made->entry == left->entry &&
                     place_own_call(made) != made->calls.items &&
                     place_own_call(left) == left->calls.items;
    return is_reused ? slice->exit : slice->at;
}

static unsigned line_at(struct slice *slice, uint64_t pc)
{
    const struct place *place = space_place(slice->scenery->space, pc);
    return place ? place->calls.items->position.line : 0;
}

// Several returns may share the last one's instructions, and with them its line.
static bool has_jumped_into_line(struct slice *slice, struct replay_step *step)
{
    unsigned line = line_at(slice, step->cpu.pc);
    for (int i = 0; i < LONGEST_EPILOGUE; i++) {
        struct replay_step *before = step_before(&slice->scenery->history, step);
        if (!before || line_at(slice, before->cpu.pc) != line)
            return before && line_at(slice, step->cpu.pc - 1) == line;
        step = before;
    }
    return false;
}

// Or the line has a part apart from its epilogues, which works out some other result.
static bool does_more_than_leave(struct slice *slice, uint64_t pc)
{
    struct space *space = slice->scenery->space;
    struct module *module = space_module_at(space, pc);
    struct symbol function;
    if (!module || !module_symbol_at(module, pc, &function) || function.size > LARGEST_FUNCTION)
        return true;
    unsigned line = line_at(slice, pc);
    bool is_in_line = false, has_returned = false;
    struct instruction in;
    for (uint64_t at = function.address; at - function.address < function.size; at += in.length) {
        if (!explain_decode(space, at, &in))
            return true;
        const struct place *place = space_place(space, at);
        bool was_in_line = is_in_line;
        is_in_line = place && place->calls.count == 1 && place->calls.items->position.line == line;
        if (was_in_line && !is_in_line && !has_returned)
            return true;
        has_returned = is_in_line && (has_returned || in.does == DOES_RETURN);
    }
    return is_in_line && !has_returned;
}

static struct blame blame_ending(struct slice *slice)
{
    struct hop *last = slice->hops.count ? &slice->hops.items[slice->hops.count - 1] : NULL;
    struct blame blame = {.step = slice->at ? own_step(slice) : NULL,
                          .kind = ORIGIN_ASSIGNED,
                          .hops = slice->hops.count};
    blame.is_uncertain =
        blame.step != slice->at && (has_jumped_into_line(slice, blame.step) ||
                                    does_more_than_leave(slice, blame.step->cpu.pc));
    if (last && last->store == slice->at) {
        blame.address = last->word.at;
        blame.hops--;
    }
    switch (slice->ending) {
    case SLICE_COUNTED: // what should have ended the loop is as much at fault
        blame.is_uncertain = true;
        // fall through
    case SLICE_COMPUTED:
    case SLICE_CUT:
        blame.kind = ORIGIN_COMPUTED;
        break;
    case SLICE_STORED:
        blame.kind = ORIGIN_OVERWRITTEN;
        return blame;
    case SLICE_KERNEL_WRITE:
        blame.kind = ORIGIN_INPUT;
        return blame;
    case SLICE_UNWRITTEN:
        if (!last)
            return (struct blame){0};
        return (struct blame){.step = last->load,
                              .kind = ORIGIN_NEVER_SET,
                              .hops = slice->hops.count - 1,
                              .address = last->word.at};
    case SLICE_ALLOCATED:
        blame.is_uncertain = slice->carried.value != 0;
        // fall through
    case SLICE_CALL_RESULT:
        blame.kind = ORIGIN_RETURNED;
        break;
    case SLICE_SHARED:
    case SLICE_LOST:
    case SLICE_TOO_LONG:
        return (struct blame){.hops = slice->hops.count};
    default:
        break;
    }
    bool is_library = slice->at && scenery_is_runtime(slice->scenery, slice->at->cpu.pc);
    if (slice->is_returned && (blame.kind == ORIGIN_ASSIGNED || is_library))
        blame.kind = ORIGIN_RETURNED;
    return blame;
}

struct blame blame_slice(struct slice *slice)
{
    struct replay_history *history = &slice->scenery->history;
    struct blame blame = blame_ending(slice);
    struct blame overwrite = history->failure ? (struct blame){0} : blame_overwrite(slice);
    overwrite.is_uncertain |= slice->ending == SLICE_SHARED;
    if (overwrite.step)
        blame = overwrite;
    size_t hops = overwrite.step ? overwrite.hops + 1 : slice->hops.count;
    struct blame lifetime = history->failure ? (struct blame){0} : blame_lifetimes(slice, hops);
    if (lifetime.step)
        blame = lifetime;
    // Without those checks, an innocent writer may have been taken for the origin.
    blame.is_uncertain |= slice->is_guess || history->failure;
    return blame;
}
