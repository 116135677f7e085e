#include "tool/control/replay/steps.h"

#include "tool/support/must.h"
#include "tool/target/dump/live_thread.h"

enum {
    WINDOW_STEPS = 300,
    WINDOW_TRIES = 200,
    SLACK = 3,
    NEAR = 768,          // bytes either side of a frame's pc, within which anchors are put
    LONGEST_SKIPPED = 5, // of the instructions that are carried out between stretches
    ANCHOR_FRAMES = 6,
    LARGEST_FUNCTION = 1 << 20,
};

struct replay_step *step_at_landmark(struct replay_history *history, struct landmark *landmark)
{
    if (!landmark || (!landmark->cpu.pc && !landmark_replica(history, landmark)))
        return NULL;
    if (!landmark->moment) {
        landmark->moment = must(arena_new(&history->arena, struct replay_step));
        *landmark->moment = (struct replay_step){
            .cpu = landmark->cpu, .stretch = landmark->stretch, .landmark = landmark};
    }
    return landmark->moment;
}

struct landmark *step_landmark(struct replay_history *history, struct replay_step *step)
{
    if (!step || step->landmark)
        return step ? step->landmark : NULL;
    struct spy arrival = {.trap.address = step->cpu.pc};
    struct replay_step *from = step;
    for (; !from->landmark; from = from->previous)
        arrival.stop_at += from->cpu.pc == step->cpu.pc;
    return step->landmark = search_first_hit(history, from->landmark, history->last, &arrival, 1);
}

static uint64_t address_of(const struct flow_operand *operand, const struct cpu_state *cpu)
{
    return operand->constant + cpu_register(cpu, operand->number) +
           cpu_register(cpu, operand->index) * operand->scale +
           (operand->is_thread_local ? cpu->fs_base : 0);
}

static void read_written(const struct replay_step *step, int pid, uint8_t out[WIDEST_OPERAND])
{
    for (size_t i = 0; step->flow && i < FLOW_OPERANDS; i++)
        if (step->flow->operands[i].kind == OPERAND_MEMORY && step->flow->operands[i].writes)
            live_read(pid, step->addresses[i], out, WIDEST_OPERAND);
}

static struct replay_step *begin_step(struct replay_history *history, int pid,
                                      const struct cpu_state *cpu, size_t stretch)
{
    struct replay_step *step = must(arena_new(&history->arena, struct replay_step));
    *step = (struct replay_step){
        .cpu = *cpu, .stretch = stretch, .flow = history_decode(history, pid, cpu->pc)};
    for (size_t i = 0; step->flow && i < FLOW_OPERANDS; i++) {
        const struct flow_operand *operand = &step->flow->operands[i];
        if (operand->kind == OPERAND_GENERAL) {
            step->values[i] = cpu_register(cpu, operand->number) >> operand->offset * 8;
        } else if (operand->kind == OPERAND_CONSTANT) {
            step->values[i] = operand->constant;
        } else if (operand->kind == OPERAND_MEMORY) {
            step->addresses[i] = address_of(operand, cpu);
            if (operand->reads)
                live_read(pid, step->addresses[i], &step->values[i], sizeof step->values[i]);
        }
    }
    read_written(step, pid, step->overwritten);
    return step;
}

// NULL if no instruction was run: the stretch has ended.
static struct replay_step *take_step(struct replay *replay, enum replay_event *event)
{
    struct replay_history *history = replay->history;
    struct replay_step *step =
        begin_step(history, replay->replica.pid, &replay->cpu, replay->stretch);
    *event = replay_step(replay);
    if (*event == REPLAY_FAILED || replay->is_at_end || replay->stretch != step->stretch ||
        !step->flow)
        return NULL;
    read_written(step, replay->replica.pid, step->stored);
    step->after = must(arena_copy(&history->arena, &replay->cpu, sizeof replay->cpu));
    return step;
}

struct replay_step *step_with_instruction(struct replay_history *history, struct landmark *landmark)
{
    int pid = landmark ? landmark_replica(history, landmark) : 0;
    struct replay_step *step =
        pid ? begin_step(history, pid, &landmark->cpu, landmark->stretch) : NULL;
    if (step)
        step->landmark = landmark;
    return step;
}

struct replay_step *step_from_landmark(struct replay_history *history, struct landmark *landmark)
{
    SCOPED_REPLAY(replay);
    enum replay_event event;
    struct replay_step *step =
        replay_open(&replay, history, landmark, NULL, 0) ? take_step(&replay, &event) : NULL;
    if (step)
        step->landmark = landmark;
    return step;
}

// Gives `end` the steps from `start`. If there are too many, it leaves a landmark after them.
static bool step_through(struct replay_history *history, struct landmark *start,
                         struct landmark *end)
{
    SCOPED_REPLAY(replay);
    if (!replay_open(&replay, history, start, NULL, 0))
        return false;
    struct replay_step *last = NULL;
    enum replay_event event = REPLAY_AT_LANDMARK;
    for (int i = 0; replay.from != end; i++) {
        struct landmark *landmark = event == REPLAY_AT_LANDMARK ? replay.from : NULL;
        if (i >= WINDOW_STEPS && !landmark) {
            uint64_t arrivals = 1;
            for (const struct replay_step *each = last; !each->landmark; each = each->previous)
                arrivals += each->cpu.pc == replay.cpu.pc;
            replay_leave_landmark_at_pc(&replay, arrivals);
            return false;
        }
        struct replay_step *step = take_step(&replay, &event);
        if (!step && replay.from != end)
            return history_fail(history, HISTORY_DIVERGED);
        if (step) {
            step->landmark = landmark;
            step->previous = last;
            last = step;
        }
    }
    // With no instruction between them, the two are one moment.
    step_at_landmark(history, end)->previous = last ? last : step_at_landmark(history, start);
    return true;
}

bool steps_visit_function(struct replay_history *history, int pid, uint64_t address,
                          instruction_visitor *visit, void *context)
{
    uint64_t start, end;
    if (!pid || !history->function_at(history, address, &start, &end) ||
        end - start > LARGEST_FUNCTION)
        return false;
    SCRATCH_ARENA(scratch);
    uint8_t *buffer = must(arena_alloc(&scratch, end - start));
    struct bytes code = {buffer, live_read(pid, start, buffer, end - start)};
    struct dataflow flow;
    for (uint64_t at = start;
         at < end && dataflow_decode(bytes_clip(code, at - start, UINT64_MAX), at, &flow);
         at += flow.length)
        visit(context, at, &flow);
    return true;
}

struct anchors {
    struct arena arena;
    VECTOR(struct spy) spies;
};

static void add_anchor(struct anchors *anchors, uint64_t address)
{
    must_push(&anchors->arena, &anchors->spies, (struct spy){.trap.address = address});
}

// From the last of these that was passed, the way on has no call and no loop.
struct function_anchors {
    struct arena *arena;
    VECTOR(uint64_t) addresses; // the entry first
    bool follows_call;
};

static void note_anchor(void *context, uint64_t address, const struct dataflow *flow)
{
    struct function_anchors *found = context;
    bool goes_back = (flow->kind == OP_BRANCH || flow->kind == OP_JUMP) && flow->target <= address;
    if (!found->addresses.count || goes_back || flow->kind == OP_CALL || found->follows_call)
        must_push(found->arena, &found->addresses, address);
    found->follows_call = flow->kind == OP_CALL;
}

static void add_anchors_near(struct replay_history *history, int pid, uint64_t pc,
                             struct anchors *anchors)
{
    uint64_t start, end;
    if (!history->function_at(history, pc, &start, &end))
        return;
    struct function_anchors *found = map_get(&history->anchors, start);
    if (!found) {
        found = must(arena_new(&history->arena, struct function_anchors));
        found->arena = &history->arena;
        steps_visit_function(history, pid, pc, note_anchor, found);
        must(map_put(&history->arena, &history->anchors, start, found));
    }
    vector_for_each (address, &found->addresses)
        if (*address == start || *address + NEAR - pc < 2 * NEAR)
            add_anchor(anchors, *address);
}

// In the frames at a landmark that are nearest to it, or to `end`'s frame.
static void find_anchors(struct replay_history *history, struct landmark *at, size_t frames,
                         struct anchors *anchors)
{
    int pid = landmark_replica(history, at);
    uint64_t pcs[64];
    size_t count =
        pid ? history->frames_of(history, pid, &at->cpu, pcs, frames ? frames : COUNT(pcs)) : 0;
    for (size_t i = 0; i < count; i++) {
        if (i < ANCHOR_FRAMES)
            add_anchors_near(history, pid, pcs[i] - (i > 0), anchors);
        add_anchor(anchors, pcs[i]);
    }
}

static bool make_window(struct replay_history *history, struct landmark *end)
{
    if (end->previous->stretch != end->stretch && !search_stretch_start(history, end, end->stretch))
        return false;
    for (int tries = 0; tries < WINDOW_TRIES && !history->failure; tries++) {
        struct anchors anchors = {0};
        struct landmark *start = end->previous;
        find_anchors(history, tries ? start : end, tries ? 0 : 2, &anchors);
        struct hit_query query = {.spies = anchors.spies.items,
                                  .spy_count = anchors.spies.count,
                                  .floor = start,
                                  .slack = tries ? 0 : SLACK};
        struct landmark *hit = query.spy_count ? search_last_hit(history, end, &query) : NULL;
        arena_release(&anchors.arena);
        if (step_through(history, hit && hit != end ? hit : start, end))
            return true;
    }
    return history_fail(history, HISTORY_DIVERGED);
}

// Skips the bare moments that stand between steps.
static struct replay_step *known_before(const struct replay_step *step, struct landmark **edge)
{
    for (;;) {
        struct replay_step *moment = step->landmark ? step->landmark->moment : NULL;
        struct replay_step *before = step->previous ? step->previous
                                     : moment       ? moment->previous
                                                    : NULL;
        *edge = step->landmark;
        if (!before || before->flow)
            return before;
        step = before;
    }
}

bool step_before_is_known(const struct replay_step *step)
{
    struct landmark *edge;
    return known_before(step, &edge) != NULL;
}

struct replay_step *step_before(struct replay_history *history, struct replay_step *step)
{
    struct landmark *edge;
    struct replay_step *before;
    while (!(before = known_before(step, &edge)))
        if (edge->kind == AT_START || !edge->previous || !make_window(history, edge))
            return NULL;
    return before;
}

struct replay_step *step_before_stretch(struct replay_history *history, struct replay_step *step)
{
    const struct run_stretch *later = history->stretches.items[step->stretch];
    struct landmark *landmark = step_landmark(history, step);
    for (size_t i = step->stretch; landmark && i-- > history->first->stretch;) {
        const struct run_stretch *earlier = history->stretches.items[i];
        if (earlier->end_sp == later->start_sp &&
            later->start_pc - earlier->end_pc <= LONGEST_SKIPPED)
            return step_at_landmark(history, search_stretch_end(history, landmark, i));
    }
    return NULL;
}

uint64_t step_extent(const struct replay_step *step, int operand)
{
    return step->flow->operands[operand].size * (step->flow->is_repeated ? step->cpu.rcx : 1);
}

int step_store_operand(const struct replay_step *step, uint64_t address, unsigned size)
{
    for (int i = 0; step->flow && i < FLOW_OPERANDS; i++) {
        const struct flow_operand *operand = &step->flow->operands[i];
        uint64_t start = step->addresses[i], end = start + step_extent(step, i);
        if (operand->kind != OPERAND_MEMORY || !operand->writes || end <= address ||
            start >= address + size)
            continue;
        uint64_t from = max_u64(start, address) - start;
        bool is_skipped =
            step->flow->is_masked && memcmp(step->stored + from, step->overwritten + from,
                                            min_u64(end, address + size) - start - from) == 0;
        return is_skipped ? -1 : i;
    }
    return -1;
}

struct replay_step *step_last_write(struct replay_history *history, struct replay_step *step,
                                    struct replay_trap bytes, struct hit_query query)
{
    query.spies = &(struct spy){.trap = bytes};
    query.spy_count = 1;
    while (step && !history->failure) {
        for (struct landmark *edge; known_before(step, &edge);) {
            step = known_before(step, &edge);
            if (step_store_operand(step, bytes.address, bytes.size) >= 0)
                return step;
        }
        struct landmark *hit = search_last_hit(history, step_landmark(history, step), &query);
        step = step_at_landmark(history, hit);
        if (!step || hit->kind == AT_START)
            return step;
        step = step_before(history, step);
        if (step && step_store_operand(step, bytes.address, bytes.size) >= 0)
            return step;
    }
    return NULL;
}
