#include "tool/control/origin/condition.h"

enum { BRANCH_DISTANCE = 400, MOST_EXPLORED = 256 };

// The steps between a branch and the crash, without the calls that returned.
struct fatal_way {
    struct {
        uint64_t pc;
        uint64_t callee; // of a call that never returned; or 0
    } steps[BRANCH_DISTANCE];
    size_t count;
};

static bool is_on_way(const struct fatal_way *way, uint64_t pc, const struct dataflow *flow)
{
    for (size_t i = 0; i < way->count; i++)
        if (way->steps[i].pc == pc ||
            (flow->kind == OP_CALL && flow->target && flow->target == way->steps[i].callee))
            return true;
    return false;
}

static bool is_switch(const struct dataflow *flow)
{
    const struct flow_operand *to = flow->operands;
    return flow->kind == OP_JUMP && (to->kind == OPERAND_GENERAL ||
                                     (to->kind == OPERAND_MEMORY && to->index != NO_REGISTER));
}

enum other_arm { ARM_ESCAPES, ARM_LOOPS, ARM_IS_FATAL };

// Where the branch might have led, had it gone the other way.
static enum other_arm explore_other_arm(struct scenery *scenery, const struct replay_step *branch,
                                        const struct fatal_way *way)
{
    struct replay_history *history = &scenery->history;
    int pid = landmark_replica(history, history->last);
    uint64_t next = branch->cpu.pc + branch->flow->length;
    uint64_t queue[MOST_EXPLORED] = {branch->after->pc == next ? branch->flow->target : next};
    enum other_arm arm = ARM_IS_FATAL;
    for (size_t done = 0, count = 1; done < count; done++) {
        uint64_t pc = queue[done];
        const struct dataflow *flow = history_decode(history, pid, pc);
        if (pc == branch->cpu.pc)
            arm = ARM_LOOPS;
        if (pc == branch->cpu.pc || (flow && is_on_way(way, pc, flow)))
            continue;
        if (!flow || flow->kind == OP_RETURN || (flow->kind == OP_JUMP && !flow->target) ||
            count + 2 > MOST_EXPLORED)
            return ARM_ESCAPES;
        const uint64_t successors[] = {flow->kind == OP_JUMP ? 0 : pc + flow->length,
                                       flow->kind == OP_CALL ? 0 : flow->target};
        for (size_t i = 0; i < COUNT(successors); i++) {
            size_t at = 0;
            while (at < count && queue[at] != successors[i])
                at++;
            if (at == count && successors[i])
                queue[count++] = successors[i];
        }
    }
    return arm;
}

// A branch whose arms both lead to the crash, as in `if (verbose) log(); abort();`, decided
// nothing. To pass one over is a guess, since a call in its other arm might never have returned.
// A loop may be the program's work, or only print a last report.
bool slice_take_condition(struct slice *slice, struct replay_step *step, bool is_plain)
{
    struct replay_history *history = &slice->scenery->history;
    struct fatal_way way = {0};
    struct replay_step *nearest = NULL;
    for (bool has_returned = false; step && way.count < BRANCH_DISTANCE;) {
        bool is_fatal_call = step->flow && step->flow->kind == OP_CALL && !has_returned;
        way.steps[way.count].pc = step->cpu.pc;
        way.steps[way.count++].callee = is_fatal_call ? step->flow->target : 0;
        struct replay_step *before = step_before(history, step);
        step = before ? before : step_before_stretch(history, step);
        has_returned = step && step->flow && step->flow->kind == OP_RETURN;
        if (has_returned)
            step =
                step_last_write(history, step, (struct replay_trap){step->cpu.sp, sizeof(uint64_t)},
                                (struct hit_query){0});
        is_plain |= step && step->flow && is_switch(step->flow); // its check of the range is next
        if (!step || !step->flow || step->flow->kind != OP_BRANCH)
            continue;
        enum other_arm arm = is_plain ? ARM_ESCAPES : explore_other_arm(slice->scenery, step, &way);
        slice->is_guess |= arm != ARM_ESCAPES;
        if (arm != ARM_IS_FATAL) {
            slice_take_flags(slice, step);
            return true;
        }
        nearest = nearest ? nearest : step;
    }
    if (nearest)
        slice_take_flags(slice, nearest);
    return nearest != NULL;
}
