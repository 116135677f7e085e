#include "tool/control/origin/start.h"

#include "engine/base/text.h"
#include "tool/control/origin/condition.h"

enum { ALLOCATOR_WRITES = 8, RUNAWAY_SIZE = 1 << 30 };

static bool is_faulting(const struct slice *slice, const struct report_crash *crash,
                        const struct replay_step *step, int operand)
{
    uint64_t address = step->addresses[operand], size = step->flow->operands[operand].size;
    if (step->flow->operands[operand].kind != OPERAND_MEMORY)
        return false;
    return (crash->has_address && crash->address - address < size) ||
           !scenery_is_mapped(slice->scenery, address) ||
           !scenery_is_mapped(slice->scenery, address + size - 1);
}

static bool take_target(struct slice *slice, struct replay_step *step)
{
    enum operation_kind kind = step && step->flow ? step->flow->kind : OP_OTHER;
    if ((kind != OP_RETURN && kind != OP_CALL && kind != OP_JUMP) || step->flow->target)
        return false;
    int operand = kind == OP_RETURN && step->flow->operands[0].kind == OPERAND_CONSTANT;
    slice_take_operand(slice, step, operand, kind == OP_RETURN ? ROLE_PRIVATE : ROLE_BAD_POINTER);
    return true;
}

// The call by which the program entered the runtime in which it died.
static struct replay_step *call_of_runtime(struct scenery *scenery, struct replay_step *end)
{
    return scene_call_of(scenery, end, scene_runtime_entry(scenery, scene_at(scenery, end)));
}

// memcpy and its like run off the end of memory when they are given a size that has wrapped.
static bool take_runaway_size(struct slice *slice, struct replay_step *end, uint64_t address)
{
    struct scenery *scenery = slice->scenery;
    const struct stack *stack = address >= NULL_PAGES ? scene_at(scenery, end) : NULL;
    const struct stack_frame *entry = scene_runtime_entry(scenery, stack);
    struct replay_step *call =
        stack && entry == stack->frames.items[0] ? scene_call_of(scenery, end, entry) : NULL;
    if (!call || call->cpu.rdx < RUNAWAY_SIZE || scenery_is_like_pointer(scenery, call->cpu.rdx) ||
        !scenery_is_mapped(scenery, call->cpu.rdi) ||
        (call->cpu.rsi >= NULL_PAGES && !scenery_is_mapped(scenery, call->cpu.rsi)))
        return false;
    slice_take_register(slice, call, RDX, ROLE_INDEX);
    return true;
}

static bool start_at_fault(struct slice *slice, const struct report_crash *crash,
                           struct replay_step *end)
{
    struct replay_history *history = &slice->scenery->history;
    struct replay_step *step = space_is_executable(slice->scenery->space, end->cpu.pc)
                                   ? step_with_instruction(history, end->landmark)
                                   : NULL;
    if (!step || !step->flow)
        return take_target(slice, step_before(history, end));
    int only = -1;
    for (int i = 0; i < FLOW_OPERANDS; i++) {
        if (is_faulting(slice, crash, step, i)) {
            if (!take_runaway_size(slice, end, step->addresses[i]))
                slice_take_address(slice, step, i, ROLE_BAD_POINTER);
            return true;
        }
        only = only < 0 && step->flow->operands[i].kind == OPERAND_MEMORY ? i : only;
    }
    if (step->flow->kind == OP_DIVIDE)
        slice_take_operand(slice, step, 0, ROLE_NUMBER);
    else if (take_target(slice, step))
        return true;
    else if (only >= 0) // it is not aligned
        slice_take_address(slice, step, only, ROLE_BAD_POINTER);
    return step->flow->kind == OP_DIVIDE || only >= 0;
}

// What lies between the start of a `throw` and its end only builds the exception. NULL for another
// crash.
static struct replay_step *start_of_throw(struct scenery *scenery, struct replay_step *end)
{
    const struct stack_frame *entry = scene_runtime_entry(scenery, scene_at(scenery, end));
    const struct place *place = entry ? entry->place : NULL;
    if (!place || !text_equal(place->symbol, "__cxa_throw"))
        return NULL;
    const char *name = "__cxa_allocate_exception";
    struct spy spy = {.trap.address = module_own_symbol(place->module, SHT_DYNSYM, name)
                                          ?: module_own_symbol(place->module, SHT_SYMTAB, name)};
    struct replay_history *history = &scenery->history;
    struct hit_query query = {.spies = &spy, .spy_count = 1};
    struct landmark *hit =
        spy.trap.address ? search_last_hit(history, history->last, &query) : NULL;
    return hit ? call_of_runtime(scenery, step_at_landmark(history, hit)) : NULL;
}

static bool is_in_allocator(struct scenery *scenery, struct replay_step *step)
{
    const struct stack *stack = scene_at(scenery, step);
    for (const struct stack_frame *frame = stack ? stack->frames.items[0] : NULL;
         frame && scenery_is_runtime(scenery, frame_lookup_address(&frame->frame));
         frame = frame->caller)
        if (scenery_heap_function(scenery, frame_lookup_address(&frame->frame)))
            return true;
    return false;
}

// malloc may have worked on the word after it was damaged, as when it sets a flag in it.
static void start_at_damage(struct slice *slice, struct replay_step *step, uint64_t address)
{
    struct scenery *scenery = slice->scenery;
    for (int i = 0; i < ALLOCATOR_WRITES; i++) {
        struct replay_step *store =
            step_last_write(&scenery->history, step, (struct replay_trap){address, sizeof address},
                            (struct hit_query){0});
        if (!store || !store->flow || !is_in_allocator(scenery, store))
            break;
        slice->is_guess |=
            memcmp(store->stored + 1, store->overwritten + 1, sizeof address - 1) != 0;
        step = store;
    }
    slice_take_word(slice, step, address, ROLE_PRIVATE);
}

static bool start_in_heap(struct slice *slice, const struct report_crash *crash,
                          struct replay_step *end)
{
    const struct report_heap_damage *damage =
        crash->heap_damage.count ? crash->heap_damage.items : NULL;
    if (damage && damage->address && crash->kind != CRASH_DOUBLE_FREE) {
        slice->is_guess = damage->uncertain;
        start_at_damage(slice, end, damage->address);
        return true;
    }
    struct replay_step *call = crash->kind == CRASH_DOUBLE_FREE || crash->kind == CRASH_INVALID_FREE
                                   ? call_of_runtime(slice->scenery, end)
                                   : NULL;
    if (call)
        slice_take_register(slice, call, RDI,
                            crash->kind == CRASH_INVALID_FREE ? ROLE_NUMBER : ROLE_BAD_POINTER);
    slice->has_crossed_call = true;
    return call != NULL;
}

// _FORTIFY_SOURCE has stopped the faulty call itself, so only a length that it was given is left to
// follow. The checks of memcpy and its like jump to __chk_fail, and leave no frame.
static bool start_at_checked_call(struct slice *slice, struct replay_step *end)
{
    static const char *const take_length[] = {"__chk_fail", "__mem",  "__strn",  "__stpn",
                                              "__read_",    "__recv", "__pread", NULL};
    const struct stack_frame *entry =
        scene_runtime_entry(slice->scenery, scene_at(slice->scenery, end));
    struct replay_step *call = call_of_runtime(slice->scenery, end);
    if (!call || !entry->place || !text_starts_with_any(entry->place->symbol, take_length))
        return false;
    slice_take_register(slice, call, RDX, ROLE_INDEX);
    return true;
}

bool slice_start(struct slice *slice, const struct report_crash *crash)
{
    struct replay_history *history = &slice->scenery->history;
    struct replay_step *end = step_at_landmark(history, history->last);
    if (!end)
        return false;
    if (start_in_heap(slice, crash, end))
        return true;
    slice->has_crossed_call = false;
    if (history->last->kind == AT_END && crash->kind != CRASH_ILLEGAL_INSTRUCTION &&
        crash->kind != CRASH_PANIC)
        return crash->kind != CRASH_STACK_OVERFLOW && start_at_fault(slice, crash, end);
    slice->expects_canary = crash->kind == CRASH_STACK_SMASH;
    if (crash->kind == CRASH_HEAP_CORRUPTION)
        return false;
    if (text_contains(crash->abort_message, "buffer overflow detected"))
        return start_at_checked_call(slice, end);
    struct replay_step *call =
        start_of_throw(slice->scenery, end) ?: call_of_runtime(slice->scenery, end);
    return slice_take_condition(slice, call ? call : end,
                                slice->expects_canary || crash->kind == CRASH_ASSERTION);
}
