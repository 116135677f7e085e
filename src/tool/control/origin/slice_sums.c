// Which input of a computation, if any, the bad value came from.
#include "tool/control/origin/slice.h"

#include "engine/module/owner.h"
#include "tool/support/must.h"

enum { DOMINANCE = 16, FAR_INDEX = 256, WILD = 1 << 24, MOST_FORKS = 2 };

struct term {
    int operand;     // or -1 for a register of an address
    unsigned number; // of that register
    int64_t value;
    uint64_t weight; // its part in the result
};

struct terms {
    struct term all[FLOW_OPERANDS];
    size_t count;
    uint64_t constant; // its magnitude
};

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static struct terms terms_of_address(const struct replay_step *step,
                                     const struct flow_operand *address, unsigned size)
{
    struct terms terms = {.constant = magnitude((int64_t)address->constant)};
    const unsigned numbers[] = {address->number, address->index};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        int64_t value = sign_extend(cpu_register(&step->cpu, numbers[i]), size);
        if (numbers[i] != NO_REGISTER && (i == 0 || numbers[1] != numbers[0]))
            terms.all[terms.count++] =
                (struct term){.operand = -1,
                              .number = numbers[i],
                              .value = value,
                              .weight = magnitude(value) * (i ? address->scale : 1)};
    }
    return terms;
}

static struct terms terms_of(const struct replay_step *step)
{
    const struct flow_operand *all = step->flow->operands;
    if (step->flow->kind == OP_ADDRESS)
        return terms_of_address(step, &all[1], all[0].size);
    struct terms terms = {0};
    for (int i = 0; i < FLOW_OPERANDS; i++) {
        int64_t value = sign_extend(step->values[i], all[i].size);
        bool is_repeat = i && all[i].kind != OPERAND_MEMORY && all[i].kind == all[i - 1].kind &&
                         all[i].number == all[i - 1].number && all[i - 1].reads;
        if (all[i].kind == OPERAND_CONSTANT)
            terms.constant = magnitude((int64_t)all[i].constant);
        else if (all[i].kind && all[i].reads && !is_repeat)
            terms.all[terms.count++] =
                (struct term){.operand = i, .value = value, .weight = magnitude(value)};
    }
    return terms;
}

static void follow(struct slice *slice, struct replay_step *step, const struct term *term,
                   enum slice_role role)
{
    if (term->operand >= 0)
        slice_take_operand(slice, step, term->operand, role);
    else
        slice_take_register(slice, step, term->number, role);
}

static bool uses_frame(struct slice *slice, const struct replay_step *step, const struct term *term)
{
    const struct flow_operand *operand =
        term->operand >= 0 ? &step->flow->operands[term->operand] : NULL;
    return (!operand || operand->kind == OPERAND_GENERAL) &&
           scenery_is_frame_register(slice->scenery, step->cpu.pc,
                                     operand ? operand->number : term->number);
}

// `address` is what the terms add up to.
static void follow_pointer(struct slice *slice, struct replay_step *step, const struct terms *terms,
                           uint64_t address, enum slice_role role)
{
    struct scenery *scenery = slice->scenery;
    const struct term *first = &terms->all[0], *second = &terms->all[terms->count > 1];
    const struct term *pointer = scenery_is_like_pointer(scenery, (uint64_t)first->value) ? first
                                 : scenery_is_like_pointer(scenery, (uint64_t)second->value)
                                     ? second
                                     : NULL;
    const struct term *other = pointer == first ? second : first;
    bool is_spoilt = role == ROLE_BAD_POINTER && !scenery_is_mapped(scenery, address) &&
                     (pointer ? scenery_is_mapped(scenery, (uint64_t)pointer->value)
                              : scenery_is_mapped(scenery, terms->constant));
    if (!terms->count)
        slice_end(slice, SLICE_CONSTANT, step);
    else if (is_spoilt && (!pointer || (other != pointer && other->value)))
        follow(slice, step, pointer ? other : second, ROLE_INDEX);
    else if ((is_spoilt && step->after) || (!pointer && role == ROLE_GOOD_POINTER))
        slice_end(slice, is_spoilt && terms->constant <= PAGE ? SLICE_COUNTED : SLICE_COMPUTED,
                  step);
    else if (pointer && uses_frame(slice, step, pointer))
        slice_end(slice, SLICE_FRAME_ADDRESS, step);
    else if (pointer)
        follow(slice, step, pointer, role);
    else if (max_u64(first->weight, second->weight) < WILD) // NULL, and an offset from it
        follow(slice, step, first->value && !second->value && second->operand >= 0 ? second : first,
               role);
    else
        follow(slice, step, first->weight >= second->weight ? first : second, role);
}

void slice_take_address(struct slice *slice, struct replay_step *step, int operand,
                        enum slice_role role)
{
    struct terms terms = terms_of_address(step, &step->flow->operands[operand], sizeof(uint64_t));
    follow_pointer(slice, step, &terms, step->addresses[operand], role);
}

// The term that makes nearly all of a wild result; or NULL.
static const struct term *wild_term(const struct replay_step *step, const struct terms *terms)
{
    enum operation_kind kind = step->flow->kind;
    const struct term *largest = &terms->all[0];
    uint64_t rest = terms->constant;
    for (size_t i = 1; i < terms->count; i++) {
        rest += min_u64(largest->weight, terms->all[i].weight);
        largest = terms->all[i].weight > largest->weight ? &terms->all[i] : largest;
    }
    if (kind == OP_SCALE) // by the size of an element, or of a row
        return terms->count == 1 || largest->weight / DOMINANCE >= rest ? largest : NULL;
    if (kind != OP_ADD && kind != OP_SUBTRACT && kind != OP_ADDRESS)
        return terms->count == 1 && (largest->value < 0 || largest->weight >= WILD) ? largest
                                                                                    : NULL;
    uint64_t wild = terms->count == 1 ? FAR_INDEX : WILD; // as a counter that has run away
    return largest->weight / DOMINANCE >= rest &&
                   (largest->weight >= wild || largest->value < 0 || rest == 0)
               ? largest
               : NULL;
}

// What the failing statement does to a number on its way is not what made it bad.
static const struct term *deciding_term(const struct slice *slice, const struct replay_step *step,
                                        const struct terms *terms)
{
    enum operation_kind kind = step->flow->kind;
    uint64_t value = slice->carried.value;
    if (terms->count == 1 && !slice->hops.count && !slice->is_returned && !slice->has_crossed_call)
        return terms->all;
    for (size_t i = 0; i < terms->count; i++)
        if ((uint64_t)terms->all[i].value == value &&
            ((kind == OP_SCALE && !value) || (kind == OP_MASK && value <= 1 && !slice->hops.count)))
            return &terms->all[i];
    return NULL;
}

// Whether this instruction has added to the value before.
static bool is_in_loop(struct slice *slice, const struct replay_step *step)
{
    for (size_t i = 0; i < COUNT(slice->sums); i++)
        if (slice->sums[i] == step->cpu.pc)
            return true;
    memmove(slice->sums + 1, slice->sums, sizeof slice->sums - sizeof *slice->sums);
    slice->sums[0] = step->cpu.pc;
    return false;
}

void slice_through_sum(struct slice *slice, struct replay_step *step)
{
    enum operation_kind kind = step->flow->kind;
    enum slice_role role = slice->carried.role;
    struct terms terms = terms_of(step);
    bool is_sum = kind == OP_ADD || kind == OP_SUBTRACT || kind == OP_ADDRESS || kind == OP_MASK;
    const struct term *term = NULL;
    // How the runtime works out a number that it returns is its own business.
    bool is_result = slice->is_returned && (role == ROLE_INDEX || role == ROLE_NUMBER) &&
                     scenery_is_runtime(slice->scenery, step->cpu.pc);
    if (is_result || step->flow->operands[0].kind == OPERAND_VECTOR ||
        (!terms.count && kind != OP_ADDRESS)) {
        slice_end(slice, SLICE_COMPUTED, step);
    } else if (is_in_loop(slice, step) && role != ROLE_GOOD_POINTER) {
        slice_end(slice, SLICE_COUNTED, step);
    } else if (role == ROLE_GOOD_POINTER || role == ROLE_BAD_POINTER) {
        if (is_sum && slice->carried.size == sizeof(uint64_t))
            follow_pointer(slice, step, &terms, slice->carried.value, role);
        else
            slice_end(slice, SLICE_COMPUTED, step);
    } else if (terms.count &&
               ((term = role == ROLE_NUMBER ? deciding_term(slice, step, &terms) : NULL) ||
                (role == ROLE_INDEX && (term = wild_term(step, &terms))))) {
        follow(slice, step, term, role);
    } else {
        slice_end(slice, terms.count ? SLICE_COMPUTED : SLICE_CONSTANT, step);
    }
}

static struct slice run_copy(const struct slice *slice, struct replay_step *step,
                             const struct term *term)
{
    struct slice copy = *slice;
    copy.hops = (__typeof__(copy.hops)){0};
    vector_for_each (hop, &slice->hops)
        must_push(&slice->scenery->arena, &copy.hops, *hop);
    follow(&copy, step, term, ROLE_NUMBER);
    slice_run(&copy);
    return copy;
}

static bool is_literal(const struct slice *slice)
{
    return slice->ending == SLICE_CONSTANT && !slice->hops.count && !slice->has_crossed_call;
}

static bool is_librarys_sum(const struct slice *slice)
{
    const struct place *place = space_place(slice->scenery->space, slice->at->cpu.pc);
    return slice->ending == SLICE_COMPUTED && place && place_own_call(place) != place->calls.items;
}

static size_t order_of(struct slice *slice)
{
    struct landmark *landmark = slice->ending == SLICE_UNWRITTEN
                                    ? NULL
                                    : step_landmark(&slice->scenery->history, slice->at);
    return landmark ? landmark->order : 0;
}

// Of two variables, the one that was set last broke what had held until then.
static void follow_both(struct slice *slice, struct replay_step *step, const struct terms *terms)
{
    slice->forks++;
    struct slice first = run_copy(slice, step, &terms->all[0]);
    struct slice second = run_copy(slice, step, &terms->all[1]);
    if (is_literal(&first) || is_literal(&second)) {
        *slice = is_literal(&first) ? second : first;
        return;
    }
    // A container's size, which it works out for its own check, is no suspect.
    if (is_librarys_sum(&first) != is_librarys_sum(&second)) {
        *slice = is_librarys_sum(&first) ? second : first;
        slice->is_guess = true;
        return;
    }
    order_of(&second); // which may put a landmark before the first's
    *slice = order_of(&first) >= order_of(&second) ? first : second;
    slice->is_guess = true;
}

// One operand is the thread's own copy of the canary, and the other the frame's.
static void follow_canary(struct slice *slice, struct replay_step *step, const struct terms *terms)
{
    enum { CANARY_OFFSET = 0x28 };
    uint64_t canary = 0;
    if (scene_at(slice->scenery, step))
        space_read_word(slice->scenery->space, step->cpu.fs_base + CANARY_OFFSET, &canary);
    int operand = step->values[0] == canary;
    if (terms->count == 2 && canary)
        slice_take_operand(slice, step, operand, ROLE_PRIVATE);
    else
        slice_end(slice, SLICE_LOST, NULL);
}

void slice_through_flags(struct slice *slice, struct replay_step *step)
{
    struct terms terms = terms_of(step);
    if (slice->expects_canary)
        follow_canary(slice, step, &terms);
    else if (terms.count == 1)
        follow(slice, step, terms.all, ROLE_NUMBER);
    else if (terms.count == 2 && slice->forks < MOST_FORKS)
        follow_both(slice, step, &terms);
    else
        slice_end(slice, SLICE_COMPUTED, step);
}
