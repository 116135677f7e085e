#include "tool/control/origin/slice.h"

#include "engine/base/text.h"
#include "engine/module/owner.h"
#include "engine/value/globals.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_thread.h"

enum {
    MOST_MOVES = 2000,
    MOST_HASTY_MOVES = 150,
    FRESH_DISTANCE = 8,
    TEST_DISTANCE = 24,
    WORD = 8,
    ZERO_FLAG = 0x40
};

void slice_end(struct slice *slice, enum slice_ending ending, struct replay_step *step)
{
    slice->ending = slice->scenery->history.failure ? SLICE_LOST : ending;
    slice->at = step ? step : slice->at;
}

static void arrive(struct slice *slice, struct replay_step *step, struct carried carried)
{
    carried.value = zero_extend(carried.value, carried.size);
    slice->carried = carried;
    slice->at = slice->consumer = step;
    slice->has_crossed_call = slice->has_other_readers = false;
    slice->distance = 0;
}

void slice_take_register(struct slice *slice, struct replay_step *step, unsigned number,
                         enum slice_role role)
{
    arrive(slice, step,
           (struct carried){.where = IN_REGISTER,
                            .at = number,
                            .size = WORD,
                            .value = cpu_register(&step->cpu, number),
                            .is_known = true,
                            .role = role});
}

void slice_take_flags(struct slice *slice, struct replay_step *step)
{
    arrive(slice, step, (struct carried){.where = IN_FLAGS, .role = ROLE_NUMBER});
}

static void add_hop(struct slice *slice, struct replay_step *load, int operand)
{
    must_push(&slice->scenery->arena, &slice->hops,
              (struct hop){.load = load, .load_operand = operand, .word = slice->carried});
}

static uint64_t word_before(struct slice *slice, struct replay_step *step, uint64_t address)
{
    struct replay_history *history = &slice->scenery->history;
    struct landmark *landmark = step_landmark(history, step);
    uint64_t value = 0;
    if (landmark)
        live_read(landmark_replica(history, landmark), address, &value, sizeof value);
    return value;
}

void slice_take_word(struct slice *slice, struct replay_step *step, uint64_t address,
                     enum slice_role role)
{
    arrive(slice, step,
           (struct carried){.where = IN_MEMORY,
                            .at = address,
                            .size = WORD,
                            .value = word_before(slice, step, address),
                            .is_known = true,
                            .role = role});
    add_hop(slice, step, -1);
}

// A word that was copied a byte at a time is followed as a whole again, if its source has it whole.
static void widen(struct slice *slice, struct replay_step *step)
{
    struct carried whole = slice->whole;
    whole.at = slice->carried.at - (uint64_t)slice->whole_offset;
    if (whole.size && zero_extend(word_before(slice, step, whole.at), whole.size) == whole.value)
        slice->carried = whole;
    slice->whole.size = 0;
}

static void take_bytes(struct slice *slice, struct replay_step *step, int index, unsigned offset,
                       struct carried carried)
{
    const struct flow_operand *operand = &step->flow->operands[index];
    if (operand->kind == OPERAND_CONSTANT || operand->kind == OPERAND_OTHER) {
        slice_end(slice, operand->kind == OPERAND_CONSTANT ? SLICE_CONSTANT : SLICE_COMPUTED, step);
        return;
    }
    if (operand->kind != OPERAND_VECTOR && offset + carried.size <= WORD &&
        !step->flow->is_repeated) {
        uint64_t value = zero_extend(step->values[index] >> offset * 8, carried.size);
        if (carried.is_known && value != zero_extend(carried.value, carried.size)) {
            slice_end(slice, SLICE_LOST, NULL);
            return;
        }
        carried.value = value;
        carried.is_known = true;
        if (carried.role == ROLE_BAD_POINTER && carried.size == 4 && !offset &&
            step->values[index] >> 32 && scenery_is_mapped(slice->scenery, step->values[index])) {
            slice_end(slice, SLICE_CUT, step);
            return;
        }
    }
    bool is_memory = operand->kind == OPERAND_MEMORY;
    carried.where = is_memory                         ? IN_MEMORY
                    : operand->kind == OPERAND_VECTOR ? IN_VECTOR
                                                      : IN_REGISTER;
    carried.at = is_memory ? step->addresses[index] + offset : operand->number;
    carried.offset = is_memory ? 0 : offset + operand->offset;
    arrive(slice, step, carried);
    if (is_memory) {
        widen(slice, step);
        add_hop(slice, step, index);
    }
}

void slice_take_operand(struct slice *slice, struct replay_step *step, int operand,
                        enum slice_role role)
{
    unsigned size = (unsigned)min_u64(step->flow->operands[operand].size, WORD);
    slice->whole.size = 0;
    take_bytes(slice, step, operand, 0, (struct carried){.size = size, .role = role});
}

static const char *own_function(struct scenery *scenery, const struct replay_step *step)
{
    const struct source_call *call = place_own_call(space_place(scenery->space, step->cpu.pc));
    return call ? call->function : NULL;
}

// As it has by a tail call, of which it is an argument.
static bool has_jumped_out(struct slice *slice, const struct replay_step *step)
{
    const struct place *made = space_place(slice->scenery->space, step->cpu.pc);
    const struct place *used = space_place(slice->scenery->space, slice->consumer->cpu.pc);
    return made && used && made->entry != used->entry;
}

// Whether the value has left an inlined function of the user's since that step.
static bool has_left_function(struct slice *slice, const struct replay_step *step)
{
    const char *function = own_function(slice->scenery, step);
    return function && !slice->has_crossed_call && !has_jumped_out(slice, step) &&
           !place_has_call_of(space_place(slice->scenery->space, slice->consumer->cpu.pc),
                              function);
}

static bool is_null(const struct carried *carried)
{
    return carried->is_known && carried->value == 0 && carried->size == WORD &&
           (carried->role == ROLE_BAD_POINTER || carried->role == ROLE_NUMBER);
}

bool slice_ends_at_test(struct slice *slice, struct replay_step *step)
{
    const struct carried *carried = &slice->carried;
    const struct flow_operand *all = step->flow->operands;
    if (step->flow->kind != OP_COMPARE || !is_null(carried) || all[0].size != WORD ||
        step->values[1])
        return false;
    bool is_ours = carried->where == IN_MEMORY
                       ? all[0].kind == OPERAND_MEMORY && step->addresses[0] == carried->at
                       : carried->where == IN_REGISTER && all[0].kind == OPERAND_GENERAL &&
                             all[0].number == carried->at;
    if (!is_ours)
        return false;
    slice->test = step;
    if (!slice->is_returned && !has_left_function(slice, step))
        return false;
    slice->is_returned = true;
    slice_end(slice, SLICE_TESTED, step);
    return true;
}

// A compiler makes a constant early, and once for many uses, so its own line may be another's.
static void end_at_constant(struct slice *slice, struct replay_step *step)
{
    bool is_fresh = slice->carried.where == IN_REGISTER && !slice->has_other_readers &&
                    slice->distance <= FRESH_DISTANCE;
    bool is_own =
        slice->carried.where == IN_MEMORY || slice->has_crossed_call || has_jumped_out(slice, step);
    if (!is_own && is_fresh && has_left_function(slice, step))
        slice->is_returned = is_own = true;
    is_own |= !slice->consumer->after; // which is the crash itself
    slice_end(slice, SLICE_CONSTANT, is_own ? step : slice->consumer);
}

// As `p = p->next` does at the end of a list.
static bool ends_list(const struct slice *slice, const struct replay_step *step, int source)
{
    const struct flow_operand *from = &step->flow->operands[source], *to = &step->flow->operands[0];
    if (!is_null(&slice->carried) || from->kind != OPERAND_MEMORY || from->index != NO_REGISTER ||
        from->number == NO_REGISTER || slice->carried.where != IN_REGISTER)
        return false;
    const struct replay_step *store = slice->consumer;
    uint64_t old, base = cpu_register(&step->cpu, from->number);
    memcpy(&old, store->overwritten, sizeof old);
    return (slice->test && to->number == from->number && !slice->has_crossed_call) ||
           (old == base && store->flow && store->flow->operands[0].kind == OPERAND_MEMORY &&
            scenery_is_frame_register(slice->scenery, store->cpu.pc,
                                      store->flow->operands[0].number));
}

// Neighbouring constants are stored at one go, from a copy among the code's own data.
static bool loads_constants(struct slice *slice, const struct replay_step *step, int source)
{
    struct space *space = slice->scenery->space;
    const struct mapping *mapping = snapshot_mapping_at(space->snapshot, step->addresses[source]);
    const char *name = NULL;
    return step->flow->displacement_at && step->flow->operands[source].kind == OPERAND_MEMORY &&
           step->flow->operands[source].size > WORD && mapping && !(mapping->access & MAY_WRITE) &&
           !object_exists(global_at(space, step->addresses[source], &name, &(uint64_t){0})) &&
           !name;
}

static void through_move(struct slice *slice, struct replay_step *step, unsigned offset)
{
    const struct dataflow *flow = step->flow;
    struct carried carried = slice->carried;
    unsigned width = flow->operands[flow->destination].size;
    if (flow->is_repeated && flow->operands[1].kind == OPERAND_MEMORY) {
        take_bytes(slice, step, 1, offset, carried);
        return;
    }
    offset %= flow->is_repeated ? width : WIDEST_OPERAND;
    struct lane first = flow->lanes[offset];
    if (offset >= width || first.operand == LANE_IS_ZERO ||
        flow->operands[first.operand].kind == OPERAND_CONSTANT ||
        loads_constants(slice, step, first.operand)) {
        end_at_constant(slice, step);
        return;
    }
    unsigned size = 1;
    while (size < carried.size && offset + size < width &&
           flow->lanes[offset + size].operand == first.operand &&
           flow->lanes[offset + size].offset == first.offset + size)
        size++;
    carried.size = size;
    const struct flow_operand *source = &flow->operands[first.operand];
    if (source->kind == OPERAND_GENERAL && size == WORD &&
        scenery_is_frame_register(slice->scenery, step->cpu.pc, source->number))
        slice_end(slice, SLICE_FRAME_ADDRESS, step);
    else if (ends_list(slice, step, first.operand))
        slice_end(slice, SLICE_TESTED, step);
    else
        take_bytes(slice, step, first.operand, first.offset, carried);
}

// The instruction wrote the value `offset` bytes into that operand.
static void through(struct slice *slice, struct replay_step *step, int operand, unsigned offset)
{
    const struct dataflow *flow = step->flow;
    const struct flow_operand *written = &flow->operands[operand];
    struct carried carried = slice->carried;
    if (written->kind == OPERAND_GENERAL && offset < written->size)
        carried.size = slice->carried.size =
            (unsigned)min_u64(carried.size, written->size - offset);
    if (flow->kind == OP_MOVE && operand == flow->destination)
        through_move(slice, step, offset);
    else if (flow->kind == OP_MOVE) // a string instruction has moved its pointer on
        slice_take_register(slice, step, written->number, carried.role);
    else if (flow->kind == OP_ZERO)
        end_at_constant(slice, step);
    else if (flow->kind == OP_EXCHANGE)
        take_bytes(slice, step, !operand, offset, carried);
    else if (flow->kind == OP_CONDITIONAL_MOVE && dataflow_condition_holds(flow, step->cpu.flags))
        take_bytes(slice, step, 1, offset, carried);
    else if (flow->kind == OP_CONDITIONAL_MOVE)
        slice->at = step;
    else if (flow->kind == OP_COMPARE_EXCHANGE)
        take_bytes(slice, step, operand == 0 && step->after->flags & ZERO_FLAG, offset, carried);
    else if (flow->kind == OP_SET_CONDITION && carried.role == ROLE_NUMBER && !slice->hops.count)
        slice_take_flags(slice, step);
    else
        slice_through_sum(slice, step);
}

static bool is_frame_operand(struct slice *slice, const struct replay_step *step, int index)
{
    const struct flow_operand *operand = &step->flow->operands[index];
    return operand->index == NO_REGISTER &&
           scenery_is_frame_register(slice->scenery, step->cpu.pc, operand->number);
}

// An unoptimised function tests its variable where it lies.
static bool finds_test_of_slot(struct slice *slice)
{
    struct replay_step *step = slice->at;
    for (int i = 0; i < TEST_DISTANCE && (step = step_before(&slice->scenery->history, step));
         i++) {
        if (slice_ends_at_test(slice, step))
            return true;
        if (step_store_operand(step, slice->carried.at, WORD) >= 0 || step->flow->kind == OP_RETURN)
            break;
    }
    return false;
}

// NULL for a module. The kernel names shared memory like a file.
static const char *mapped_file(struct scenery *scenery, uint64_t address)
{
    const struct mapping *mapping = snapshot_mapping_at(&scenery->live.snapshot, address);
    return mapping && mapping->path && mapping->path[0] == '/' &&
                   !space_module_at(scenery->space, address)
               ? mapping->path
               : NULL;
}

static void at_kernel_write(struct slice *slice, struct hop *hop, struct replay_step *moment)
{
    const struct mapping_call *call =
        slice->scenery->history.stretches.items[moment->stretch]->mapping_call;
    uint64_t at = slice->carried.at;
    struct replay_history *history = &slice->scenery->history;
    if (call && call->moved_from && at < call->fresh_start) {
        slice->at = step_before_stretch(history, moment);
        slice->carried.at = at - call->result + call->moved_from;
        if (!slice->at)
            slice_end(slice, SLICE_LOST, moment);
        return;
    }
    uint8_t byte;
    struct landmark *before = moment->landmark->previous;
    bool is_fresh = call || (moment->landmark->is_barrier &&
                             !live_read(landmark_replica(history, before), at, &byte, 1));
    enum slice_ending ending = is_fresh ? SLICE_UNWRITTEN : SLICE_KERNEL_WRITE;
    // What a file held when it was mapped is input. A later change only shows at the next barrier.
    const char *file =
        !call && moment->landmark->is_barrier ? mapped_file(slice->scenery, at) : NULL;
    if (file && is_fresh && !text_equal(file, "/dev/zero") && !text_starts_with(file, "/SYSV"))
        ending = SLICE_KERNEL_WRITE;
    else if (file && (!is_fresh || slice->carried.value))
        ending = SLICE_SHARED;
    hop->store = ending == SLICE_KERNEL_WRITE ? moment : NULL;
    slice_end(slice, ending, moment);
}

// Narrows the value to the bytes that the store wrote. False if it wrote others than these.
static bool take_store(struct slice *slice, struct hop *hop, int operand, unsigned *offset)
{
    struct replay_step *store = hop->store;
    struct carried *carried = &slice->carried;
    uint64_t base = store->addresses[operand], start = max_u64(base, carried->at);
    uint64_t end = min_u64(base + step_extent(store, operand), carried->at + carried->size);
    hop->is_partial = end - start < carried->size;
    if (hop->is_partial) {
        slice->whole = *carried;
        slice->whole_offset = (int)(start - carried->at);
        carried->size = (unsigned)(end - start);
        carried->value = zero_extend(carried->value >> slice->whole_offset * 8, carried->size);
        carried->role = carried->role == ROLE_PRIVATE ? ROLE_PRIVATE : ROLE_NUMBER;
    }
    *offset = (unsigned)(start - base);
    if (*offset + carried->size > WIDEST_OPERAND)
        return true;
    uint64_t stored = 0;
    memcpy(&stored, store->stored + *offset, carried->size);
    bool is_same = !carried->is_known || stored == carried->value;
    carried->value = stored;
    carried->is_known = true;
    return is_same;
}

static void through_memory(struct slice *slice)
{
    struct replay_history *history = &slice->scenery->history;
    struct hop *hop = &slice->hops.items[slice->hops.count - 1];
    bool is_slot = hop->load_operand >= 0 && is_frame_operand(slice, hop->load, hop->load_operand);
    if (is_slot && slice->is_returned && is_null(&slice->carried) && finds_test_of_slot(slice)) {
        slice->hops.count--;
        return;
    }
    struct replay_trap bytes = {slice->carried.at, (uint8_t)slice->carried.size};
    struct replay_step *store =
        step_last_write(history, slice->at, bytes, (struct hit_query){.is_hasty = slice->is_hasty});
    slice->is_returned &= is_slot;
    slice->test = NULL;
    if (!store) {
        slice_end(slice, history->has_lost_start ? SLICE_LOST : SLICE_UNWRITTEN, NULL);
        return;
    }
    if (!store->flow) {
        at_kernel_write(slice, hop, store);
        return;
    }
    int operand = step_store_operand(store, bytes.address, bytes.size);
    unsigned offset;
    hop->store = store;
    if (!take_store(slice, hop, operand, &offset)) {
        hop->store = NULL;
        slice_end(slice, SLICE_LOST, NULL);
        return;
    }
    // Only a push may write what a pop restores.
    const struct dataflow *load = hop->load->flow;
    bool is_popped = load && load->pops, is_own_slot = is_frame_operand(slice, store, operand);
    hop->is_spill = is_popped && is_own_slot && !hop->is_partial;
    if (slice->carried.role == ROLE_PRIVATE || (is_popped && !hop->is_spill))
        slice_end(slice, SLICE_STORED, store);
    else
        through(slice, store, operand, offset);
}

static void through_register(struct slice *slice)
{
    struct replay_step *writer = slice_find_writer(slice);
    if (!writer)
        return;
    if (slice->carried.where == IN_FLAGS) {
        slice_through_flags(slice, writer);
        return;
    }
    int operand = slice_register_operand(&slice->carried, writer->flow);
    unsigned offset = writer->flow->operands[operand].offset;
    through(slice, writer, operand,
            slice->carried.offset - (unsigned)min_u64(offset, slice->carried.offset));
}

void slice_run(struct slice *slice)
{
    while (!slice->ending) {
        if (++slice->moves > (slice->is_hasty ? MOST_HASTY_MOVES : MOST_MOVES))
            slice_end(slice, SLICE_TOO_LONG, NULL);
        else if (slice->carried.where == IN_MEMORY)
            through_memory(slice);
        else
            through_register(slice);
    }
}
