// Tells a store that ran over a word from one that was meant for it.
#include "engine/value/search.h"
#include "tool/control/origin/blame.h"

enum { WORD = 8, ARRAY_REACH = 64, LONGEST_OVERRUN = 64 << 10, TYPED_HOPS = 24 };

// The array of scalars that a byte is in, and with it the struct that has the array; or null.
static struct lvalue array_at(struct scenery *scenery, const struct stack *stack, uint64_t address)
{
    struct lvalue part =
        stack ? lvalue_at(scenery->space, stack, 1, address, 1) : (struct lvalue){0};
    if (object_exists(part.object) && object_kind(part.object) != TYPE_ARRAY &&
        part.path->kind ==
            STEP_INDEX) { // two elements are held by nothing smaller than their array
        uint64_t size = object_size(part.object), start = part.object.address;
        part =
            lvalue_at(scenery->space, stack, 1, part.path->index ? start - size : start, 2 * size);
    }
    return object_kind(part.object) == TYPE_ARRAY ? part : (struct lvalue){0};
}

static uint64_t end_of(struct lvalue array)
{
    return array.object.address + object_size(array.object);
}

// Whether the instruction that made `store` also wrote that byte, in an earlier turn of its loop.
static bool loop_also_wrote(struct scenery *scenery, struct replay_step *store, uint64_t address,
                            bool is_indexed)
{
    struct replay_step *earlier =
        step_last_write(&scenery->history, store, (struct replay_trap){address, 1},
                        (struct hit_query){.is_hasty = true});
    if (!earlier || !earlier->flow)
        return false;
    // An unrolled loop has several stores for one line, each with an index or a pointer that moves.
    const struct place *a = space_place(scenery->space, earlier->cpu.pc);
    const struct place *b = space_place(scenery->space, store->cpu.pc);
    return earlier->cpu.pc == store->cpu.pc ||
           (a && b && is_indexed && a->calls.items->position.line &&
            a->calls.items->position.line == b->calls.items->position.line && a->entry == b->entry);
}

static bool is_by_runtime(struct scenery *scenery, const struct hop *hop)
{
    return !hop->store->flow || scenery_is_runtime(scenery, hop->store->cpu.pc);
}

// Where the copy that the store is part of was told to begin, and perhaps how much it was to take.
static bool find_copy(struct scenery *scenery, const struct hop *hop, uint64_t *start,
                      uint64_t sizes[2])
{
    struct replay_step *store = hop->store;
    const struct stack_frame *entry = scene_runtime_entry(scenery, scene_at(scenery, store));
    struct replay_step *call = scene_call_of(scenery, store, entry);
    if (!call)
        return false;
    bool is_second =
        hop->word.at - call->cpu.rdi >= LONGEST_OVERRUN && !store->flow; // as of read()
    *start = is_second ? call->cpu.rsi : call->cpu.rdi;
    sizes[0] = call->cpu.rdx;
    sizes[1] = call->cpu.rsi;
    return hop->word.at - *start < LONGEST_OVERRUN && hop->word.at != *start;
}

// The array that the store was filling, if the types show that it has gone past its end.
static struct lvalue overrun_array(struct scenery *scenery, const struct hop *hop)
{
    uint64_t start, sizes[2], at = hop->word.at;
    if (is_by_runtime(scenery, hop)) {
        if (!find_copy(scenery, hop, &start, sizes))
            return (struct lvalue){0};
        struct lvalue array = array_at(scenery, scene_at(scenery, hop->store), start);
        uint64_t whole = object_size(array.owner);
        bool takes_whole = whole && array.owner.address == start &&
                           ((sizes[0] && sizes[0] % whole == 0) || sizes[1] == whole);
        return object_exists(array.object) && end_of(array) <= at && !takes_whole
                   ? array
                   : (struct lvalue){0};
    }
    const struct flow_operand *target = &hop->store->flow->operands[0];
    if (target->index == NO_REGISTER &&
        (target->number == NO_REGISTER ||
         scenery_is_frame_register(scenery, hop->store->cpu.pc, target->number)))
        return (struct lvalue){0};
    const struct stack *stack = scene_at(scenery, hop->store);
    for (uint64_t back = 1; back <= ARRAY_REACH; back += 4) {
        struct lvalue array = array_at(scenery, stack, at - back);
        // A copy of the whole struct would count from the struct's start.
        uint64_t base = cpu_register(&hop->store->cpu, target->number);
        bool is_indexed = target->index != NO_REGISTER ||
                          (base > array.owner.address && base <= at && object_exists(array.owner));
        if (object_exists(array.object))
            return end_of(array) <= at &&
                           loop_also_wrote(scenery, hop->store, end_of(array) - 1, is_indexed)
                       ? array
                       : (struct lvalue){0};
    }
    return (struct lvalue){0};
}

static bool is_bulk(struct scenery *scenery, const struct hop *hop)
{
    struct replay_step *store = hop->store;
    const struct flow_operand *target = store->flow ? &store->flow->operands[0] : NULL;
    if (!target && scene_follows_call(scenery, store, "mmap"))
        return false;
    if (target && target->index == NO_REGISTER &&
        scenery_is_frame_register(scenery, store->cpu.pc, target->number))
        return false; // a function knows the layout of its own frame
    return is_by_runtime(scenery, hop) || hop->is_partial ||
           step_extent(store, step_store_operand(store, hop->word.at, hop->word.size)) > WORD ||
           loop_also_wrote(scenery, store, hop->word.at - 1,
                           store->flow->operands[0].index != NO_REGISTER);
}

enum word_type { WORD_UNTYPED, WORD_POINTER, WORD_DATA };

static enum word_type type_of_word(struct scenery *scenery, const struct hop *hop)
{
    struct lvalue word = scene_lvalue(scenery, hop->load, hop->word.at, 1);
    enum type_kind kind = object_kind(word.object);
    if (kind == TYPE_POINTER || kind == TYPE_REFERENCE)
        return WORD_POINTER;
    return kind == TYPE_INTEGER || kind == TYPE_FLOAT || kind == TYPE_ARRAY ? WORD_DATA
                                                                            : WORD_UNTYPED;
}

// Whether whatever made the value meant it for a pointer.
static bool was_made_as_pointer(const struct slice *slice, uint64_t value)
{
    const struct carried *made = &slice->carried;
    if (slice->ending == SLICE_CUT || made->role == ROLE_INDEX)
        return true;
    vector_for_each (hop, &slice->hops)
        if (hop->is_partial && value)
            return false;
    return slice->ending != SLICE_KERNEL_WRITE &&
           (value == 0 || value == UINT64_MAX || scenery_is_like_pointer(slice->scenery, value));
}

static struct blame overwrite_at(const struct slice *slice, const struct hop *hop,
                                 bool is_uncertain)
{
    return (struct blame){.step = hop->store,
                          .kind = ORIGIN_OVERWRITTEN,
                          .hops = (size_t)(hop - slice->hops.items),
                          .is_uncertain = is_uncertain,
                          .address = hop->word.at};
}

// Data that has come to be taken for a pointer did so at the last word that was meant for one.
static struct blame blame_data_in_pointer(struct slice *slice)
{
    struct scenery *scenery = slice->scenery;
    struct blame blame = {0};
    const struct hop *pointer = NULL;
    for (size_t i = 0; i < slice->hops.count && i < TYPED_HOPS; i++) {
        const struct hop *hop = &slice->hops.items[i];
        if (hop->is_spill)
            continue;
        enum word_type type =
            hop->word.role == ROLE_BAD_POINTER ? type_of_word(scenery, hop) : WORD_DATA;
        bool is_data = hop->is_partial || !was_made_as_pointer(slice, hop->word.value);
        if (type == WORD_DATA && blame.step)
            blame.is_uncertain = false;
        else if (type == WORD_DATA && pointer && is_data) // it may as well be a cast
            blame = overwrite_at(slice, pointer, true);
        if (type == WORD_DATA && (blame.step || hop->word.role != ROLE_BAD_POINTER))
            break;
        // With no types, either of two copies may be the one that went too far.
        if (type == WORD_UNTYPED && blame.step && !pointer && hop->store && is_bulk(scenery, hop)) {
            blame.is_uncertain = true;
            break;
        }
        if (type == WORD_POINTER) {
            blame.step = NULL;
            pointer = hop;
        }
        if (hop->store && !blame.step && type != WORD_DATA && hop->word.size == WORD && is_data &&
            is_bulk(scenery, hop))
            blame = overwrite_at(slice, hop,
                                 i + 1 < slice->hops.count && !hop->is_partial &&
                                     slice->carried.size == WORD &&
                                     slice->ending != SLICE_KERNEL_WRITE);
    }
    return blame;
}

struct blame blame_overwrite(struct slice *slice)
{
    struct blame blame = blame_data_in_pointer(slice);
    size_t hops = blame.step ? blame.hops + 1 : min_u64(slice->hops.count, TYPED_HOPS);
    for (size_t i = 0; i < hops; i++) {
        const struct hop *hop = &slice->hops.items[i];
        struct lvalue array =
            hop->store && !hop->is_spill ? overrun_array(slice->scenery, hop) : (struct lvalue){0};
        if (object_exists(array.object))
            return (struct blame){.step = hop->store,
                                  .kind = ORIGIN_OVERWRITTEN,
                                  .hops = i,
                                  .address = hop->word.at,
                                  .array = array};
    }
    return blame;
}
