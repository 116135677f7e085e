#include "guard/stacks.h"

#include "library/capture.h"
#include "library/host.h"
#include "library/loaded.h"

#include <string.h>

enum {
    BUCKETS = 1 << 14,
    SHORT_DEPTH = 4, // once the stacks have had their share of the budget
    BUDGET_SHARE = 8,
    CALLER_PROBES = 16,
    OPERATOR_NEW_REACH = 64, // bytes from its start to its call of malloc
};

// C++'s operator new(size_t), if the program has one.
extern const char operator_new[] __asm__("_Znwm") __attribute__((weak, visibility("default")));

static struct guard_stack *buckets[BUCKETS];
static uint64_t kept_bytes;
static bool has_unstamped; // a frame in a library that may go, and has no build ID

static void capture(uintptr_t caller, size_t depth, struct captured_stack *out)
{
    struct registers registers;
    bool is_interrupted[COUNT(out->room)];
    registers_here(&registers);
    size_t count = capture_lightly(&registers, out->room, is_interrupted,
                                   COUNT(out->room) - GUARD_STACK_DEPTH + depth);
    size_t own = 0;
    while (own < count && out->room[own] != caller)
        own++;
    if (own == count) {
        out->room[own = 0] = caller;
        count = 1;
    }
    out->addresses = out->room + own;
    out->depth = min_u64(count - own, depth);
}

void stack_capture(struct entry_call call, struct captured_stack *out)
{
    out->entry = call.entry;
    capture(call.caller, GUARD_STACK_DEPTH, out);
}

static uint32_t hash_of(const struct captured_stack *stack, size_t depth)
{
    uint64_t hash = stack->entry;
    for (size_t i = 0; i < depth; i++)
        hash = ((hash << 23 | hash >> 41) ^ stack->addresses[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint32_t)(hash >> 32);
}

static void stamp_libraries(struct guard_stack *stack)
{
    uint32_t *stamps = (uint32_t *)(stack->addresses + stack->depth), stamp = 0;
    struct loaded_object object = {0};
    for (size_t i = 0; i < stack->depth; i++) {
        uintptr_t call = stack->addresses[i] - 1;
        if (call < object.start || call >= object.end) {
            if (!loaded_object_at(call, &object))
                object = (struct loaded_object){0};
            stamp = object.end ? (uint32_t)loaded_stamp(&object) : 0;
            if (object.end && !stamp && !loaded_is_permanent(&object)) {
                stamp = GUARD_UNSTAMPED;
                has_unstamped = true;
            }
        }
        stamps[i] = stamp;
    }
}

static const struct guard_stack *keep(const struct captured_stack *stack, size_t depth)
{
    uint32_t hash = hash_of(stack, depth);
    size_t size = depth * sizeof(uintptr_t);
    struct guard_stack **bucket = &buckets[hash % BUCKETS], *kept;
    for (struct guard_stack **link = bucket; (kept = *link); link = &kept->next) {
        if (kept->hash == hash && kept->depth == depth && kept->entry == stack->entry &&
            memcmp(kept->addresses, stack->addresses, size) == 0) {
            *link = kept->next; // it moves to the front
            break;
        }
    }
    if (!kept) {
        if (depth > SHORT_DEPTH && kept_bytes > heap.budget / BUDGET_SHARE)
            return keep(stack, SHORT_DEPTH);
        size_t whole_size = sizeof *kept + size + depth * sizeof(uint32_t);
        if (!(kept = heap_new_record(whole_size)))
            return NULL;
        *kept = (struct guard_stack){.hash = hash, .entry = stack->entry, .depth = depth};
        memcpy(kept->addresses, stack->addresses, size);
        stamp_libraries(kept);
        kept_bytes += whole_size;
    }
    kept->next = *bucket;
    return *bucket = kept;
}

const struct guard_stack *stack_keep(const struct captured_stack *stack)
{
    return keep(stack, stack->depth);
}

static bool is_loaded(uintptr_t return_address)
{
    return loaded_object_at(return_address - 1, &(struct loaded_object){0});
}

// With another hash, the stack is never taken for a new one that has the same addresses.
static void forget_unloaded_frames(struct guard_stack *stack)
{
    uint32_t *stamps = (uint32_t *)(stack->addresses + stack->depth);
    for (size_t i = 0; i < stack->depth; i++) {
        if (stamps[i] == GUARD_UNSTAMPED && !is_loaded(stack->addresses[i])) {
            stamps[i] = GUARD_UNLOADED;
            stack->hash++;
        }
    }
}

void stacks_forget_unloaded(void)
{
    KEEP_ERRNO;
    for (size_t i = 0; i < COUNT(heap_callers); i++)
        if (heap_callers[i] > GUARD_UNLOADED && !is_loaded(heap_callers[i]))
            __atomic_store_n(&heap_callers[i], GUARD_UNLOADED, __ATOMIC_RELAXED);
    if (!has_unstamped || heap_is_interrupted())
        return;
    heap_lock(LOCK_SLOTS);
    for (size_t i = 0; i < BUCKETS; i++)
        for (struct guard_stack *stack = buckets[i]; stack; stack = stack->next)
            forget_unloaded_frames(stack);
    heap_unlock(LOCK_SLOTS);
}

uint64_t stacks_size(void)
{
    return kept_bytes;
}

unsigned caller_index_slowly(uintptr_t caller)
{
    if (caller - (uintptr_t)operator_new < OPERATOR_NEW_REACH) { // which would tell nothing
        struct captured_stack stack;
        capture(caller, 2, &stack);
        caller = stack.addresses[stack.depth - 1];
    }
    for (unsigned i = 0; i < CALLER_PROBES; i++) {
        unsigned index = (caller_hash(caller) + i) % COUNT(heap_callers);
        uintptr_t there = __atomic_load_n(&heap_callers[index], __ATOMIC_RELAXED);
        if (there == caller ||
            (index && !there &&
             __atomic_compare_exchange_n(&heap_callers[index], &there, caller, false,
                                         __ATOMIC_RELAXED, __ATOMIC_RELAXED)))
            return index;
    }
    return 0;
}
