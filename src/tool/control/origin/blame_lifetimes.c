// Words that were read from a freed block or a dead frame, or that were never set.
#include "engine/base/text.h"
#include "engine/dwarf/constants.h"
#include "engine/module/owner.h"
#include "engine/value/frame_variables.h"
#include "engine/value/search.h"
#include "tool/control/origin/blame.h"
#include "tool/control/replay/system_calls.h"
#include "tool/support/must.h"

enum {
    NEAREST_HOPS = 6,
    MOST_BLOCKS = TRIPWIRE_TESTS,
    MOST_FREE_FUNCTIONS = 8,
    BLOCK_REACH = 1 << 30
};

// The use of a pointer that came from malloc.
struct block_use {
    size_t hops;     // that come after it
    struct hop *hop; // whose load it is; NULL if the pointer is the slice's own value
    uint64_t block;
    struct replay_step *allocation;
    struct landmark *from, *until, *freed;
};
typedef VECTOR(struct block_use) block_uses;

static bool is_before(struct replay_history *history, struct replay_step *a, struct replay_step *b)
{
    struct landmark *first = step_landmark(history, a), *second = step_landmark(history, b);
    return first && second && first->order < second->order;
}

static struct slice trace_base(struct slice *slice, const struct hop *hop, bool is_hasty)
{
    struct slice base = {.scenery = slice->scenery, .is_hasty = is_hasty};
    slice_take_address(&base, hop->load, hop->load_operand, ROLE_GOOD_POINTER);
    slice_run(&base);
    return base;
}

// Whether the frame that a pointer was taken into at `taken` has returned by `use`.
static struct blame check_frame(struct scenery *scenery, struct replay_step *taken,
                                struct replay_step *use, uint64_t address)
{
    const struct stack_frame *frame = scene_frame_holding(scene_at(scenery, taken), address);
    struct landmark *floor = step_landmark(&scenery->history, taken);
    if (!frame || !floor)
        return (struct blame){0};
    // Either the stack has not grown back, or something has taken its return address's place.
    uint64_t cfa = frame->frame.cfa;
    const struct run_stretch *const *stretches = scenery->history.stretches.items;
    bool is_dead =
        stretches[taken->stretch]->tid == stretches[use->stretch]->tid && use->cpu.sp >= cfa;
    if (!is_dead) {
        struct replay_step *write = step_last_write(
            &scenery->history, use, (struct replay_trap){cfa - sizeof cfa, sizeof cfa},
            (struct hit_query){.floor = floor});
        is_dead = write && is_before(&scenery->history, taken, write);
    }
    return (struct blame){.step = is_dead ? taken : NULL,
                          .kind = ORIGIN_DEAD_FRAME,
                          .address = address,
                          .frame_cfa = cfa};
}

static struct scene_variable variable_at(struct scenery *scenery, struct replay_step *step,
                                         uint64_t address)
{
    return scene_variable_at(scenery, scene_at(scenery, step), address);
}

static bool is_local(struct scene_variable variable)
{
    return die_exists(variable.die) && die_tag(variable.die) == DW_TAG_variable;
}

static bool is_in_scope(struct scenery *scenery, struct replay_step *step, uint64_t address,
                        struct die variable)
{
    const struct stack_frame *frame = scene_frame_holding(scene_at(scenery, step), address);
    for (size_t i = 0; frame && frame->place && i < frame->place->calls.count; i++) {
        frame_variables variables = {0};
        frame_add_variables(scenery->space, frame, &frame->place->calls.items[i], true, &variables);
        vector_for_each (each, &variables)
            if (each->die.start == variable.start)
                return true;
    }
    return false;
}

// Whether the word was stored for some local while this other one's scope was not open.
static bool was_stored_outside(struct scenery *scenery, const struct hop *hop,
                               struct scene_variable variable)
{
    return is_local(variable) && hop->store &&
           is_local(variable_at(scenery, hop->store, hop->word.at)) &&
           !is_in_scope(scenery, hop->store, hop->word.at, variable.die);
}

// The same for a function that was inlined, and so had no frame of its own. Its variable shows
// where the pointer was first stored.
static struct blame check_inlined_call(struct slice *base, const struct hop *use)
{
    struct scenery *scenery = base->scenery;
    struct replay_step *kept =
        base->hops.count ? base->hops.items[base->hops.count - 1].store : NULL;
    struct scene_variable variable =
        kept ? scene_variable_at(scenery, scene_at(scenery, kept), use->word.at)
             : (struct scene_variable){0};
    // A block's variable shows that it is dead only when another has taken its slot.
    if (!variable.is_inlined && was_stored_outside(scenery, use, variable) &&
        !is_in_scope(scenery, use->load, use->word.at, variable.die)) {
        const struct stack_frame *holder =
            scene_frame_holding(scene_at(scenery, kept), use->word.at);
        return (struct blame){.step = holder ? kept : NULL,
                              .kind = ORIGIN_DEAD_FRAME,
                              .is_uncertain = true,
                              .is_of_block = true,
                              .address = use->word.at,
                              .frame_cfa = holder ? holder->frame.cfa : 0};
    }
    const struct stack_frame *frame =
        variable.is_inlined ? scene_frame_holding(scene_at(scenery, use->load), use->word.at)
                            : NULL;
    // An optimiser mixes the instructions of neighbouring calls, so what that one has just stored
    // may be read in the next.
    if (!frame || !frame->place ||
        (use->store && place_has_call_of(space_place(scenery->space, use->store->cpu.pc),
                                         variable.call->function)))
        return (struct blame){0};
    if (place_has_call_of(frame->place, variable.call->function))
        return (struct blame){0};
    return (struct blame){.step = kept,
                          .kind = ORIGIN_DEAD_FRAME,
                          .address = use->word.at,
                          .frame_cfa = frame->frame.cfa};
}

struct pointer_holder_search {
    struct value_search search;
    uint64_t address, holder;
};

static bool note_holder(struct value_search *self, const struct lvalue *holder,
                        struct object pointer, uint64_t value)
{
    struct pointer_holder_search *search = CONTAINER_OF(self, struct pointer_holder_search, search);
    if (object_has_address(pointer) &&
        search->address - value < object_size(object_target(pointer)))
        search->holder = pointer.address;
    return !search->holder;
}

// An optimiser that knows where a pointer points reads from there without it. If no variable is
// there, the pointer that the source has used may still be found.
static struct blame check_unused_pointer(struct scenery *scenery, const struct hop *hop)
{
    const struct stack *stack = scene_at(scenery, hop->load);
    struct pointer_holder_search search = {
        .search = {.space = scenery->space, .pointer = note_holder}, .address = hop->word.at};
    if (!stack || scene_variable_at(scenery, stack, hop->word.at).name)
        return (struct blame){0};
    search_add_process(&search.search, stack, 1);
    search_run(&search.search);
    struct slice base = {.scenery = scenery};
    if (search.holder) {
        slice_take_word(&base, hop->load, search.holder, ROLE_GOOD_POINTER);
        slice_run(&base);
    }
    return base.ending == SLICE_FRAME_ADDRESS ? check_inlined_call(&base, hop) : (struct blame){0};
}

// A compiler makes room for a local by pushing any register.
static bool is_push(const struct replay_step *store)
{
    return store->flow && store->flow->kind == OP_MOVE && store->after->sp < store->cpu.sp;
}

static bool is_small_local(struct scene_variable variable)
{
    return is_local(variable) && object_size(variable.object) <= sizeof(uint64_t);
}

static bool never_moves(struct scene_variable variable)
{
    return die_attribute(variable.die, DW_AT_location).form == DW_FORM_exprloc;
}

// It also gives one slot to locals whose lives do not overlap. One that moves about may only be a
// new name for the other's value.
static bool was_anothers(struct scenery *scenery, struct hop *hop, struct scene_variable read)
{
    struct scene_variable written = variable_at(scenery, hop->store, hop->word.at);
    if (is_local(written) && never_moves(written) && never_moves(read) &&
        was_stored_outside(scenery, hop, read) &&
        !is_in_scope(scenery, hop->load, hop->word.at, written.die))
        return true;
    return is_small_local(read) && is_small_local(written) && written.die.start != read.die.start &&
           ((never_moves(written) && never_moves(read)) ||
            (object_kind(written.object) == TYPE_INTEGER &&
             object_kind(read.object) == TYPE_POINTER));
}

// Whether a word of a live frame was last written before that frame began.
static struct blame check_variable(struct scenery *scenery, struct hop *hop)
{
    const struct stack_frame *frame =
        scene_frame_holding(scene_at(scenery, hop->load), hop->word.at);
    if (!frame)
        return (struct blame){0};
    uint64_t cfa = frame->frame.cfa;
    bool is_unset = !hop->store || hop->store->cpu.sp >= cfa + 256;
    if (!is_unset) {
        struct landmark *floor = step_landmark(&scenery->history, hop->store);
        struct replay_step *call = step_last_write(
            &scenery->history, hop->load, (struct replay_trap){cfa - sizeof cfa, sizeof cfa},
            (struct hit_query){.floor = floor});
        is_unset = call && call->flow && call->flow->kind == OP_CALL && call != hop->store &&
                   is_before(&scenery->history, hop->store, call);
    }
    struct blame dead = is_unset ? check_unused_pointer(scenery, hop) : (struct blame){0};
    if (dead.step)
        return dead;
    struct scene_variable read =
        is_unset ? (struct scene_variable){0} : variable_at(scenery, hop->load, hop->word.at);
    is_unset |= is_small_local(read) && is_push(hop->store);
    bool is_reused = !is_unset && is_local(read) && was_anothers(scenery, hop, read);
    return (struct blame){.step = is_unset || is_reused ? hop->load : NULL,
                          .kind = ORIGIN_NEVER_SET,
                          .is_uncertain = is_reused, // a copy from one to the other may be left out
                          .address = hop->word.at,
                          .frame_cfa = cfa};
}

static bool is_static(struct scenery *scenery, uint64_t address)
{
    return space_module_at(scenery->space, address) != NULL;
}

static struct block_use use_of(struct slice *base, struct replay_step *use)
{
    struct replay_history *history = &base->scenery->history;
    return (struct block_use){.block = base->carried.value,
                              .allocation = base->at,
                              .from = step_landmark(history, base->at),
                              .until = step_landmark(history, use)};
}

static struct blame check_hop(struct slice *slice, size_t index, block_uses *uses)
{
    struct scenery *scenery = slice->scenery;
    struct hop *hop = &slice->hops.items[index];
    bool is_unproved = !hop->store && slice->ending != SLICE_UNWRITTEN;
    if (hop->is_spill || hop->word.role == ROLE_PRIVATE || hop->load_operand < 0 ||
        hop->load->flow->pops || is_static(scenery, hop->word.at))
        return (struct blame){0};
    const struct flow_operand *operand = &hop->load->flow->operands[hop->load_operand];
    if (scenery_is_frame_register(scenery, hop->load->cpu.pc, operand->number))
        return is_unproved ? (struct blame){0} : check_variable(scenery, hop);
    struct slice base = trace_base(slice, hop, true);
    if (base.ending == SLICE_FRAME_ADDRESS) {
        struct blame blame = check_frame(scenery, base.at, hop->load, hop->word.at);
        if (blame.step && (base = trace_base(slice, hop, false)).ending == SLICE_FRAME_ADDRESS)
            return check_frame(scenery, base.at, hop->load, hop->word.at);
        if (!blame.step && (blame = check_inlined_call(&base, hop)).step)
            return blame;
    } else if (base.ending == SLICE_ALLOCATED && hop->word.at - base.carried.value < BLOCK_REACH) {
        struct block_use use = use_of(&base, hop->load);
        use.hop = hop;
        use.hops = index;
        if (use.from && use.until && uses->count < MOST_BLOCKS)
            must_push(&scenery->arena, uses, use);
        // What realloc has copied, or left in place, is older than the block.
        bool is_unset =
            !is_unproved &&
            (!hop->store || (scenery_heap_function(scenery, base.at->cpu.pc) != HEAP_REALLOCATES &&
                             is_before(&scenery->history, hop->store, base.at)));
        return (struct blame){
            .step = is_unset ? base.at : NULL, .kind = ORIGIN_NEVER_SET, .address = hop->word.at};
    }
    return is_unproved ? (struct blame){0} : check_variable(scenery, hop);
}

// One replay serves all the blocks, each from its allocation to its use.
static void find_frees(struct scenery *scenery, struct block_use *uses, size_t count)
{
    uint64_t entries[MOST_FREE_FUNCTIONS];
    struct spy spies[MOST_FREE_FUNCTIONS];
    size_t spy_count = count ? scenery_find_frees(scenery, entries, COUNT(entries)) : 0;
    for (struct landmark *at = scenery->history.first;
         at && spy_count && !scenery->history.failure;) {
        struct tripwire_tests tests = {.needs_any = true};
        struct landmark *until = NULL;
        for (struct block_use *use = uses; use < uses + count; use++) {
            bool has_begun = use->from->order <= at->order;
            struct landmark *next = has_begun ? use->until : use->from;
            if (use->freed || next->order <= at->order)
                continue;
            until = !until || next->order < until->order ? next : until;
            if (has_begun)
                tests.all[tests.count++] =
                    (struct tripwire_test){.number = RDI, .value = use->block};
        }
        for (size_t i = 0; i < spy_count; i++)
            spies[i] = (struct spy){.trap.address = entries[i], .tests = &tests};
        struct landmark *hit =
            tests.count ? search_first_hit(&scenery->history, at, until, spies, spy_count) : NULL;
        for (struct block_use *use = uses; hit && use < uses + count; use++)
            if (use->block == hit->cpu.rdi && use->from->order <= at->order &&
                hit->order < use->until->order && !use->freed)
                use->freed = hit;
        at = hit ? hit : until;
    }
}

// realloc itself reads the old block, and may well leave it where it is.
static bool is_really_freed(struct scenery *scenery, const struct block_use *use)
{
    struct replay_history *history = &scenery->history;
    if (scenery_heap_function(scenery, use->freed->cpu.pc) != HEAP_REALLOCATES)
        return true;
    uint64_t back = 0;
    const struct stack *stack = scene_at(scenery, step_at_landmark(history, use->freed));
    if (!stack || !space_read_word(scenery->space, use->freed->cpu.sp, &back))
        return false;
    struct landmark *end =
        search_first_hit(history, use->freed, use->until, &(struct spy){.trap.address = back}, 1);
    return end && end->cpu.rax != use->block && end->cpu.rax;
}

static bool was_freed(struct slice *slice, struct block_use *use)
{
    if (use->freed && use->hop) { // what haste has found is proved now
        struct slice base = trace_base(slice, use->hop, false);
        struct block_use exact = use_of(&base, use->hop->load);
        if (base.ending != SLICE_ALLOCATED || !exact.from || !exact.until)
            return false;
        if (exact.from != use->from || exact.block != use->block) {
            find_frees(slice->scenery, &exact, 1);
            use->freed = exact.freed;
        }
    }
    while (use->freed && !is_really_freed(slice->scenery, use)) {
        use->from = use->freed;
        use->freed = NULL;
        find_frees(slice->scenery, use, 1);
    }
    return use->freed != NULL;
}

// A pointer that was sound until its pages were given back, by munmap, mremap or dlclose.
static struct blame check_unmapping(struct slice *slice)
{
    struct replay_history *history = &slice->scenery->history;
    uint64_t pointer = slice->carried.value;
    if (!slice->at || slice->carried.role != ROLE_BAD_POINTER || slice->ending >= SLICE_LOST ||
        scenery_is_mapped(slice->scenery, pointer))
        return (struct blame){0};
    for (size_t i = history->stretches.count; --i > slice->at->stretch;) {
        const struct run_stretch *stretch = history->stretches.items[i];
        const struct mapping_call *call = stretch->mapping_call;
        if (!call || pointer - call->arguments[0] >= call->arguments[1] ||
            (!call->moved_from && !text_equal(system_call_name(stretch->call), "munmap")))
            continue;
        return (struct blame){
            .step = step_at_landmark(history, search_stretch_start(history, history->last, i)),
            .kind = ORIGIN_FREED};
    }
    return (struct blame){0};
}

struct blame blame_lifetimes(struct slice *slice, size_t hops)
{
    struct scenery *scenery = slice->scenery;
    struct blame blame = {0};
    block_uses uses = {0};
    for (size_t i = 0, checked = 0; i < hops && !blame.step; i++) {
        // Far from both ends, a library that moves its own words about is taken to do so soundly.
        const struct hop *hop = &slice->hops.items[i];
        const struct place *place = space_place(scenery->space, hop->load->cpu.pc);
        bool is_users = place && place->calls.items->position.file &&
                        place_own_call(place) == place->calls.items;
        if (hop->is_spill || (++checked > NEAREST_HOPS && i + 2 < hops && !is_users))
            continue;
        blame = check_hop(slice, i, &uses);
        blame.hops = i;
    }
    struct replay_step *end = step_at_landmark(&scenery->history, scenery->history.last);
    if (!blame.step && hops == slice->hops.count && slice->ending == SLICE_ALLOCATED &&
        slice->carried.value && uses.count < MOST_BLOCKS) {
        struct block_use use = use_of(slice, end);
        if (use.from && use.until)
            must_push(&scenery->arena, &uses, use);
    }
    find_frees(scenery, uses.items, uses.count);
    vector_for_each (use, &uses)
        if (was_freed(slice, use))
            return (struct blame){.step = step_at_landmark(&scenery->history, use->freed),
                                  .kind = ORIGIN_FREED,
                                  .hops = use->hops,
                                  .address = use->hop ? use->hop->word.at : 0};
    return blame.step || hops < slice->hops.count ? blame : check_unmapping(slice);
}
