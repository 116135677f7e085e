// Who waits for whom, from each thread's futex call and the owner that glibc notes in a mutex.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/module/names.h"
#include "tool/explain/explain.h"
#include "tool/support/must.h"

#include <stdlib.h>

enum { SEARCHED_FRAMES = 5, OWNER_OFFSET = 8, TID_MASK = 0x3fffffff, DESCRIBED_WAITS = 8 };

struct wait {
    int id;                  // of the thread that waits
    struct wait *blocked_by; // the holder's own, if it is one of the threads
    bool is_timed;
    size_t seen_from; // in the search for a cycle: the thread that it began at, plus one
};

static bool waits_in_futex(const struct arch *arch, const struct thread_state *thread,
                           uint64_t *word, uint64_t *timeout)
{
    static const struct {
        const struct arch *arch;
        uint64_t numbers[2];
        unsigned first_argument, fourth_argument;
    } futexes[] = {{&arch_x86_64, {202, 202}, 5, 10},
                   {&arch_i386, {240, 422}, 3, 6},
                   {&arch_aarch64, {98, 98}, 0, 3}};
    for (size_t i = 0; i < COUNT(futexes); i++)
        if (futexes[i].arch == arch && thread->in_system_call &&
            (thread->system_call == futexes[i].numbers[0] ||
             thread->system_call == futexes[i].numbers[1]))
            return registers_get(&thread->registers, futexes[i].first_argument, word) &&
                   registers_get(&thread->registers, futexes[i].fourth_argument, timeout);
    return false;
}

static bool is_within(const struct stack *stack, const char *part_of_name)
{
    for (size_t i = 0; i < min_u64(stack->frames.count, SEARCHED_FRAMES); i++)
        if (stack->frames.items[i]->place)
            vector_for_each (call, &stack->frames.items[i]->place->calls)
                if (text_contains(call->function, part_of_name))
                    return true;
    return false;
}

static const char *mutex_name(struct space *space, uint64_t address)
{
    struct module *module = space_module_at(space, address);
    struct symbol symbol;
    if (!module || !module_symbol_at(module, address, &symbol))
        return arena_printf(space->arena, "mutex %#lx", address);
    const char *name = name_of_symbol(space->arena, symbol.name);
    if (symbol.address == address)
        return arena_printf(space->arena, "mutex `%s`", name);
    return arena_printf(space->arena, "mutex `%s`+%lu", name, address - symbol.address);
}

// Told of a deadlock on a priority-inheriting mutex, glibc waits for ever on some other word.
static void prefer_mutex_argument(const struct report_thread *thread, uint64_t *futex)
{
    for (size_t i = 0; i < min_u64(thread->frames.count, SEARCHED_FRAMES); i++)
        vector_for_each (argument, &thread->frames.items[i].args)
            if (text_contains(thread->frames.items[i].function, "pthread_mutex_lock") &&
                text_equal(argument->name, "mutex") && argument->value)
                *futex = strtoull(argument->value, NULL, 16);
}

// A join waits on a word in the other thread's descriptor, which lies at its thread pointer. The
// word is that thread's id only before glibc 2.43; since then, and in musl, it is a small state.
static struct wait *joined_thread(const struct analysis *a, struct wait *waits, uint64_t futex)
{
    enum { DESCRIPTOR_SIZE = 0x800 };
    bool lies_below = a->space->arch->link_register != NO_REGISTER;
    for (size_t i = 0; i < a->process->threads.count; i++) {
        uint64_t pointer = a->stacks[i].thread->thread_pointer;
        if (pointer && (lies_below ? pointer - futex - 1 : futex - pointer) < DESCRIPTOR_SIZE)
            return &waits[i];
    }
    return NULL;
}

static void find_wait(struct analysis *a, size_t index, const struct map *by_id, struct wait *waits)
{
    struct wait *wait = &waits[index];
    const struct stack *stack = &a->stacks[index];
    struct memory *memory = &a->space->memory;
    uint64_t futex, timeout, word, owner;
    if (!waits_in_futex(a->space->arch, stack->thread, &futex, &timeout))
        return;
    prefer_mutex_argument(&a->process->threads.items[index], &futex);
    if (!memory_read_uint(memory, futex, 4, &word) ||
        !memory_read_uint(memory, futex + OWNER_OFFSET, 4, &owner))
        return;
    wait->is_timed = is_within(stack, "pthread_mutex_timedlock") ||
                     is_within(stack, "pthread_mutex_clocklock") || is_within(stack, "timedjoin");
    const struct message **text = &a->process->threads.items[index].waits_for;
    if (is_within(stack, "pthread_mutex_") && word) {
        // Robust and priority-inheriting mutexes keep their owner in the lock word itself.
        int holder = (int)((word & TID_MASK) > 2 ? word & TID_MASK : owner);
        wait->blocked_by = map_get(by_id, (uint64_t)holder);
        const char *name = mutex_name(a->space, futex);
        if (holder <= 0)
            *text = OLD_SENTENCE(arena_strdup(a->arena, name));
        else if (wait->blocked_by == wait)
            *text = OLD_SENTENCE(arena_printf(a->arena, "%s, which it holds itself", name));
        else
            *text = OLD_SENTENCE(
                arena_printf(a->arena, "%s, held by thread %d%s", name,
                             wait->blocked_by ? wait->blocked_by->id : holder,
                             wait->blocked_by ? "" : ", which is not in the process now"));
    } else if (is_within(stack, "join") || map_get(by_id, word)) { // a stripped libc has no name
        struct wait *joined = joined_thread(a, waits, futex);
        if (!joined || joined == wait ||
            (!is_within(stack, "join") && joined != map_get(by_id, word)))
            return;
        wait->blocked_by = joined;
        wait->is_timed |= timeout != 0;
        *text = OLD_SENTENCE(arena_printf(a->arena, "thread %d to end", joined->id));
    }
}

// A wait that lies on a cycle, or NULL.
static struct wait *find_cycle(struct wait *waits, size_t count)
{
    for (size_t start = 0; start < count; start++) {
        struct wait *at = &waits[start];
        for (; at && !at->is_timed && !at->seen_from; at = at->blocked_by)
            at->seen_from = start + 1;
        if (at && at->seen_from == start + 1)
            return at;
    }
    return NULL;
}

static void describe_deadlock(struct analysis *a, struct wait *waits, struct wait *first)
{
    struct report_process *process = a->process;
    size_t length = 1;
    for (const struct wait *at = first->blocked_by; at != first; at = at->blocked_by)
        length++;
    const char *summary = length == 1
                              ? "a thread waits for a mutex that it holds itself"
                              : arena_printf(a->arena, "%zu threads wait for each other", length);
    bool is_the_crash = !process->crash;
    if (is_the_crash) {
        process->crash = must(report_crash_new(a->arena, CRASH_DEADLOCK));
        process->crash->summary = OLD_SENTENCE(summary);
    } else {
        analysis_add_detail(a, "it was deadlocked: %s", summary);
    }
    const struct wait *at = first;
    for (size_t i = 0; i < min_u64(length, DESCRIBED_WAITS); i++, at = at->blocked_by) {
        const struct report_thread *thread = &process->threads.items[at - waits];
        analysis_add_detail(a, "thread %d waits for %s", thread->id, OLD_WORDS(thread->waits_for));
    }
    if (is_the_crash) { // the first thread is the one that a signature is made from
        struct report_thread *threads = process->threads.items, locked = threads[first - waits];
        memmove(threads + 1, threads, (size_t)(first - waits) * sizeof *threads);
        threads[0] = locked;
    }
}

void explain_locks(struct analysis *a)
{
    size_t count = a->process->threads.count;
    struct wait *waits = must(arena_array(a->space->arena, struct wait, count));
    struct map by_id = {0};
    for (size_t i = 0; i < count; i++) {
        const struct thread_state *thread = a->stacks[i].thread;
        waits[i].id = thread->id;
        must(map_put(a->space->arena, &by_id,
                     (uint64_t)(thread->inner_id ? thread->inner_id : thread->id), &waits[i]));
    }
    for (size_t i = 0; i < count; i++)
        find_wait(a, i, &by_id, waits);
    struct wait *cycle = find_cycle(waits, count);
    if (cycle)
        describe_deadlock(a, waits, cycle);
}
